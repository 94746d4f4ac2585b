from tests.web.serving import serve, server
from tests.web.team import served_team, team

__all__ = ["serve", "served_team", "server", "team"]
