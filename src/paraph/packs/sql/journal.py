"""What is written down just before a commit: how to tell whether it happened, and the rows for an undo."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import astuple
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, select

from paraph import Gate
from paraph.packs.sql.effects import Table
from paraph.packs.sql.tables import commits
from paraph.packs.sql.undo import Kept


def entry(db: Connection, run: str) -> Row[Any] | None:
    return db.execute(select(commits).where(commits.c.run == run)).first()


def record(
    db: Connection,
    run: str,
    marker: dict[str, Any],
    result: dict[str, Any],
    kept: Sequence[Kept] | None,
    until: datetime,
) -> None:
    row: dict[str, Any] = {"run": run, "marker": marker, "result": result}
    if kept is not None:
        tables = [[astuple(each.table), each.before, each.after] for each in kept]
        row |= {"kept_rows": zlib.compress(json.dumps(tables).encode(), 1), "kept_until": until}
    db.execute(commits.insert(), row)


def abandon(db: Connection, run: str) -> None:
    """Takes the run's place, so that an attempt that is still alive cannot record, and so cannot commit."""
    db.execute(commits.insert(), {"run": run})


def kept_rows(db: Connection, run: str, now: datetime) -> list[Kept] | None:
    data = db.scalar(select(commits.c.kept_rows).where(commits.c.run == run, commits.c.kept_until > now))
    if data is None:
        return None
    return [
        Kept(Table(name, ref, *map(tuple, lists)), list(map(tuple, before)), list(map(tuple, after)))
        for (name, ref, *lists), before, after in json.loads(zlib.decompress(data))
    ]


def erase(run: str, db: Connection) -> None:
    empty = dict.fromkeys(("marker", "result", "kept_rows", "kept_until"))
    db.execute(commits.update().where(commits.c.run == run).values(empty))


def forget_expired(gate: Gate) -> None:
    expired = commits.c.kept_until <= gate.now()
    with gate.transaction() as tx:
        if tx.db.scalar(select(commits.c.run).where(expired).limit(1)) is None:
            return
    with gate.transaction(write=True) as tx:
        tx.db.execute(commits.update().where(expired).values(kept_rows=None, kept_until=None))
