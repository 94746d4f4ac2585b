"""What a background process does for a gate, whatever brings it the work."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from sqlalchemy import bindparam, select

from paraph.domain.errors import Unavailable
from paraph.domain.states import State
from paraph.facade import Gate
from paraph.gate import moves
from paraph.gate.base import logger
from paraph.store.tables import runs

_LONGEST_PAUSE = {State.READY: 8, State.UNKNOWN: 300}

_OPEN = select(runs.c.id).where(runs.c.state == bindparam("state"))
_ONE = _OPEN.where(runs.c.id == bindparam("run"))
_ALL = _OPEN.where(runs.c.action.in_(bindparam("actions", expanding=True))).order_by(runs.c.seq)


class Duties:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self._database = gate.database

    def actions(self, state: State) -> list[str]:
        """The actions whose runs this process takes out of `state`."""
        return [
            name
            for name, action in self.gate.actions.items()
            if (action.tool if state is State.READY else action.reconcile)
            and self._database.queues.serves(name)
        ]

    def due(self) -> list[tuple[State, str]]:
        with self._database.read() as tx:
            return [
                (state, run)
                for state in _LONGEST_PAUSE
                for run in tx.db.scalars(_ALL, {"state": state.value, "actions": self.actions(state)})
            ]

    def advance(self, run: str, state: State) -> bool:
        """Execute or reconcile a run that was seen in `state`. False means that it is worth another try."""
        with self._database.read() as tx:
            if tx.db.scalar(_ONE, {"run": run, "state": state.value}) is None:
                return True
        with ExitStack() as context:
            for observer in self._database.observers:
                context.enter_context(observer.working_on(run))
            after = self.gate.execute(run)
        return after.state is not state or after.action not in self.actions(state)

    def upkeep(self) -> None:
        moves.catch_up(self.gate)
        self.gate.audit.seal()


def pause(state: State, tries: int) -> float:
    """Seconds until the next try. Only a start that did nothing, or a `reconcile`, is ever tried again."""
    return float(min(2 ** min(tries, 16) / 2, _LONGEST_PAUSE[state]))


def logging_errors(work: Callable[..., object], *arguments: Any) -> None:
    try:
        work(*arguments)
    except Exception as error:
        log_failure(error)


def log_failure(error: BaseException) -> None:
    expected = isinstance(error, Unavailable)
    logger.error(
        "Background work failed and will be tried again: %s", error, exc_info=None if expected else error
    )
