"""Who may see a run: those who asked for it, may decide it or did, and auditors."""

from sqlalchemy import ColumnElement, exists, true

from paraph.domain.errors import NotFound, Refused
from paraph.domain.people import AUDITOR, Principal
from paraph.domain.states import State
from paraph.domain.verdict import of_kind
from paraph.gate import moves, quorum
from paraph.gate.base import BaseGate
from paraph.store import runs, tables
from paraph.store.record import Record
from paraph.store.transaction import Transaction


def may_see(tx: Transaction, run: Record, viewer: Principal) -> bool:
    if AUDITOR in viewer.roles or viewer.id in (run.proposer, run.requester):
        return True
    if not viewer.is_person or run.state is State.DENIED:
        return False
    # A run under a plan or a standing approval asks nobody itself: its parent's card does.
    named = run.brief.requirements if run.brief and run.parent is None else ()
    # An emergency alerts its approvers at once. Any other run reaches them when it is confirmed.
    reached = of_kind(named, "review") or not quorum.unmet(tx, run, named, "confirm")
    # Those who were asked keep their sight of a run once a colleague has decided it.
    asked = [*moves.awaited(tx, run), *(named if reached else ())]
    return (
        any(each.asks(viewer.id, viewer.roles, run.requester) for each in asked)
        or any(each.statement.signer == viewer.id for each in run.decisions)
        or (run.parent is not None and may_see(tx, runs.load(tx, run.parent), viewer))
    )


def visible_run(gate: BaseGate, id: str, viewer: Principal) -> Record:
    """A run as it stands now. One that the viewer may not see is answered like one that does not exist."""
    try:
        run = moves.current(gate, id)
    except NotFound:
        pass
    else:
        with gate.database.read() as tx:
            if may_see(tx, run, viewer):
                return run
    raise NotFound(
        "unknown_run",
        f"There is no run {id[:80]!r} that {viewer.id} may see.",
        "A run is shown to those who asked for it or decide it, and to auditors.",
    )


def check_party(gate: BaseGate, id: str, caller: Principal, attempted: str) -> None:
    """Refuse, and log, an attempt to act on a run that is out of sight, before any error can describe it."""
    run = moves.current(gate, id)
    with gate.refusals(caller.id, attempted, run.id), gate.database.read() as tx:
        if not may_see(tx, run, caller):
            raise Refused(
                "not_asked", f"{run.id} is someone else's run.", "Check the id, and whose token this is."
            )


def listed_for(viewer: Principal) -> ColumnElement[bool]:
    """A condition on the `runs` table: the viewer's own, those that wait for them and those they decided."""
    run, asks, decisions = tables.runs.c, tables.asks.c, tables.decisions.c
    if AUDITOR in viewer.roles:
        return true()
    if not viewer.is_person:
        return run.proposer == viewer.id
    return (
        (run.requester == viewer.id)
        | (run.proposer == viewer.id)
        | exists().where(decisions.run.in_([run.id, run.parent]), decisions.person == viewer.id)
        | exists().where(asks.run == run.id, asks.audience.in_([f"role:{role}" for role in viewer.roles]))
    )
