"""Keeping the rows that a change altered, and putting them back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from paraph import Conflict, Invalid, Messages
from paraph.packs.sql.effects import Cells, Effect, Table, TableChange
from paraph.packs.sql.session import Session, Write

_ = Messages(__file__)
KEPT_MEGABYTES = 16


class NoWayBack(Conflict):
    def __init__(self, why: str) -> None:
        super().__init__("not_undoable", why, "Propose a sql_change that makes the correction.")


@dataclass(frozen=True)
class Kept:
    """One table's changed rows, as they were before a change and after it."""

    table: Table
    before: Sequence[Cells]
    after: Sequence[Cells]

    @cached_property
    def keys(self) -> list[Cells]:
        return list(dict.fromkeys(self.table.key_of(row) for row in (*self.before, *self.after)))


def keep(effect: Effect, most_rows: int) -> list[Kept]:
    """Raises `NoWayBack` if the rows cannot be kept, or would not be enough."""
    if effect.schema_change:
        raise NoWayBack(_("it changes the schema"))
    for name in effect.unmeasured:
        raise NoWayBack(_("a trigger writes to the foreign or virtual table %(table)s", table=name))
    if effect.counts.all > most_rows:
        raise NoWayBack(_("it changes more than the %(most)s rows that Paraph keeps", most=most_rows))
    room = KEPT_MEGABYTES * 2**20

    def within_room(rows: Iterator[Cells]) -> Iterator[Cells]:
        nonlocal room
        for row in rows:
            room -= sum(map(len, filter(None, row)))
            if room < 0:
                raise NoWayBack(_("its rows are larger than %(most)s MB", most=KEPT_MEGABYTES))
            yield row

    kept = []
    for change in effect.changes:
        table, read = change.table, change.read
        if read is None:
            raise NoWayBack(_("the rows of %(table)s could only be counted", table=table.name))
        each = Kept(table, list(within_room(read("before"))), list(within_room(read("after"))))
        if not table.key or any(None in key for key in each.keys):
            raise NoWayBack(_("%(table)s has rows with no primary key", table=table.name))
        kept.append(each)
    return kept


def check_unchanged(session: Session, kept: Sequence[Kept]) -> None:
    """Refuses unless every row is still as the change left it."""
    for each in kept:
        table = each.table
        if session.table(table.ref) != table:
            raise NoWayBack(_("The columns of %(table)s have changed since.", table=table.name))
        differing = set(session.rows_at(table, each.keys)) ^ set(each.after)
        if changed := len({table.key_of(row) for row in differing}):
            raise Conflict(
                "rows_changed",
                _.ngettext(
                    "%(num)s row of %(table)s has changed since, or was already put back.",
                    "%(num)s rows of %(table)s have changed since, or were already put back.",
                    changed,
                    table=table.name,
                ),
                "Look at them with sql_query, and propose a sql_change that makes the correction.",
            )


def put_back(session: Session, kept: Sequence[Kept]) -> list[str]:
    """Make every kept row what it was. Gives the tables to which triggers added rows meanwhile.

    Constraints decide the order, and triggers may alter what was just written. So each round writes whatever
    still differs, and leaves for the next round what the database refuses.
    """
    session.start_writes()
    refusal, stuck = None, ""
    now = {each.table.ref: each.after for each in kept}
    for _round in range(len(kept) + 3):
        refusal, stuck = None, ""
        for how in ("insert", "update", "delete"):
            wrote = False
            # An older table is more often the one that is referred to.
            for each in reversed(kept) if how == "delete" else kept:
                if each.table.ref not in now:
                    now[each.table.ref] = session.rows_at(each.table, each.keys)
                rows, columns = _differences(each, now[each.table.ref], how)
                if not rows:
                    continue
                stuck = each.table.name
                try:
                    session.write(each.table, how, rows, columns)
                    wrote, now = True, {}
                except Invalid as error:
                    if error.code != "sql_error":
                        raise
                    refusal = error
            # A delete cascades, so it waits while inserts and updates can still get further.
            if wrote and refusal:
                break
        if not stuck:
            return _check_side_effects(session, kept)
    if refusal:
        raise NoWayBack(_("the rows cannot be put back. %(error)s", error=refusal.message))
    raise NoWayBack(_("a trigger changes the rows of %(table)s as they are put back", table=stuck))


def _differences(kept: Kept, rows: Sequence[Cells], how: Write) -> tuple[list[Cells], list[int]]:
    """The rows to write in this way, and the columns to set."""
    table = kept.table
    now = {table.key_of(row): row for row in rows}
    wanted = {table.key_of(row): row for row in kept.before}
    if how == "insert":
        return [row for key, row in wanted.items() if key not in now], table.writable
    if how == "delete":
        return [row for key, row in now.items() if key not in wanted], []
    pairs = [(row, now[key]) for key, row in wanted.items() if key in now and now[key] != row]
    columns = [each for each in table.writable if any(old[each] != new[each] for old, new in pairs)]
    return [row for row, _now in pairs], columns


def _check_side_effects(session: Session, kept: Sequence[Kept]) -> list[str]:
    disturbed, added = session.finish_writes()
    own = {each.table.ref: each for each in kept}
    for each in kept:
        if each.table.ref in disturbed and set(session.rows_at(each.table, each.keys)) != set(each.before):
            raise NoWayBack(
                _("a trigger changes the rows of %(table)s as they are put back", table=each.table.name)
            )
    for change in session.measure(disturbed).changes if disturbed else ():
        lost, gained = _strays(change, own.get(change.table.ref))
        if lost:
            raise NoWayBack(_("it would also change other rows of %(table)s", table=change.table.name))
        if gained:
            added.append(change.table.name)
    return added


def _strays(change: TableChange, kept: Kept | None) -> tuple[bool, bool]:
    """Whether rows that are not among the kept ones were altered, and whether any were added."""
    if change.read is None or kept is None:
        return bool(change.counts.old), bool(change.counts.new)
    keys = set(kept.keys)
    before, after = (
        {row for row in change.read(side) if change.table.key_of(row) not in keys}
        for side in ("before", "after")
    )
    return bool(before - after), bool(after - before)
