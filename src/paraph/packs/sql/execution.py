"""Committing the signed effect and no other, and finding out after a crash whether it was committed."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any

from paraph import Failed, Gate, Grant, Messages, ParaphError
from paraph.packs.sql import journal, rehearsal, undo
from paraph.packs.sql.contracts import Measured
from paraph.packs.sql.effects import WHICH_ROWS, Effect
from paraph.packs.sql.engines import open_session
from paraph.packs.sql.rehearsal import Work
from paraph.packs.sql.session import Database, Session
from paraph.sdk.actions import iso

_ = Messages(__file__)


def execute(gate: Gate, database: Database, work: Work, grant: Grant[Any]) -> dict[str, Any]:
    committing = False
    try:
        with open_session(database, "execute") as session:
            effect = _signed_effect(session, work, grant)
            kept = undo.keep(effect, database.settings.undo_rows) if grant.facts.undoable else None
            until = gate.now() + timedelta(days=database.settings.undo_days)
            result = asdict(effect.counts) | {"undo_until": None if kept is None else iso(until)}
            marker = session.marker()
            with gate.transaction(write=True) as tx:
                if journal.entry(tx.db, grant.run):
                    raise Failed("The attempt took too long and was given up. It was rolled back.")
                journal.record(tx.db, grant.run, marker, result, kept, until)
            committing = True
            session.commit()
    except ParaphError as error:
        # Only a commit that got no answer may have happened.
        if committing and error.code == "database_unavailable":
            raise
        raise Failed(_("%(error)s Nothing was committed.", error=error.message)) from None
    return result


def _signed_effect(session: Session, work: Work, grant: Grant[Any]) -> Effect:
    facts: Measured = grant.facts
    signed, known = dict(grant.precondition or {}), rehearsal.prepare(session, work)
    if facts.rehearsed == bool(known.script.unrehearsed):
        raise Failed("A function or a table that it uses has changed since the card was drawn.")
    _compare({"the database": signed["the database"]}, {"the database": session.identity})
    if not facts.rehearsed:
        _compare(signed, known.precondition)
        session.run()
        effect = session.measure()
        counted = {change.table.name for change in effect.changes}
        lost = [each for each in known.effect.losses if each.kind != "rows" or each.name not in counted]
        return replace(effect, losses=lost)
    known = replace(known, effect=rehearsal.perform(session, work))
    # A rehearsal has less time than this run, and may only have counted some tables' rows.
    now = known.precondition
    _compare(signed, {name: now[name] for name in now if name in signed or not name.startswith(WHICH_ROWS)})
    return known.effect


def _compare(signed: Mapping[str, str], now: Mapping[str, str]) -> None:
    if differing := [name for name in {**signed, **now} if signed.get(name) != now.get(name)]:
        raise Failed(
            _(
                "The effect was not the signed one, so it was rolled back. This differs: %(what)s.",
                what=", ".join(differing),
            )
        )


def reconcile(gate: Gate, database: Database, grant: Grant[Any]) -> dict[str, Any] | None:
    with gate.transaction(write=True) as tx:
        if (entry := journal.entry(tx.db, grant.run)) is None:
            journal.abandon(tx.db, grant.run)
    committed: bool | None = False
    if entry and entry.marker:
        try:
            with open_session(database, "rehearse") as session:
                same = session.identity == (grant.precondition or {})["the database"]
                committed = session.committed(entry.marker) if same else None
        except ParaphError:
            return None
    if committed is False:
        raise Failed(_("The attempt was interrupted before its commit. Nothing was committed."))
    return dict(entry.result) if entry and committed else None
