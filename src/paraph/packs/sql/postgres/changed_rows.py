"""Finding the rows that an open transaction has changed, with no trigger or table of Paraph's own.

A second connection shares the transaction's snapshot, and so still sees the database as it was. PostgreSQL
never changes a row in place: a row version that only one of the two sees was changed. The server's counters
say how many there are in each table, and `xmax` and `xmin` say which versions are worth a look.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from paraph import Invalid, ParaphError
from paraph.packs.sql.effects import Cells, Counts, Side
from paraph.packs.sql.postgres.catalogue import Relation
from paraph.packs.sql.postgres.connection import Connection
from paraph.packs.sql.postgres.statements import quoted

SCANNED_PAGES = 256
"""A smaller table is simply scanned. In a larger one, the likely places come first."""
_COMPARED = 10_000
"""Above this many, versions that bear the transaction's id are not compared if their count is right."""
_MOST_LOOKED_UP = 100_000
_MOST_LISTED = 1_000_000
_LATER_IDS = 1_000_000

_FOREIGN_KEYS = """
SELECT confrelid,
       ARRAY(SELECT attname FROM unnest(conkey) WITH ORDINALITY k(number, position), pg_attribute
             WHERE (attrelid, attnum) = (conrelid, number) ORDER BY position),
       ARRAY(SELECT attname FROM unnest(confkey) WITH ORDINALITY k(number, position), pg_attribute
             WHERE (attrelid, attnum) = (confrelid, number) ORDER BY position)
FROM pg_constraint WHERE conrelid = %s AND contype = 'f' AND conrelid <> confrelid"""
_PLACE = """SELECT pg_relation_size(%s::oid) / current_setting('block_size')::int,
                   pg_get_partition_constraintdef(%s::oid)"""


@dataclass(frozen=True)
class Found:
    """Changed row versions of one table: a condition for each partition."""

    conditions: Sequence[str] = ()
    rows: int = 0
    digest: str = ""


