import pytest

from tests.gate.conftest import box, office, paused, shop  # noqa: F401
from tests.gate.refunds import ask


@pytest.fixture
def approved(box):  # noqa: F811
    """A run that two managers signed, and that SUCCEEDED."""
    run = ask(box, 1000)
    box.approve(run, "carol")
    return box.approve(run, "dave")
