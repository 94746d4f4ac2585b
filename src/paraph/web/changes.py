"""Waiting for a change without holding a thread.

One task looks at the database for all who wait: at once when it hears of a commit, and a few times a second
for what it cannot hear, which is other processes' commits and a tool's progress.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from sqlalchemy import func, select

from paraph.domain.errors import Unavailable
from paraph.domain.states import State
from paraph.gate.base import logger
from paraph.store.database import Database
from paraph.store.tables import events, runs

_POLL_SECONDS = 0.25
_REST_SECONDS = 0.01
_BATCH = 500
# Ids may commit out of order, so the highest would not tell of each new event.
_LOG = select(func.sum(select(events.c.id).order_by(events.c.id.desc()).limit(1000).subquery().c.id))
_RUNS = select(runs.c.id, runs.c.state, runs.c.updated_at, runs.c.progress)
_PROGRESS = _RUNS.where(runs.c.state == State.EXECUTING.value).order_by(runs.c.seq)


class Watch:
    def __init__(self, changes: "Changes") -> None:
        self._changes = changes
        self.rung = asyncio.Event()

    async def changed(self, timeout: float) -> bool:
        """Whether anything may have changed since the last call. False at `timeout`, or once closed."""
        if not self._changes.closed:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self.rung.wait()
        rung = self.rung.is_set()
        self.rung.clear()
        return rung and not self._changes.closed


class Changes:
    """Use it on the server's event loop only."""

    def __init__(self, database: Database) -> None:
        self.closed = False
        self._database = database
        self._watches: dict[str | None, set[Watch]] = {}
        self._seen: dict[str | None, object] = {}
        self._heard = asyncio.Event()

    @contextmanager
    def watch(self, run: str | None = None) -> Iterator[Watch]:
        """Follow one run, or everything. Open it first and read afterwards, and no change is missed."""
        watch = Watch(self)
        self._watches.setdefault(run, set()).add(watch)
        try:
            yield watch
        finally:
            self._watches[run].remove(watch)
            if not self._watches[run]:
                del self._watches[run]

    def close(self) -> None:
        """Let go of all who wait, so that the server can stop."""
        self.closed = True
        for subject in self._watches:
            self._ring(subject)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def hear(_: object) -> None:
            with suppress(RuntimeError):  # The loop closed while a commit was on its way here.
                loop.call_soon_threadsafe(self._heard.set)

        self._database.listeners.append(hear)
        task = asyncio.create_task(self._keep_looking())
        try:
            yield
        finally:
            self._database.listeners.remove(hear)
            self.close()
            self._heard.set()
            await task

    async def _keep_looking(self) -> None:
        while not self.closed:
            self._heard.clear()
            try:
                found = await asyncio.to_thread(self._look, list(self._watches)) if self._watches else {}
            except Unavailable as error:
                logger.debug("Changes could not be read: %s", error)
            else:
                for subject in (each for each in found if found[each] != self._seen.get(each)):
                    self._ring(subject)
                self._seen = found
            await asyncio.sleep(_REST_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._heard.wait()

    def _look(self, subjects: list[str | None]) -> dict[str | None, object]:
        ids = [each for each in subjects if each and each.isprintable()]
        found: dict[str | None, object] = {}
        with self._database.read() as tx:
            if None in subjects:
                found[None] = tx.db.execute(_LOG).one(), tx.db.execute(_PROGRESS).all()
            for start in range(0, len(ids), _BATCH):
                rows = tx.db.execute(_RUNS.where(runs.c.id.in_(ids[start : start + _BATCH])))
                found.update((row.id, row) for row in rows)
        return found

    def _ring(self, subject: str | None) -> None:
        for watch in self._watches.get(subject, ()):
            watch.rung.set()
