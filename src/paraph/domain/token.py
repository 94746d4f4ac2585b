"""What a bearer token stands for. The secret itself is shown once and kept nowhere."""

from datetime import datetime
from typing import Literal, get_args

from pydantic import AwareDatetime

from paraph.domain.people import Principal
from paraph.domain.value import Value

Scope = Literal["read", "propose", "decide", "evidence", "metrics"]
"""`decide` only carries a person's signed statements: no token decides anything by itself."""
SCOPES: tuple[Scope, ...] = get_args(Scope)


class Token(Value):
    id: str
    principal: str
    scopes: tuple[Scope, ...]
    label: str
    created_by: str
    created_at: AwareDatetime
    expires_at: AwareDatetime
    revoked_at: AwareDatetime | None = None

    def status(self, now: datetime) -> Literal["active", "expired", "revoked"]:
        return "revoked" if self.revoked_at else "active" if now < self.expires_at else "expired"


class Caller(Value):
    """Whom a server takes a client for."""

    principal: Principal
    acts_for: tuple[str, ...]
    token: Token
    gate: str
    origin: str
    """The address that people open, which may not be the one that the client uses."""
