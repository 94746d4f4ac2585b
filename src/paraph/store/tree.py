"""The hashes of the Merkle tree over the events, and its signed checkpoints."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Row, Table, Text, bindparam, select

from paraph.store.instant import Instant
from paraph.store.prepared import Prepared
from paraph.store.tables import Serial, events, metadata, required
from paraph.store.transaction import Transaction

# `hashes` joins those of the perfect subtrees that end with this leaf, from its own upwards.
leaves = Table(
    "leaves",
    metadata,
    Column("leaf", Serial, primary_key=True, autoincrement=False),
    required("event", BigInteger),
    required("hashes", LargeBinary),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("size", Serial, primary_key=True, autoincrement=False),
    required("at", Instant),
    required("note", Text),
)

BATCH = 5000
_ANY_UNSEALED = Prepared(select(events.c.id).where(events.c.leaf.is_(None)).limit(1))
# Ordered as the index is, so that no database walks the sealed rows by id.
_UNSEALED = Prepared(
    select(events.c.id, events.c.body)
    .where(events.c.leaf.is_(None))
    .order_by(events.c.leaf, events.c.id)
    .limit(bindparam("most"))
)
_LATEST = Prepared(select(checkpoints.c.note).order_by(checkpoints.c.size.desc()).limit(1))
_HASHES = select(leaves.c.leaf, leaves.c.hashes).where(leaves.c.leaf.in_(bindparam("wanted", expanding=True)))
_PLACE = Prepared(events.update().where(events.c.id == bindparam("event")).values(leaf=bindparam("place")))
_INSERT_LEAF = Prepared(leaves.insert().inline())
_INSERT_CHECKPOINT = Prepared(checkpoints.insert().inline())


def any_unsealed(db: Connection) -> bool:
    return _ANY_UNSEALED.first(db) is not None


def unsealed(db: Connection) -> Sequence[Row[Any]]:
    """The next batch. An event that commits late is simply in a later one, whatever its id."""
    return _UNSEALED.rows(db, most=BATCH)


def latest(db: Connection) -> str | None:
    row = _LATEST.first(db)
    return row.note if row else None


def hashes(db: Connection, wanted: Iterable[int]) -> dict[int, bytes]:
    return {row.leaf: row.hashes for row in db.execute(_HASHES, {"wanted": list(wanted)})}


def extend(tx: Transaction, rows: list[dict[str, Any]], note: str) -> None:
    """Store rows of `leaves`, and the checkpoint that ends with the last."""
    tx.send(_PLACE, *[{"event": row["event"], "place": row["leaf"]} for row in rows])
    tx.send(_INSERT_LEAF, *rows)
    tx.send(_INSERT_CHECKPOINT, {"size": rows[-1]["leaf"] + 1, "at": tx.now, "note": note})
