"""Carrying runs forward in the background, in a process that holds their tools."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from paraph.domain.states import State
from paraph.facade import Gate
from paraph.ops.duties import Duties, logging_errors, pause

_ROUND_SECONDS = 0.5


class _Try(NamedTuple):
    done: Future[None]
    number: int
    again_at: float


class Runner:
    """Expires what is overdue, executes what is READY, reconciles what is UNKNOWN and seals the log.

    On SQLite it looks for work in rounds. On PostgreSQL, `run` has procrastinate bring the work.
    """

    def __init__(self, gate: Gate, chores: Sequence[Callable[[], object]] = (), threads: int = 8) -> None:
        """`chores` are called in every round, and must be quick."""
        self._duties = Duties(gate)
        self._database = gate.database
        self._chores = chores
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="paraph-run")
        self._tried: dict[tuple[State, str], _Try] = {}
        self._wake = threading.Event()
        self._stopping = False

    def round(self) -> None:
        self._duties.upkeep()
        self._start_what_is_due()
        self._do_chores()

    def _start_what_is_due(self) -> None:
        self._tried = {item: self._try(*item) for item in self._duties.due()}

    def _try(self, state: State, run: str) -> _Try:
        last = self._tried.get((state, run))
        if last and (not last.done.done() or time.monotonic() < last.again_at):
            return last
        number = last.number + 1 if last else 0
        started = self._pool.submit(logging_errors, self._duties.advance, run, state)
        return _Try(started, number, time.monotonic() + pause(state, number))

    def _do_chores(self) -> None:
        for chore in self._chores:
            logging_errors(chore)

    def run(self) -> None:
        """Work until `stop`, then let the tools that have started finish."""
        if self._database.engine.dialect.name == "postgresql":
            from paraph.ops.jobs import JobWorker

            with JobWorker(self._duties, self._pool, self._threads):
                while not self._stopping:
                    self._do_chores()
                    self._wake.wait(_ROUND_SECONDS)
        else:
            self._run_rounds()
        self._pool.shutdown(cancel_futures=True)
        logging_errors(self._duties.upkeep)

    def _run_rounds(self) -> None:
        self._database.listeners.append(self._heard)
        next_round = 0.0
        while not self._stopping:
            self._wake.clear()
            # A run that becomes READY starts at once. Sealing after each would double the commits.
            if time.monotonic() < next_round:
                logging_errors(self._start_what_is_due)
            else:
                logging_errors(self.round)
                next_round = time.monotonic() + _ROUND_SECONDS
            if not self._stopping:
                self._wake.wait(next_round - time.monotonic())
        self._database.listeners.remove(self._heard)

    def run_once(self) -> None:
        self.round()
        self._pool.shutdown()
        self._duties.upkeep()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def _heard(self, events: list[dict[str, Any]]) -> None:
        if any(b'"state":"READY"' in event["body"] for event in events):
            self._wake.set()
