"""Changing a run's state, together with all that must commit with the change."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from paraph.domain.authority import PLAN
from paraph.domain.brief import Brief
from paraph.domain.errors import Conflict, ParaphError
from paraph.domain.run import Outcome
from paraph.domain.states import ASKING, OUTCOMES, WAITING, State, allowed
from paraph.domain.verdict import Reason, Requirement, of_kind
from paraph.gate import quorum
from paraph.gate.action import resolve
from paraph.gate.base import BaseGate
from paraph.gate.guard import guarded
from paraph.store import inbox_index, runs, targets
from paraph.store.record import Record
from paraph.store.transaction import Transaction

_REVISABLE_FOR = timedelta(hours=24)


def move(
    gate: BaseGate,
    tx: Transaction,
    run: Record,
    to: State,
    actor: str | None,
    *,
    event: str | None = None,
    outcome: Outcome | None = None,
    **data: Any,
) -> Record:
    """Take `run` to the state `to` and log it. A signature short of a quorum leaves the state as it is."""
    after = replace(run, state=to, updated_at=tx.now)
    if outcome:
        data["outcome"] = tx.put(run.id, "outcome", outcome.to_bytes())
        data["code"] = outcome.reason and outcome.reason.code
        after = replace(after, outcome=outcome, outcome_digest=data["outcome"])
    if to is not State.EXECUTING:
        after = replace(after, due=due(after), progress=None)
    if to is State.STALE or data.get("code") == "changes_requested":
        after = replace(after, revisable_until=tx.now + _REVISABLE_FOR)
    if not (to is run.state or allowed(run.state, to)) or not runs.update(tx, after, expected=run.state):
        raise not_now(run, f"become {to}")
    tx.log(event or f"run.{to.lower()}", actor, run=run.id, state=to.value, **data)

    if run.state in ASKING or run.state is State.UNKNOWN or run.state.finished:
        inbox_index.clear(tx, run.id)
    ask(tx, after)
    if to.finished and not run.state.finished:
        _let_go(gate, tx, after)
        if run.action == PLAN:
            drop_steps(gate, tx, run)
        elif run.parent and run.state is not State.NEW:
            plan = runs.load(tx, run.parent)
            if plan.state is State.EXECUTING:
                next_step(gate, tx, plan, after)
    return after


def next_step(gate: BaseGate, tx: Transaction, plan: Record, last: Record | None = None) -> Record:
    """Give a plan's next step its turn, or end the plan. This commits with the end of the step before."""
    waiting = runs.children(tx, plan.id, State.NEW)
    if waiting and (last is None or last.state is State.SUCCEEDED):
        move(gate, tx, runs.load(tx, waiting[0]), State.READY, None)
        count = len(runs.children(tx, plan.id))
        # No process attends to the plan itself, so it has no lease to lapse.
        plan = replace(
            plan, due=None, updated_at=tx.now, progress=f"Step {count - len(waiting) + 1} of {count}"
        )
        runs.update(tx, plan, expected=State.EXECUTING)
        return plan
    drop_steps(gate, tx, plan)
    steps = [runs.load(tx, id).view() for id in runs.children(tx, plan.id)]
    result = {
        "steps": [step.model_dump(mode="json", include={"id", "action", "state", "result"}) for step in steps]
    }
    done = sum(step.state is State.SUCCEEDED for step in steps)
    if done == len(steps):
        return move(gate, tx, plan, State.SUCCEEDED, None, outcome=Outcome(result=result))
    failed = steps[done]
    why = (
        f"Step {done + 1} of {len(steps)} is {failed.state}: {failed.reason.message if failed.reason else ''}"
    )
    reason = Reason(
        code="step_failed",
        message=f"{why} Done before it: {done}. Not started after it: {len(steps) - done - 1}.",
    )
    return move(gate, tx, plan, State.FAILED, None, outcome=Outcome(result=result, reason=reason))


def drop_steps(gate: BaseGate, tx: Transaction, plan: Record) -> None:
    for id in runs.children(tx, plan.id, State.NEW):
        end(
            gate,
            tx,
            runs.load(tx, id),
            State.CANCELLED,
            None,
            "plan_ended",
            "Its plan ended before its turn.",
        )


