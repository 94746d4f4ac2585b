"""After a restore. The database has forgotten what happened since its backup, and the world has not."""

from datetime import datetime, timedelta

from sqlalchemy import select

from paraph.domain.authority import PLAN
from paraph.domain.canonical import iso
from paraph.domain.definition import Definition
from paraph.domain.states import TRANSITIONS, State
from paraph.domain.verdict import Requirement, Verdict
from paraph.gate import claim, moves
from paraph.gate.base import BaseGate
from paraph.identity.edits import OPERATOR
from paraph.policy.policy import Policy
from paraph.policy.rules import CONFIRMATION_SECONDS
from paraph.store import runs, standing, tables, targets, texts
from paraph.store.record import Record
from paraph.store.transaction import Transaction

_WARY_FOR = timedelta(hours=24)
_WHY = "The database was restored from a backup, and this may have been decided or run since."
# Steps that await their turn come first, so that settling the step before them can release none.
_UNFINISHED = (
    select(tables.runs.c.id)
    .where(tables.runs.c.state.in_([state.value for state in TRANSITIONS if state is not State.UNKNOWN]))
    .order_by(tables.runs.c.state != State.NEW.value, tables.runs.c.seq)
)
_STOPPED_AS = {State.NEW: State.CANCELLED, State.EXECUTING: State.UNKNOWN}


def quarantine(gate: BaseGate) -> list[Record]:
    """Stop every unfinished run: as UNKNOWN if it was free to act outside the database, or else as STALE."""
    policy = gate.catalog.policy()
    with gate.database.write() as tx:
        texts.set_value(tx.db, "restored", iso(tx.now))
        tx.log("gate.restored", OPERATOR, subject=gate.id)
        # What they had spent, and whether they were revoked, is forgotten too.
        for approval in standing.live(tx):
            standing.revoke(tx, approval.run)
            tx.log("standing.revoked", OPERATOR, run=approval.run)
        ids = tx.db.scalars(_UNFINISHED).all()
        for id in ids:
            _stop(gate, tx, policy, runs.load(tx, id))
        return [runs.load(tx, id) for id in ids]


def _stop(gate: BaseGate, tx: Transaction, policy: Policy, run: Record) -> None:
    if run.action == PLAN and run.state is State.EXECUTING:
        return  # It ends with its present step.
    if run.state is State.READY and run.action != PLAN:
        run = _spend_grant(gate, tx, policy, run)
    if not run.state.finished:
        moves.end(gate, tx, run, _STOPPED_AS.get(run.state, State.STALE), OPERATOR, "restored", _WHY)


def _spend_grant(gate: BaseGate, tx: Transaction, policy: Policy, run: Record) -> Record:
    """Claim it and call no tool. From there `reconcile`, or a person, can say what became of it."""
    action = gate.catalog.actions.get(run.action)
    target = targets.status(tx, run.target)
    if action is None or action.kind == "transactional" or target.run or not run.due or run.due <= tx.now:
        return run
    run = claim.start(gate, tx, policy, run, action, OPERATOR, None)
    if run.state is State.EXECUTING and run.target:
        targets.take(tx, run.target, run.id, target)
    return run


def wary(tx: Transaction, action: Definition, verdict: Verdict) -> Verdict:
    """For a day after a restore, ask before an effect that is unsafe to repeat.

    Runs newer than the backup are gone with their idempotency keys, so a retry looks like a new proposal.
    """
    if verdict.denial or action.kind == "transactional" or not action.risk.unsafe_to_repeat:
        return verdict
    restored = texts.values(tx).get("restored")
    if restored is None or tx.now >= datetime.fromisoformat(restored) + _WARY_FOR:
        return verdict
    asked = Requirement(
        rule="paraph:restored",
        because="The database was restored from a backup, so check that this has not been done already",
        kind="confirm",
        expires_seconds=CONFIRMATION_SECONDS,
    )
    return Verdict(requirements=(*verdict.requirements, asked))