class ChangedRows:
    """`counters` has, for each table, what the server counted in each of its partitions.

    `selections` are queries for the positions of rows that were probably changed.
    """

    def __init__(
        self,
        sides: Mapping[Side, Connection],
        first_multixact: int,
        counters: Mapping[Relation, Mapping[int, Counts]],
        selections: Mapping[tuple[int, Side], Sequence[str]],
    ) -> None:
        self._sides, self._counters, self._selections = sides, counters, selections
        self._found: dict[tuple[int, Side], Found | None] = {}
        xid = sides["after"].one("SELECT xid(pg_current_xact_id())")
        # `age` counts from its first use in a transaction, and a trial of the undo takes ids after that.
        since = sides["before"].one(f"SELECT age('{xid}'::xid)")
        self._own = {"before": f"t.xmax = '{xid}'", "after": f"t.xmin = '{xid}'"}
        # A subtransaction has a later id, and a row that others have locked has a multixact's.
        self._recent = {
            "before": f"""t.xmax <> '0' AND (age(t.xmax) BETWEEN -{_LATER_IDS} AND {since}
                          OR mxid_age(t.xmax) BETWEEN 0 AND mxid_age('{first_multixact}'))""",
            "after": f"age(t.xmin) BETWEEN -{since + _LATER_IDS} AND 0",
        }

    def find(self, table: Relation, side: Side) -> Found | None:
        """None if there was no time to find them."""
        if (table.oid, side) not in self._found:
            self._found[table.oid, side] = None  # Ends a cycle of foreign keys.
            with suppress(Invalid):
                parts = [
                    self._in_partition(table, leaf, side, expected)
                    for leaf, counts in sorted(self._counters[table].items())
                    if (expected := counts.old if side == "before" else counts.new)
                ]
                self._found[table.oid, side] = Found(
                    [condition for part in parts for condition in part.conditions],
                    sum(part.rows for part in parts),
                    "".join(part.digest for part in parts),
                )
        return self._found[table.oid, side]

    def read(self, table: Relation, side: Side, positions: Sequence[int] | None = None) -> Iterator[Cells]:
        found = self.find(table, side) or Found()
        for condition in found.conditions:
            query = f"SELECT {table.as_text(positions)} FROM {table.source} WHERE {condition}"
            yield from (tuple(row) for (row,) in self._sides[side].each(query))

    def survivors(self, table: Relation) -> str:
        """A digest of the earlier keys that are still there, which tells updated rows from deleted ones."""
        keys = list(self.read(table, "before", table.table.key))
        return self._summary(table, "after", table.has_key_in(self._sides["after"], keys), True).digest

    def _in_partition(self, table: Relation, leaf: int, side: Side, expected: int) -> Found:
        db = self._sides[side]
        pages, bounds = self._sides["after"].all(_PLACE, leaf, leaf)[0]
        within = f"t.tableoid = {leaf} AND {bounds or 'true'}" if table.partitioned else "true"
        search = partial(self._search, table, side, expected, within)
        if pages > SCANNED_PAGES and expected <= min(_MOST_LOOKED_UP, pages // 2):
            likely = self._likely_before(table) if side == "before" else self._likely_after(table, pages)
            with suppress(ParaphError):
                positions = " UNION ALL ".join(f"({query})" for query in likely)
                if likely and (found := search(f"t.ctid = ANY(ARRAY({positions}))")).rows == expected:
                    return found
        db.spend_time()
        return search("true")

    def _search(self, table: Relation, side: Side, expected: int, within: str, place: str) -> Found:
        db, other = self._sides[side], self._sides["after" if side == "before" else "before"]
        with db.savepoint():
            if expected > _COMPARED:
                found = self._summary(
                    table, side, f"{within} AND {place} AND {self._own[side]}", side == "before"
                )
                if found.rows == expected:
                    return found
            listed, candidates = db.all(
                f"""SELECT count(*), coalesce(array_agg(ctid), '{{}}')::text FROM (
                    SELECT t.ctid FROM {table.source} WHERE {within} AND {place} AND {self._recent[side]}
                    LIMIT {_MOST_LISTED}) recent"""
            )[0]
            if listed == _MOST_LISTED:
                raise Invalid("too_many_rows", "There are too many rows to list.")
        with other.savepoint():
            changed = other.one(
                f"""SELECT ARRAY(SELECT unnest('{candidates}'::tid[]) EXCEPT SELECT t.ctid
                    FROM {table.source} WHERE {within} AND t.ctid = ANY('{candidates}'::tid[]))::text"""
            )
        with db.savepoint():
            return self._summary(
                table, side, f"{within} AND t.ctid = ANY('{changed}'::tid[])", side == "before"
            )

    def _summary(self, table: Relation, side: Side, condition: str, with_digest: bool) -> Found:
        db, key = self._sides[side], table.table.key
        if not with_digest:
            return Found([condition], db.one(f"SELECT count(*) FROM {table.source} WHERE {condition}"))
        if len(key) == 1 and table.table.types[key[0]] in ("integer", "bigint", "uuid"):
            value = table.columns(key)[0]
        else:
            value = f"""{table.as_text(key or None)}::text COLLATE "C" """
            value = value if key else f"md5({value})"
        rows, digest = db.all(
            f"""SELECT cardinality(keys), encode(sha256(array_send(keys)), 'hex') FROM (
                SELECT ARRAY(SELECT {value} FROM {table.source} WHERE {condition} ORDER BY 1) keys
                OFFSET 0) listed"""
        )[0]
        return Found([condition], rows, digest)

    def _likely_before(self, table: Relation) -> list[str]:
        """What the statements' own conditions pick, and the rows that refer to changed rows."""
        likely = list(self._selections.get((table.oid, "before"), ()))
        changed = {each.oid: each for each in self._counters}
        for oid, columns, referred in self._sides["after"].all(_FOREIGN_KEYS, table.oid):
            if (parent := changed.get(oid)) and (found := self.find(parent, "before")):
                own, theirs = (
                    ", ".join(f"t.{quoted(name)}" for name in each) for each in (columns, referred)
                )
                likely += [
                    f"""SELECT t.ctid FROM {table.source}
                        WHERE ({own}) IN (SELECT {theirs} FROM {parent.source} WHERE {condition})"""
                    for condition in found.conditions
                ]
        return likely

    def _likely_after(self, table: Relation, pages: int) -> list[str]:
        """The rows with the earlier keys, those with the highest keys, and the table's last pages."""
        select, key = f"SELECT t.ctid FROM {table.source}", table.table.key
        likely = [f"{select} WHERE t.ctid >= '({pages - SCANNED_PAGES // 2},0)'"]
        likely += self._selections.get((table.oid, "after"), ())
        if key:
            inserted = sum(counts.inserted for counts in self._counters[table].values())
            order = ", ".join(f"{column} DESC" for column in table.columns(key))
            likely.append(f"{select} ORDER BY {order} LIMIT {inserted}")
            found = self.find(table, "before")
            if found and 0 < found.rows <= _MOST_LOOKED_UP:
                keys = list(self.read(table, "before", key))
                likely.append(f"{select} WHERE {table.has_key_in(self._sides['after'], keys)}")
        return likely
