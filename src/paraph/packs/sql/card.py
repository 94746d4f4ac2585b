"""A rehearsal as a card."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import timedelta

from paraph import Exhibit, Facts, Messages, Row
from paraph.packs.sql.contracts import Measured
from paraph.packs.sql.effects import Loss, TableChange
from paraph.packs.sql.rehearsal import Pair, Rehearsal
from paraph.packs.sql.session import Database
from paraph.packs.sql.settings import MASKED

_ = Messages(__file__)
_SAMPLED_TABLES = 4
_SAMPLED_COLUMNS = 7
_CELL = 60
_LARGE_SHARE = 0.5


def facts(database: Database, seen: Rehearsal, reason: str, sql: str | None, undone: str = "") -> Facts:
    """An undo has no `sql`, and names the run that is `undone`."""
    effect, rehearsed = seen.effect, not seen.script.unrehearsed
    changes = sorted(effect.changes, key=_danger, reverse=True)
    losses = sorted(effect.losses, key=lambda each: (each.kind != "other", each.rows or 0), reverse=True)
    phrases = [*map(_lost, losses), *(phrase for each in changes for phrase in _did(each))]
    if effect.schema_change:
        phrases.insert(0, _("Changes the schema"))
    if not rehearsed and not seen.script.only_drops:
        # Dropping something small must not draw the eye from a DELETE that nobody measured.
        phrases.insert(int(any(each.rows for each in losses)), _unknown(sorted(seen.script.tables)))
    what, *others = phrases or [_("Changes no rows")]
    tables = (
        seen.script.tables
        | {each.table.name for each in changes}
        | {each.name for each in losses if each.kind != "other"}
    )
    return Facts(
        what=_("Undo: %(what)s", what=what) if undone else what,
        target=Row(text=f"{database.name} · {database.settings.engine}", label=_("Database")),
        artifact=Row(text=undone, label=_("Undoes")) if undone else None,
        why=Row.claimed(reason),
        tests=_rehearsal(database, seen),
        impact=_impact(seen, others) if phrases else None,
        rollback=_way_back(database, seen),
        exhibits=[
            *([Exhibit.code("SQL", sql, "sql")] if sql else []),
            *([_summary(changes, losses)] if len(changes) + len(losses) > 1 else []),
            *(
                _sample(database, each, pairs)
                for each in _safe_to_sample(database, changes, undo=bool(undone))[:_SAMPLED_TABLES]
                if (pairs := seen.samples.get(each.table.ref))
            ),
        ],
        values=Measured(
            database=database.name,
            **asdict(effect.counts),
            tables=sorted(tables),
            schema_change=seen.script.schema_change or effect.schema_change,
            rehearsed=rehearsed,
            undoable=seen.no_way_back is None,
        ),
        hard_to_undo=seen.no_way_back is not None,
        precondition=seen.precondition,
        target_id=f"sql/{database.name}",
    )


def _danger(change: TableChange) -> tuple[bool, int, int, int]:
    """What the statement itself does comes first, and deleting before the rest."""
    counts = change.counts
    return change.indirect < counts.all, counts.deleted, counts.updated, counts.inserted


def _size(rows: int | None, estimated: bool) -> str:
    if rows is None:
        return "?"
    return _("about %(rows)s", rows=rows) if estimated else _.join("", [rows])


def _share(rows: int, size: int | None) -> str:
    """Never rounded to none or to all."""
    if not size:
        return "?"
    if rows * 100 < size:
        return _("<%(share)s%%", share=1)
    return _("%(share)s%%", share=100 if rows >= size else min(99, round(rows * 100 / size)))


def _did(change: TableChange) -> Iterator[str]:
    counts, name = change.counts, change.table.name

    def of_table(rows: int) -> dict[str, int | str]:
        size = _size(change.size, change.estimated)
        return {"rows": rows, "size": size, "table": name, "share": _share(rows, change.size)}

    if counts.deleted:
        yield _("Deletes %(rows)s of %(size)s rows in %(table)s (%(share)s)", **of_table(counts.deleted))
    if counts.updated:
        yield _("Updates %(rows)s of %(size)s rows in %(table)s (%(share)s)", **of_table(counts.updated))
    if counts.inserted:
        yield _.ngettext(
            "Inserts %(num)s row into %(table)s",
            "Inserts %(num)s rows into %(table)s",
            counts.inserted,
            table=name,
        )


def _lost(loss: Loss) -> str:
    name, rows = loss.name, _("an unknown number of rows")
    if loss.rows is not None:
        rows = _.ngettext("%(num)s row", "%(num)s rows", loss.rows)
        rows = _("about %(rows)s", rows=rows) if loss.estimated else rows
    match loss.kind:
        case "table":
            return _("Drops the table %(table)s with %(rows)s", table=name, rows=rows)
        case "rows":
            return _("Deletes %(rows)s in %(table)s", table=name, rows=rows)
        case "column":
            return _(
                "Drops the column %(name)s with its values in %(rows)s",
                name=f"{name}.{loss.column}",
                rows=rows,
            )
    return _("Drops %(name)s", name=name)


def _unknown(tables: Sequence[str]) -> str:
    if tables:
        return _("Runs SQL on %(tables)s whose effect is not known", tables=_few(tables))
    return _("Runs SQL whose effect is not known")


def _rehearsal(database: Database, seen: Rehearsal) -> Row:
    label, effect, time = _("Rehearsal"), seen.effect, seen.milliseconds
    if why := seen.script.unrehearsed:
        return Row(text=_("Not rehearsed: %(why)s", why=why), label=label, warning=True)
    if database.settings.file:
        locks = _("held the database's write lock for %(time)s ms", time=time)
    elif effect.blocked:
        locks = _("locked all of %(tables)s for %(time)s ms", tables=_few(effect.blocked), time=time)
    else:
        locks = _("locked the changed rows for %(time)s ms", time=time)
    parts = [_("Ran and rolled back"), locks]
    if counted := [each.table.name for each in effect.changes if each.keys is None and each.counts.old]:
        parts.append(_("the rows of %(table)s could only be counted", table=_few(counted)))
    warning = bool(counted or (effect.blocked and not database.settings.file))
    return Row(text=_.join(" · ", parts), label=label, warning=warning)


def _few(names: Sequence[str]) -> str:
    return ", ".join(names[:2]) + (f" +{len(names) - 2}" if len(names) > 2 else "")


def _impact(seen: Rehearsal, others: Sequence[str]) -> Row:
    effect = seen.effect
    if seen.script.unrehearsed and not others:
        return Row(text=_("Its other effects and its locks are not known"), warning=True)
    parts = [*others[:1], *([_("and %(count)s more", count=len(others) - 1)] if others[1:] else [])]
    if indirect := sum(each.indirect for each in effect.changes):
        parts.append(
            _.ngettext("%(num)s row by cascade or trigger", "%(num)s rows by cascade or trigger", indirect)
        )
    if effect.unmeasured:
        parts.append(
            _("a trigger writes to the foreign or virtual table %(table)s", table=_few(effect.unmeasured))
        )
    deletes_more = any(each.indirect and each.counts.deleted for each in effect.changes)
    return Row(
        text=_.join(" · ", parts) if parts else _("No other rows change"),
        warning=bool(deletes_more or effect.losses or effect.unmeasured),
    )


def _way_back(database: Database, seen: Rehearsal) -> Row:
    if seen.no_way_back:
        return Row(text=_("none: %(why)s", why=seen.no_way_back), label=_("Undo"), warning=True)
    parts = [_("Rehearsed too, and possible for %(time)s", time=timedelta(days=database.settings.undo_days))]
    if seen.undo_adds_to:
        parts.append(_("triggers will then add rows to %(tables)s", tables=_few(seen.undo_adds_to)))
    return Row(text=_.join(" · ", parts), label=_("Undo"))


def _summary(changes: Sequence[TableChange], losses: Sequence[Loss]) -> Exhibit:
    if losses:
        return Exhibit.table(_("What is lost"), [_("Effect")], dangerous=[[_lost(each)] for each in losses])
    marked: list[list[str]] = []
    plain: list[list[str]] = []
    for change in changes:
        counts = change.counts
        numbers = (counts.deleted, counts.updated, counts.inserted, change.indirect)
        line = [change.table.name, *(_.join("", [each]) if each else "" for each in numbers)]
        line.append(_share(counts.old, change.size) if counts.old else "")
        large = counts.old > (change.size or 0) * _LARGE_SHARE
        (marked if counts.deleted or large else plain).append(line)
    columns = [_("Table"), _("Deleted"), _("Updated"), _("Inserted"), _("By cascade or trigger"), _("Share")]
    return Exhibit.table(_("Rows in each table"), columns, plain, dangerous=marked)


def _safe_to_sample(database: Database, changes: Sequence[TableChange], *, undo: bool) -> list[TableChange]:
    """A trigger may copy a masked value to another table. An undo cannot tell which rows a trigger wrote."""
    masked = {
        each.table.ref
        for each in changes
        if any(database.settings.masks(column, each.table.name) for column in each.table.columns)
    }
    return [
        each
        for each in changes
        if not masked or each.table.ref in masked or not (undo or (each.indirect and each.counts.new))
    ]


def _sample(database: Database, change: TableChange, pairs: Sequence[Pair]) -> Exhibit:
    """The key, every column that changes, and as many of the others as fit."""
    table = change.table
    every = range(len(table.columns))
    changed = [each for each in every if any(old and new and old[each] != new[each] for old, new in pairs)]
    first = list(dict.fromkeys([*table.key, *changed]))
    shown = [*first, *(each for each in every if each not in first)][: max(_SAMPLED_COLUMNS, len(first))]

    # Two columns and no arrow, which would point the wrong way between values in a right-to-left script.
    def headings(position: int) -> list[str]:
        name = table.columns[position]
        if position not in changed:
            return [name]
        return [_("%(column)s before", column=name), _("%(column)s after", column=name)]

    def cells(pair: Pair, position: int) -> list[str]:
        rows = [row for row in pair if row is not None]
        texts = list(_shortened([row[position] for row in rows]))
        if database.settings.masks(table.columns[position], table.name):
            texts = [MASKED] * len(rows)
        if position not in changed:
            return texts[:1]
        return [texts[0] if pair[0] else "", texts[-1] if pair[1] else ""]

    columns = ["", *(heading for each in shown for heading in headings(each))]
    rows = [
        [
            "~" if all(pair) else "−" if pair[0] else "+",
            *(cell for each in shown for cell in cells(pair, each)),
        ]
        for pair in pairs
    ]
    title = _("Sample of %(table)s", table=table.name)
    if len(shown) < len(table.columns):
        title = _("%(title)s, %(shown)s of %(all)s columns", title=title, shown=len(shown), all=len(every))
    return Exhibit.table(title, columns, rows, total=change.counts.all)


def _shortened(values: Sequence[str | None]) -> Iterator[str]:
    """Two long values are shown from just before the place where they differ."""
    texts = ["NULL" if each is None else each or "''" for each in values]
    start = 0
    if len(set(texts)) == 2 and max(map(len, texts)) > _CELL:
        same = next((index for index, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), None)
        start = max(0, (min(map(len, texts)) if same is None else same) - _CELL // 3)
    for text in texts:
        yield "…" * bool(start) + text[start : start + _CELL] + "…" * (len(text) > start + _CELL)
