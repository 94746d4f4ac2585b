"""Recognising a proposal that the gate has seen before, by its key or by its fingerprint."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from paraph.domain.brief import Brief
from paraph.domain.errors import Conflict, Refused
from paraph.domain.states import OUTCOMES, WAITING, State
from paraph.gate.base import BaseGate
from paraph.gate.builtin import BuiltIn
from paraph.gate.moves import brief_of, end, not_now
from paraph.gate.proposal import Understood
from paraph.store import runs, targets
from paraph.store.record import Record
from paraph.store.transaction import Transaction

_COLLECTABLE_FOR = timedelta(minutes=1)
_REJECTION_STANDS_FOR = timedelta(hours=24)


class Repeats:
    def __init__(self, tx: Transaction, asked: Understood) -> None:
        self._tx = tx
        self._asked = asked
        self._keyed = asked.keyed
        self._alike = runs.alike(tx, asked.fingerprint)

    def same_run(self) -> Record | None:
        """The run that this proposal is a retry of."""
        if earlier := self._asked.same_key:
            if earlier.fingerprint != self._asked.fingerprint:
                raise Conflict(
                    "key_conflict",
                    f"This idempotency key already belongs to {earlier.id}, which has another intent.",
                    "Use a new key for a new intent.",
                    run=earlier.id,
                )
            return earlier
        for each in self._alike:
            if each.state == State.UNKNOWN and self._keyed:
                raise blocked_by(each.id)
            unseen = each.collected_at is None or self._tx.now < each.collected_at + _COLLECTABLE_FOR
            collectable = each.state in OUTCOMES and unseen and not each.keyed
            if not self._keyed and (collectable or not State(each.state).finished):
                return runs.load(self._tx, each.id)
        return None

    def standing_rejection(self, same_facts: Callable[[Brief], bool]) -> Record | None:
        """A recent "no" to the same intent on the same facts. The requester in person may ask again."""
        if self._asked.proposer.is_person:
            return None
        asked, since = self._asked, self._tx.now - _REJECTION_STANDS_FOR
        ids = [each.id for each in self._alike if each.state == State.REJECTED and each.updated_at > since]
        if isinstance(asked.action, BuiltIn):
            # Its intent has parts that decide nothing, such as a title, so only its facts are compared.
            ids = runs.rejected(self._tx, asked.proposer.id, asked.action.name, since)
        for id in ids:
            run = runs.load(self._tx, id)
            if run.brief is None or same_facts(run.brief):
                return run
        return None

    def in_rejected_plan(self) -> bool:
        """Whether this call was a step of a plan that was rejected lately. Then a person must be asked."""
        return runs.has_step(
            self._tx, self._asked.fingerprint, self._asked.proposer.id, self._tx.now - _REJECTION_STANDS_FOR
        )


def end_twins(gate: BaseGate, tx: Transaction, rejected: Record, by: str) -> None:
    """A "no" also answers the same call, on the same facts, where it waits under another key."""
    said = brief_of(rejected)
    for each in runs.alike(tx, rejected.fingerprint):
        twin = runs.load(tx, each.id) if each.state in WAITING else None
        if (
            twin
            and twin.brief
            and (twin.brief.facts, twin.brief.precondition) == (said.facts, said.precondition)
        ):
            end(
                gate,
                tx,
                twin,
                State.CANCELLED,
                by,
                "same_call_rejected",
                f"{by} rejected the same call, {rejected.id}.",
            )


def revised(tx: Transaction, asked: Understood, target: str | None) -> Record | None:
    """The run that went stale or was sent back, and that this proposal evidently takes up again."""
    return runs.revisable(
        tx,
        proposer=asked.proposer.id,
        requester=asked.requester.id,
        action=asked.action.name,
        fingerprint=asked.fingerprint,
        target=target,
    )


def check_target(tx: Transaction, target: str | None) -> None:
    status = targets.status(tx, target)
    if status.run and status.state == State.UNKNOWN:
        raise blocked_by(status.run)


def blocked_by(run: str) -> Conflict:
    return Conflict(
        "outcome_unknown",
        f"The outcome of {run} is unknown, and it did the same thing or acted on the same target.",
        f"Have it settled first: `paraph settle {run}`.",
        run=run,
    )


def _uncollected(run: Record) -> bool:
    return run.state in OUTCOMES and run.asked and not run.keyed and run.collected_at is None


def collect(tx: Transaction, run: Record) -> Record:
    """Note that a caller with no key has now seen this outcome."""
    if _uncollected(run):
        run = replace(run, collected_at=tx.now)
        runs.update(tx, run, expected=run.state)
    return run


def collected(gate: BaseGate, run: Record) -> Record:
    """`collect`, in a transaction of its own if there is anything to note."""
    if not _uncollected(run):
        return run
    with gate.database.write() as tx:
        return collect(tx, runs.load(tx, run.id))


def withdraw(gate: BaseGate, tx: Transaction, asked: Understood, id: str) -> Record:
    """The run that a proposal says it replaces, cancelled if it still waits."""
    run = runs.load(tx, id)
    if run.requester != asked.requester.id or asked.proposer.id not in (run.proposer, run.requester):
        raise Refused("not_yours", f"{run.id} is someone else's run.", "Supersede only your own.")
    if run.state in WAITING:
        why = f"It was replaced by {asked.run}."
        return end(gate, tx, run, State.CANCELLED, asked.proposer.id, "superseded", why)
    if not run.state.finished:
        raise not_now(run, "be superseded")
    return run
