import pytest

from tests.web.issuer import running_issuer
from tests.web.serving import serve, server
from tests.web.team import served_team, team

__all__ = ["serve", "served_team", "server", "team"]


@pytest.fixture
def issuer():
    with running_issuer() as running:
        yield running
