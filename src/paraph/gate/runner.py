"""Carrying runs forward in the background, in a process that holds their tools."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from paraph.domain.states import State
from paraph.gate import moves
from paraph.gate.core import logger
from paraph.gate.gate import Gate
from paraph.store import runs

_ROUND_SECONDS = 0.5
_PAUSE_SECONDS = {State.READY: 2, State.UNKNOWN: 10}


class Runner:
    """Expires what is overdue, executes what is READY and reconciles what is UNKNOWN."""

    def __init__(self, gate: Gate, chores: Sequence[Callable[[], object]] = (), threads: int = 8) -> None:
        """`chores` are called in every round, and must be quick."""
        self._gate = gate
        self._chores = chores
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="paraph-run")
        self._tried: dict[tuple[State, str], tuple[Future[None], float]] = {}
        self._wake = threading.Event()
        self._stopping = False

    def round(self) -> None:
        core = self._gate.core
        moves.catch_up(core)
        held = self._gate.actions.values()
        wanted = {
            State.READY: [each.name for each in held if each.tool],
            State.UNKNOWN: [each.name for each in held if each.reconcile],
        }
        with core.database.read() as tx:
            work = [(state, id) for state, names in wanted.items() for id in runs.in_state(tx, state, names)]
        self._tried = {item: self._try(item) for item in work}
        for chore in self._chores:
            chore()

    def _try(self, item: tuple[State, str]) -> tuple[Future[None], float]:
        last = self._tried.get(item)
        if last and (not last[0].done() or time.monotonic() < last[1] + _PAUSE_SECONDS[item[0]]):
            return last
        return self._pool.submit(_logging_errors, self._gate.execute, item[1]), time.monotonic()

    def run(self) -> None:
        """Work until `stop`, then let the tools that have started finish."""
        listeners = self._gate.core.database.listeners
        listeners.append(self._heard)
        while not self._stopping:
            self._wake.clear()
            _logging_errors(self.round)
            self._wake.wait(_ROUND_SECONDS)
        listeners.remove(self._heard)
        self._pool.shutdown(cancel_futures=True)

    def run_once(self) -> None:
        self.round()
        self._pool.shutdown()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def _heard(self, events: list[dict[str, Any]]) -> None:
        if any(b'"state":"READY"' in event["body"] for event in events):
            self._wake.set()


def _logging_errors(work: Callable[..., object], *arguments: str) -> None:
    try:
        work(*arguments)
    except Exception as error:
        logger.exception("Background work failed and will be tried again: %s", error)
