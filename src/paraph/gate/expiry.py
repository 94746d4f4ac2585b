"""Reading runs as they stand now. There are no timers, so whoever reads an overdue run ends it first."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

from paraph.core.record import Record
from paraph.core.requests import Expire
from paraph.domain.run import Run
from paraph.domain.states import State
from paraph.gate import holds
from paraph.gate.apply import carry_out
from paraph.gate.base import BaseGate
from paraph.store import people, runs, texts
from paraph.store.held_up import held_by
from paraph.store.transaction import Locks, Transaction


def catch_up(gate: BaseGate) -> None:
    """End what is overdue and release the holds that are owed. It writes only if there are any."""
    with gate.database.read(quick=True) as tx:
        overdue, owed = tx.query(runs.OVERDUE, now=gate.database.clock()), tx.query(runs.TO_RELEASE)
        by_proposer = sorted((row.proposer, row.id) for row in overdue())
    for proposer, group in groupby(by_proposer, lambda each: each[0]):
        with gate.database.write(Locks(proposer=proposer)) as tx:
            for _, id in group:
                carry_out(gate, tx, Expire(id))
    if owed():
        holds.release_owed(gate)


@contextmanager
def reading(gate: BaseGate, id: str, *, quick: bool = False) -> Iterator[tuple[Transaction, Record]]:
    """A run as it stands now, and the transaction that it was read in."""
    with gate.database.read(quick=quick) as tx:
        texts.ask_for_values(tx)
        run = runs.load(tx, id)
        # A plan ends when its step expires, and a step when its plan does.
        linked = (run.state is State.NEW and run.parent) or run.running_plan
        if not linked and not run.overdue(tx.now):
            yield tx, run
            return
    catch_up(gate)
    with gate.database.read(quick=quick) as tx:
        texts.ask_for_values(tx)
        yield tx, runs.load(tx, id)


def current(gate: BaseGate, id: str) -> Record:
    with reading(gate, id, quick=True) as (_, run):
        return run


def view(gate: BaseGate, run: Record) -> Run:
    """The run as callers see it, with today's count of its signatures if it waits for more."""
    if not (run.partly_decided or run.may_be_held_up):
        return run.view()
    with gate.database.read(quick=True) as tx:
        return view_in(tx, run)


def view_in(tx: Transaction, run: Record) -> Run:
    seen = run.view(people.roster(tx), tx.now)
    other = held_by(tx, run) if run.may_be_held_up else None
    return seen.model_copy(update={"held_by": other}) if other else seen
