from datetime import UTC, datetime

import pytest

from paraph.testing import FakeClock
from tests.packs.booking.office import Office
from tests.web.pages.browsing import browse, chromium, client  # noqa: F401
from tests.web.serving import serve, server  # noqa: F401


@pytest.fixture
def office(sandbox):
    """An office with no resources yet, on Monday 2030-01-07 at 09:00 in Taipei."""
    return Office(sandbox(packs=["booking"], clock=FakeClock(datetime(2030, 1, 7, 1, tzinfo=UTC))))
