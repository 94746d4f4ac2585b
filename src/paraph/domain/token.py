"""What a bearer token stands for. The secret itself is shown once and kept nowhere."""

import secrets
from datetime import datetime
from typing import Literal, get_args

from pydantic import AwareDatetime

from paraph.domain.canonical import sha256
from paraph.domain.people import Principal
from paraph.domain.value import Value

Scope = Literal["read", "propose", "decide", "evidence", "metrics"]
"""`decide` only carries a person's signed statements: no token decides anything by itself."""
SCOPES: tuple[Scope, ...] = get_args(Scope)


def new_secret() -> str:
    return f"paraph_{secrets.token_urlsafe(32)}"


def secret_digest(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return sha256(secret.strip().encode(errors="replace"))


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


class LoginLink(Value):
    """Where a person approves a machine's new token."""

    url: str
    code: str
    """To show in the terminal. The person types it on the page."""
    seconds: int
    """How long the link works."""
