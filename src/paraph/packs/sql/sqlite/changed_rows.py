"""Noting the rows that change, with temporary triggers that only this connection has."""

import secrets
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import islice
from typing import Any

from paraph.packs.sql.effects import Cells, Counts, Side, Table
from paraph.packs.sql.sqlite.connection import Connection, from_cells, to_cells
from paraph.packs.sql.sqlite.statements import quoted

_ROWID_NAMES = ("rowid", "_rowid_", "oid")
_PROBES = 20
_BATCH = 5000
_LOWEST_ROWID = -(2**63)


def temporary_name() -> str:
    """A name that a script cannot know, and so cannot write to."""
    return f"paraph_{secrets.token_hex(8)}"


def row_digest(row: Sequence[Any] | None) -> str | None:
    return None if row is None else sha256(ascii(to_cells(row)).encode()).hexdigest()[:32]


def row_now(db: Connection, ref: str, ids: Sequence[str], values: Sequence[str | None]) -> str | None:
    same = " AND ".join(f"{each} = ?" for each in ids)
    rows = db.all(f"SELECT * FROM {ref} WHERE {same}", *from_cells(values))
    return row_digest(rows[0] if rows else None)


class Watched:
    """One table. Its log has a line for each row that was written, with the row as it first was.

    The line's flags `existed`, `deleted` and `present` are 1 or NULL.
    """

    def __init__(self, db: Connection, table: Table, has_rowid: bool) -> None:
        self._db, self.table, self._log = db, table, temporary_name()
        columns = [quoted(each) for each in table.columns]
        keys = [columns[position] for position in table.key]
        free = [each for each in _ROWID_NAMES if each not in map(str.lower, table.columns)]
        self.ids = free[:1] if has_rowid else keys
        key_index = "SELECT 1 FROM pragma_index_list(?, 'main') WHERE origin = 'pk'"
        self._key_is_rowid = bool(keys) and not db.all(key_index, table.name)
        self._ids = ", ".join(f"id{index}" for index in range(len(self.ids)))
        self._values = ", ".join(f"c{position}" for position in range(len(columns)))
        self._same = " AND ".join(
            f"t.{each} = l.id{index} AND t.{each} = l.id{index} COLLATE BINARY"
            for index, each in enumerate(self.ids)
        )
        head = "id0 INTEGER PRIMARY KEY" if has_rowid else self._ids
        unique = "" if has_rowid else f", UNIQUE ({self._ids})"
        db.all(f"CREATE TEMP TABLE {self._log} ({head}, existed, deleted, present, {self._values}{unique})")

        old, new = (", ".join(f"{row}.{each}" for each in self.ids) for row in ("old", "new"))
        earlier = ", ".join(f"old.{each}" for each in columns)
        # An upsert, since the OR REPLACE or OR FAIL of a script's statement would override an OR IGNORE here.
        arrives = f"""INSERT INTO {self._log} ({self._ids}, present) VALUES ({new}, 1)
                      ON CONFLICT DO UPDATE SET present = 1;"""
        moves = " OR ".join(f"new.{each} IS NOT old.{each} COLLATE BINARY" for each in self.ids)

        def leaves(flags: str, conflict: str) -> str:
            return f"INSERT INTO {self._log} VALUES ({old}, 1, {flags}, {earlier}) ON CONFLICT DO {conflict};"

        triggers = [
            ("INSERT", "", arrives),
            ("DELETE", "", leaves("1, NULL", "UPDATE SET deleted = 1, present = NULL")),
            ("UPDATE", "", leaves("NULL, 1", "NOTHING")),
            (
                f"UPDATE OF {', '.join([*keys, *_ROWID_NAMES])}",
                f"WHEN {moves}",
                leaves("NULL, NULL", "UPDATE SET present = NULL") + arrives,
            ),
        ]
        self._triggers = [temporary_name() for _ in triggers]
        for name, (event, when, body) in zip(self._triggers, triggers, strict=True):
            db.all(f"CREATE TEMP TRIGGER {name} AFTER {event} ON {table.ref} {when} BEGIN {body} END")

    def stop(self) -> None:
        for name in self._triggers:
            self._db.all(f"DROP TRIGGER IF EXISTS {name}")

    def summary(self) -> tuple[Counts, str]:
        """The counts, and a digest of the earlier keys that tells deleted rows from updated ones."""
        positions = self.table.key or range(len(self.table.columns))
        key = " || ',' || ".join(f"quote(c{position})" for position in positions)
        if self._key_is_rowid:
            key = "id0"
        totals, digest = [0, 0, 0], sha256()
        first: int | None = _LOWEST_ROWID
        while first is not None:
            following = self._db.all(
                f"SELECT rowid FROM {self._log} WHERE rowid >= ? AND existed LIMIT 1 OFFSET {_BATCH}", first
            )
            *sums, keys = self._db.all(
                f"""SELECT count(existed), count(present), count(deleted),
                           CAST(group_concat(iif(existed, {key}, NULL), iif(deleted, '-', '~')) AS BLOB)
                    FROM {self._log} WHERE rowid BETWEEN ? AND ?""",
                first,
                following[0][0] - 1 if following else -_LOWEST_ROWID - 1,
            )[0]
            totals = [total + more for total, more in zip(totals, sums, strict=True)]
            digest.update(b"%d %s;" % (sums[2], keys or b""))
            first = following[0][0] if following else None
        return Counts.net(*totals), digest.hexdigest()

    def read(self, side: Side) -> Iterator[Cells]:
        query = f"SELECT {self._values} FROM {self._log} WHERE existed"
        if side == "after":
            query = f"SELECT t.* FROM {self._log} l CROSS JOIN {self.table.ref} t ON {self._same}"
        return map(to_cells, self._db.each(query))

    def probes(self) -> list[tuple[Cells, str | None]]:
        """The ids of some rows that now differ, each with a digest of what it was."""
        width = len(self.ids)
        lines = self._db.each(f"SELECT existed, {self._ids}, {self._values} FROM {self._log}")
        earlier = (
            (to_cells(line[1 : width + 1]), row_digest(line[width + 1 :] if line[0] else None))
            for line in lines
        )
        differing = (
            each for each in earlier if row_now(self._db, self.table.ref, self.ids, each[0]) != each[1]
        )
        return list(islice(differing, _PROBES))
