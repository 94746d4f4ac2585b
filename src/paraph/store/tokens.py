"""Bearer tokens, of which only the SHA-256 is kept."""

from datetime import datetime
from typing import Any

from sqlalchemy import Column, ForeignKey, Row, Table, Text, bindparam, func, select, text

from paraph.domain.token import Token
from paraph.store.instant import Instant
from paraph.store.prepared import Prepared
from paraph.store.tables import events, metadata, required
from paraph.store.transaction import Transaction

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    required("principal", Text, ForeignKey("principals.id")),
    required("scopes", Text),
    required("label", Text),
    required("created_by", Text),
    required("created_at", Instant),
    required("expires_at", Instant),
    Column("revoked_at", Instant),
)

_ALL = select(*(column for column in tokens.c if column.name != "digest")).order_by(tokens.c.created_at)
_BY_DIGEST = Prepared(_ALL.where(tokens.c.digest == bindparam("digest")))
# Named one by one, so that the index on actor, type and time serves the count.
_REFUSED = [f"{each}.refused" for each in ("proposal", "decision", "cancellation", "claim", "report")]
_REFUSALS = Prepared(
    select(func.count().label("refusals")).where(
        events.c.actor == bindparam("actor"),
        text(f"type IN {('security.denied', *_REFUSED)}"),
        events.c.at.between(bindparam("since"), bindparam("until")),
    )
)


def _token(row: Row[Any]) -> Token:
    return Token(**row._asdict() | {"scopes": row.scopes.split()})


def by_digest(tx: Transaction, digest: str) -> Token | None:
    row = _BY_DIGEST.first(tx.db, digest=digest)
    return _token(row) if row else None


def find(tx: Transaction, **equal: str) -> list[Token]:
    """Tokens, oldest first, narrowed by `id` or `principal`."""
    return [_token(row) for row in tx.db.execute(_ALL.filter_by(**equal))]


def revoked(tx: Transaction, principal: str) -> list[Token]:
    query = _ALL.where(tokens.c.principal == principal, tokens.c.revoked_at.is_not(None))
    return [_token(row) for row in tx.db.execute(query)]


def insert(tx: Transaction, token: Token, digest: str) -> None:
    tx.db.execute(tokens.insert(), token.model_dump() | {"scopes": " ".join(token.scopes), "digest": digest})


def revoke(tx: Transaction, id: str, at: datetime) -> bool:
    live = (tokens.c.id == id) & tokens.c.revoked_at.is_(None)
    return tx.db.execute(tokens.update().where(live).values(revoked_at=at)).rowcount == 1


def recent_refusals(tx: Transaction, actor: str, since: datetime) -> int:
    return int(_REFUSALS.first(tx.db, actor=actor, since=since, until=tx.now + (tx.now - since)).refusals)
