"""Reading events and blobs."""

import json
from collections.abc import Iterator

from sqlalchemy import Connection, bindparam, select

from paraph.domain.canonical import sha256
from paraph.domain.run import Event
from paraph.store.prepared import Prepared
from paraph.store.tables import blobs, events

_BLOB = Prepared(
    select(blobs.c.salt, blobs.c.data).where(
        blobs.c.run == bindparam("run"), blobs.c.digest == bindparam("digest")
    )
)


def intact(digest: str | None, salt: bytes | None, data: bytes | None) -> bytes | None:
    """A blob's data, unless it was erased or no longer has its digest."""
    whole = isinstance(data, bytes) and isinstance(salt, bytes) and sha256(salt + data) == digest
    return data if whole else None


def blob(db: Connection, run: str, digest: str) -> bytes | None:
    row = _BLOB.first(db, run=run, digest=digest)
    return intact(digest, row.salt, row.data) if row else None


def read_events(
    db: Connection, *, after: int = 0, first: int | None = None, last: int | None = None, **equal: str | None
) -> Iterator[Event]:
    """Events in order, narrowed by `run`, `type`, `actor` or `subject`."""
    wanted = [events.c[name] == value for name, value in equal.items() if value is not None]
    query = select(events.c.id, events.c.body).where(events.c.id > after, *wanted)
    if last is not None:
        query = select(query.order_by(events.c.id.desc()).limit(last).subquery())
    for row in db.execute(query.order_by("id").limit(first)):
        yield Event(id=row.id, **json.loads(row.body))
