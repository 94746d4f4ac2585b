import pytest

from tests.gate.refunds import POLICY, Shop, staff


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def office(sandbox, shop):
    """Makes a sandbox with the refund action and its staff. Other options are the action's."""

    def make(policy=POLICY, inline=True, settings="", **options):
        return staff(sandbox([shop.action(**options)], policy, inline=inline, settings=settings))

    return make


@pytest.fixture
def box(office):
    return office()


@pytest.fixture
def paused(office):
    """A sandbox in which a READY run waits for `execute`."""
    return office(inline=False)
