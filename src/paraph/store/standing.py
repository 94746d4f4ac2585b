"""What is left of each standing approval. Its terms are in its signed brief."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import JSON, Column, Index, Integer, Row, Table, Text, bindparam, select

from paraph.store.instant import Instant
from paraph.store.tables import metadata, required
from paraph.store.transaction import Transaction

standing = Table(
    "standing",
    metadata,
    Column("run", Text, primary_key=True),
    required("proposer", Text),
    required("action", Text),
    required("until", Instant),
    required("uses", Integer),
    required("spent", JSON),
    Column("revoked_at", Instant),
    Index("standing_by_proposer", "proposer", "action", "until"),
)

_LIVE = (
    select(standing)
    .where(standing.c.until > bindparam("now"), standing.c.revoked_at.is_(None))
    .order_by(standing.c.until, standing.c.run)
)


def add(tx: Transaction, run: str, proposer: str, action: str, until: datetime) -> None:
    row = {"run": run, "proposer": proposer, "action": action, "until": until, "uses": 0, "spent": {}}
    tx.db.execute(standing.insert(), row)


def live(tx: Transaction, **equal: str) -> list[Row[Any]]:
    """Those neither revoked nor past their end, the soonest to end first."""
    query = _LIVE.where(*(standing.c[name] == value for name, value in equal.items()))
    return list(tx.db.execute(query, {"now": tx.now}))


def use(tx: Transaction, run: str, spent: Mapping[str, Decimal]) -> None:
    change = {"uses": standing.c.uses + 1, "spent": {name: str(value) for name, value in spent.items()}}
    tx.db.execute(standing.update().where(standing.c.run == run).values(change))


def revoke(tx: Transaction, run: str) -> None:
    tx.db.execute(standing.update().where(standing.c.run == run).values(revoked_at=tx.now))
