"""Hearing other processes' commits through LISTEN and NOTIFY."""

import secrets
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

import psycopg
from sqlalchemy import bindparam, func, select

from paraph.domain.errors import Unavailable
from paraph.store.database import Listener
from paraph.store.tables import events

if TYPE_CHECKING:
    from paraph.store.postgres import PostgresDatabase

_CHANNEL = "paraph_events"
_LAST = select(func.coalesce(func.max(events.c.id), 0))
_BETWEEN = (
    select(*(events.c[name] for name in ("type", "actor", "run", "subject", "at", "body")))
    .where(events.c.id > bindparam("after"), events.c.id <= bindparam("last"))
    .order_by(events.c.id)
)


class Listeners(list[Listener]):
    """`Database.listeners`. Listening takes a connection and a thread, so it starts with the first of them.

    Writes take turns, so event ids commit in order and one number says what has been heard. After a lost
    connection, what was missed is caught up on, and this process's own events may be heard again.
    """

    def __init__(self, database: "PostgresDatabase") -> None:
        super().__init__()
        self._database = database
        self._origin = secrets.token_hex(8)
        self.announcement = f"SELECT pg_notify('{_CHANNEL}', '{self._origin} ' || currval('events_id_seq'))"
        self._heard: int | None = None
        self._starting = threading.Lock()
        self._closed = threading.Event()

    def append(self, listener: Listener) -> None:
        with self._starting:
            if self._heard is None:
                self._heard = self._last()
                threading.Thread(target=self._listen, name="paraph-listen", daemon=True).start()
        super().append(listener)

    def close(self) -> None:
        self._closed.set()

    def _last(self) -> int:
        with self._database.read() as tx:
            last: int = tx.db.execute(_LAST).scalar_one()
            return last

    def _listen(self) -> None:
        while not self._closed.is_set():
            with suppress(psycopg.Error, Unavailable), self._database.connect() as connection:
                connection.execute(f"LISTEN {_CHANNEL}")
                self._deliver(self._last())
                while not self._closed.is_set():
                    self._receive(list(connection.notifies(timeout=0.5, stop_after=1)))
            self._closed.wait(0.5)

    def _receive(self, notices: list[psycopg.Notify]) -> None:
        foreign = 0
        for notice in notices:
            origin, last = notice.payload.split()
            if origin == self._origin:
                self._deliver(foreign)
                self._heard = max(self._heard or 0, int(last))
            else:
                foreign = int(last)
        self._deliver(foreign)

    def _deliver(self, last: int) -> None:
        if last > (self._heard or 0) and not self._closed.is_set():
            with self._database.read() as tx:
                rows = tx.db.execute(_BETWEEN, {"after": self._heard, "last": last}).all()
            self._heard = last
            self._database.tell([row._asdict() for row in rows])