def end(
    gate: BaseGate, tx: Transaction, run: Record, to: State, actor: str | None, code: str, why: str
) -> Record:
    return move(gate, tx, run, to, actor, outcome=Outcome(reason=Reason(code=code, message=why)))


def due(run: Record) -> datetime | None:
    """When a run expires in its present state."""
    if run.state not in WAITING or run.brief is None:
        return None
    if run.state is State.AWAIT_CONFIRMATION:
        seconds = min(each.expires_seconds for each in of_kind(run.brief.requirements, "confirm"))
        return min(run.brief.deadline, run.proposed_at + timedelta(seconds=seconds))
    return run.brief.deadline


def awaited(tx: Transaction, run: Record) -> list[Requirement]:
    """The requirements for which the run now waits on people."""
    if run.state is State.UNKNOWN:
        return quorum.settlers(tx, run)
    kinds = {State.AWAIT_CONFIRMATION: "confirm", State.AWAIT_APPROVAL: "approve"}
    kind = "review" if run.state in OUTCOMES else kinds.get(run.state)
    return quorum.unmet(tx, run, run.brief.requirements, kind) if kind and run.brief else []


def ask(tx: Transaction, run: Record) -> None:
    """Put the run in the inboxes of those it waits for: unknown outcomes first, then by risk."""
    rank = 0 if run.state is State.UNKNOWN else 10 - (run.brief.risk.score if run.brief else 0)
    inbox_index.add(tx, (rank, run.due or run.updated_at, run.id), run.requester, awaited(tx, run))


def _let_go(gate: BaseGate, tx: Transaction, run: Record) -> None:
    if run.target is not None and run.attempt and not (run.brief and run.brief.kind == "transactional"):
        targets.free(tx, run.target, run.id)
    action = gate.catalog.actions.get(run.action)
    if action and action.release and run.state is not State.SUCCEEDED:
        # A fault in one action must not keep its run alive, or stop the sweep for everyone.
        try:
            with tx.db.begin_nested(), guarded(action, "release"):
                resolve(action.release(run.id, tx.db))
        except ParaphError:
            tx.log("hold.stuck", None, run=run.id)


def lapse(gate: BaseGate, tx: Transaction, run: Record) -> Record:
    """Apply the passing of time. There are no timers: whoever next touches a run does this."""
    if run.due is None or tx.now < run.due:
        return run
    if run.state is State.EXECUTING:
        why = "The process that claimed it stopped reporting, so it may or may not have acted."
        return end(gate, tx, run, State.UNKNOWN, None, "lease_lapsed", why)
    return end(gate, tx, run, State.EXPIRED, None, "expired", "It was not decided and started in time.")


def sweep(gate: BaseGate, tx: Transaction) -> None:
    for id in runs.overdue(tx):
        lapse(gate, tx, runs.load(tx, id))


def catch_up(gate: BaseGate) -> None:
    """Sweep, taking the write lock only if something is overdue."""
    with gate.database.read() as tx:
        if not runs.overdue(tx):
            return
    with gate.database.write() as tx:
        sweep(gate, tx)


@contextmanager
def reading(gate: BaseGate, id: str) -> Iterator[tuple[Transaction, Record]]:
    """A run as it stands now, and the snapshot that it was read in."""
    with gate.database.read() as tx:
        run = runs.load(tx, id)
        # A plan ends when its step expires, and a step when its plan does.
        linked = run.state is State.NEW or (run.action == PLAN and run.state is State.EXECUTING)
        if not linked and (run.due is None or tx.now < run.due):
            yield tx, run
            return
    catch_up(gate)
    with gate.database.read() as tx:
        yield tx, runs.load(tx, id)


def current(gate: BaseGate, id: str) -> Record:
    with reading(gate, id) as (_, run):
        return run


def brief_of(run: Record) -> Brief:
    if run.brief is None:
        raise Conflict(
            "brief_unreadable", f"The brief of {run.id} was erased or altered.", "Propose it again."
        )
    return run.brief


def not_now(run: Record, verb: str) -> Conflict:
    reason = run.outcome and run.outcome.reason
    return Conflict(
        "wrong_state",
        f"Run {run.id} is {run.state}, so it cannot {verb}." + (f" {reason.message}" if reason else ""),
        "Propose it again with a new key."
        if run.state.finished and run.state is not State.SUCCEEDED
        else "Read the run again to see where it stands.",
        state=run.state.value,
    )
