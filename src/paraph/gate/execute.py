"""Running a tool once, and recording what came of it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from paraph.domain.canonical import plain
from paraph.domain.card import excerpt
from paraph.domain.errors import Conflict, Failed, Invalid, ParaphError, Refused, RolledBack, Unavailable
from paraph.domain.facts import Attachment
from paraph.domain.run import Outcome
from paraph.domain.states import State
from paraph.domain.text import visible
from paraph.domain.verdict import Reason
from paraph.gate import claim, drafting, moves
from paraph.gate.action import Action, Grant, resolve
from paraph.gate.base import BaseGate, crash_point
from paraph.gate.builtin import BuiltIn
from paraph.gate.guard import crashed
from paraph.store import runs
from paraph.store.record import Record
from paraph.store.transaction import Transaction

Ending = tuple[State, Outcome]


def execute(gate: BaseGate, run: Record, action: Action[Any]) -> Record:
    """Execute a READY run. In any other state, or if another process wins the claim, nothing happens."""
    run = (_transactional if action.kind == "transactional" else _external)(gate, run, action)
    crash_point("after_outcome")
    return run


def held_up(gate: BaseGate, id: str, error: ParaphError) -> Record:
    """Show on a READY run why it could not start. It is tried again until its deadline."""
    note = excerpt(f"Not started: {error.message}", 300)
    with gate.database.write() as tx:
        run = runs.load(tx, id)
        if run.state is State.READY and run.progress != note:
            run = replace(run, progress=note, updated_at=tx.now)
            runs.update(tx, run, expected=State.READY)
        return run


def _transactional(gate: BaseGate, run: Record, action: Action[Any]) -> Record:
    """The claim, the effect and the outcome are one commit."""
    with gate.database.write() as tx:
        run = moves.lapse(gate, tx, runs.load(tx, run.id))
        if run.state is not State.READY:
            return run
        claim.check_free(tx, run)
        policy = gate.catalog.in_force(tx)
        run = claim.start(gate, tx, policy, run, action, None, claim.world_changed(tx, run, action))
        if run.state is not State.EXECUTING:
            return run
        crash_point("after_claim")
        if isinstance(action, BuiltIn):
            return action.tool(tx, run)
        grant = _grant(gate, run, action, tx.db)
        tx.db.exec_driver_sql("SAVEPOINT tool")
        state, outcome = _call(action, grant)
        if state is not State.SUCCEEDED:
            tx.db.exec_driver_sql("ROLLBACK TO SAVEPOINT tool")
        crash_point("after_effect")
        return _record(gate, tx, run, (state, outcome), grant.attachments, None)


def _external(gate: BaseGate, run: Record, action: Action[Any]) -> Record:
    """The claim commits first, so that no crash can lead to a second attempt."""
    run, won = claim.claim(gate, run, action, None)
    return perform(gate, run, action) if won else run


def perform(gate: BaseGate, run: Record, action: Action[Any]) -> Record:
    """Call the external tool of a run whose claim this process has committed."""
    crash_point("after_claim")
    grant = _grant(gate, run, action)
    with _renewing(gate, run):
        ending = _call(action, grant)
    crash_point("after_effect")
    run = _finish_patiently(gate, run, ending, grant.attachments)
    return reconcile(gate, run, action) if run.state is State.UNKNOWN else run


def _grant(gate: BaseGate, run: Record, action: Action[Any], db: Connection | None = None) -> Grant[Any]:
    brief = moves.brief_of(run)
    intent, facts = action.values(brief.intent, brief.facts)

    def progress(text: str) -> None:
        if db is None:
            with suppress(Unavailable):
                renew(gate, run, text)

    return Grant(
        run=run.id,
        intent=intent,
        facts=facts,
        precondition=brief.precondition,
        proposer=run.proposer,
        requester=run.requester,
        now=gate.database.clock(),
        progress=progress,
        _db=db,
    )


def _call(action: Action[Any], grant: Grant[Any]) -> Ending:
    grant._good_for.append(action)
    try:
        return _ending(lambda: action(grant))
    except Exception as error:
        if action.kind != "transactional":
            if isinstance(error, ParaphError):
                return State.UNKNOWN, _because(error.code, str(error))
            why = f"{crashed(action, 'tool', error)} It may or may not have acted."
            return State.UNKNOWN, _because("tool_error", why)
        if isinstance(error, OperationalError):
            raise  # The database failed, not the tool. All of it is undone, and the run stays READY.
        known = isinstance(error, Invalid | Conflict | Refused)
        return State.FAILED, _because("tool_error", str(error) if known else crashed(action, "tool", error))


def _ending(act: Callable[[], Any]) -> Ending:
    try:
        return succeeded(act())
    except Failed as failure:
        return State.FAILED, _because("tool_failed", str(failure))
    except RolledBack as undone:
        return State.ROLLED_BACK, _because("rolled_back", str(undone))


def succeeded(result: Any) -> Ending:
    try:
        return State.SUCCEEDED, Outcome(result=plain(result))
    except Invalid as error:
        return State.SUCCEEDED, _because(
            "result_not_kept", f"It ran, but its result was not kept. {error.message}"
        )


def _because(code: str, message: str) -> Outcome:
    return Outcome(reason=Reason(code=code, message=visible(message[:2000], keep="\n")))


def finish(
    gate: BaseGate, run: Record, ending: Ending, attachments: list[Attachment], actor: str | None
) -> Record:
    with gate.database.write() as tx:
        return _record(gate, tx, runs.load(tx, run.id), ending, attachments, actor)


def _finish_patiently(gate: BaseGate, run: Record, ending: Ending, attachments: list[Attachment]) -> Record:
    """Only this process knows the outcome, so it waits for a restarting database for one lease."""
    until = time.monotonic() + gate.settings.lease_seconds
    while time.monotonic() < until:
        with suppress(Unavailable):
            return finish(gate, run, ending, attachments, None)
        time.sleep(0.5)
    return finish(gate, run, ending, attachments, None)


def _record(
    gate: BaseGate,
    tx: Transaction,
    run: Record,
    ending: Ending,
    attachments: list[Attachment],
    actor: str | None,
) -> Record:
    state, outcome = ending
    limit = gate.settings.limits.attachment_bytes
    # The effect has happened, so output past the limit is cut to its end and not refused.
    cited = drafting.cite(tx, run.id, [replace(each, data=each.data[-limit:]) for each in attachments])
    outcome = outcome.model_copy(
        update={"attachments": (*(run.outcome.attachments if run.outcome else ()), *cited)}
    )
    if run.state.finished or run.state is state:
        # An attempt that was given up on has woken. It is heard, and it changes nothing.
        digest = tx.put(run.id, "outcome", outcome.to_bytes())
        tx.log("run.late_report", actor, run=run.id, reported=state.value, outcome=digest)
        return run
    event = "run.reconciled" if run.state is State.UNKNOWN else None
    return moves.move(gate, tx, run, state, actor, event=event, outcome=outcome)


def renew(gate: BaseGate, run: Record, progress: str | None = None) -> bool:
    """Extend a claim's lease, unless the run has meanwhile been declared UNKNOWN."""
    with gate.database.write() as tx:
        now = runs.load(tx, run.id)
        if now.state is not State.EXECUTING:
            return False
        now = replace(now, due=tx.now + claim.lease(gate, gate.catalog.actions.get(run.action)))
        if progress is not None:
            now = replace(now, progress=excerpt(progress, 200), updated_at=tx.now)
        return runs.update(tx, now, expected=State.EXECUTING)


@contextmanager
def _renewing(gate: BaseGate, run: Record) -> Iterator[None]:
    done = threading.Event()

    def keep() -> None:
        while not done.wait(gate.settings.lease_seconds / 3):
            with suppress(Unavailable):
                renew(gate, run)

    threading.Thread(target=keep, name=f"lease-{run.id}", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def reconcile(gate: BaseGate, run: Record, action: Action[Any]) -> Record:
    """Ask the action what became of an UNKNOWN run."""
    look = action.reconcile
    if look is None or run.state is not State.UNKNOWN or run.brief is None or run.claimed_at is None:
        return run
    try:
        grant = _grant(gate, run, action)
        state, outcome = _ending(lambda: resolve(look(grant)))
    except Exception as error:
        crashed(action, "reconcile", error)
        return run
    may_still_act = action.acts_within is None or grant.now < run.claimed_at + action.acts_within
    unsure = state is State.SUCCEEDED and outcome == Outcome()
    if unsure or (state is State.FAILED and may_still_act):
        return run
    return finish(gate, run, (state, outcome), grant.attachments, None)
