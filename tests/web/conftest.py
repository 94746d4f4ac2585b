import pytest

from tests.web.issuer import running_issuer
from tests.web.pages.browsing import browse, chromium, client
from tests.web.serving import serve, server
from tests.web.team import served_team, team

__all__ = ["browse", "chromium", "client", "serve", "served_team", "server", "team"]


@pytest.fixture
def issuer():
    with running_issuer() as running:
        yield running
