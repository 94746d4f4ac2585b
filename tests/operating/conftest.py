from contextlib import ExitStack

import pytest

from tests.operating.payments import Payments


@pytest.fixture
def payments(paraph):
    with ExitStack() as stack:
        yield Payments(paraph, stack)
