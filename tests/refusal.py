from contextlib import contextmanager

import pytest

from paraph import ParaphError


@contextmanager
def refused(code):
    """Expects a `ParaphError` with this code."""
    with pytest.raises(ParaphError) as raised:
        yield raised
    assert raised.value.code == code, raised.value
