"""Named values of the workspace, and policy texts and action definitions kept by digest."""

from sqlalchemy import Connection, bindparam, select

from paraph.domain.canonical import sha256
from paraph.domain.definition import Definition
from paraph.store.prepared import Prepared
from paraph.store.tables import actions, meta, texts
from paraph.store.transaction import Rows, Transaction

_VALUE = Prepared(select(meta.c.value).where(meta.c.name == bindparam("name")))
_VALUES = Prepared(select(meta))


def value(db: Connection, name: str) -> str | None:
    row = _VALUE.first(db, name=name)
    return row.value if row else None


def ask_for_values(tx: Transaction) -> Rows:
    """Have `values` travel with the queries around this call."""
    return tx.recall("meta", "rows", lambda: tx.query(_VALUES))


def values(tx: Transaction) -> dict[str, str]:
    """Every named value, read once in a transaction. Those that steer a run change only with an event."""
    return tx.recall("meta", "", lambda: dict(ask_for_values(tx)()))


def set_value(db: Connection, name: str, value: str) -> None:
    db.execute(meta.delete().where(meta.c.name == name))
    db.execute(meta.insert().values(name=name, value=value))


def read(db: Connection, digest: str) -> bytes | None:
    return db.scalars(select(texts.c.data).where(texts.c.digest == digest)).first()


def keep(db: Connection, data: bytes) -> str:
    digest = sha256(data)
    if read(db, digest) is None:
        db.execute(texts.insert().values(digest=digest, data=data))
    return digest


def definition_digests(db: Connection) -> dict[str, str]:
    return {row.name: row.digest for row in db.execute(select(actions))}


def definitions(db: Connection) -> list[Definition]:
    stored = db.scalars(select(texts.c.data).join(actions, actions.c.digest == texts.c.digest))
    return [Definition.from_bytes(data) for data in stored]


def define(db: Connection, definition: Definition) -> None:
    db.execute(actions.delete().where(actions.c.name == definition.name))
    db.execute(actions.insert().values(name=definition.name, digest=keep(db, definition.to_bytes())))
