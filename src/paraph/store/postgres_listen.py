"""Waking up at other processes' commits, through LISTEN and NOTIFY.

A notice says only that something changed. Those who listen also look by themselves a few times a second,
so one that is lost delays them and no more.
"""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psycopg

from paraph.store.database import Listener

_CHANNEL = "paraph_commits"


def is_pooled(connection: psycopg.Connection[Any]) -> bool:
    """PgBouncer may give each transaction another session, and it reports a made-up process id."""
    found = connection.execute("SELECT pg_backend_pid()").fetchone()
    return found != (connection.info.backend_pid,)


class Listeners(list[Listener]):
    """`Database.listeners`. Listening takes a connection and a thread, so it starts with the first one."""

    def __init__(self, connect: Callable[[], psycopg.Connection[Any]], tell: Listener) -> None:
        super().__init__()
        self._connect, self._tell = connect, tell
        self._origin = secrets.token_hex(8)
        self.announcement = f"NOTIFY {_CHANNEL}, '{self._origin}'"
        self._started = threading.Lock()
        self._closed = threading.Event()

    def append(self, listener: Listener) -> None:
        super().append(listener)
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._listen, name="paraph-listen", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _listen(self) -> None:
        while not self._closed.is_set():
            with suppress(psycopg.Error), self._connect() as connection:
                if is_pooled(connection):
                    return
                connection.execute(f"LISTEN {_CHANNEL}")
                self._tell([])
                while not self._closed.is_set():
                    notices = list(connection.notifies(timeout=0.5, stop_after=1))
                    if any(each.payload != self._origin for each in notices):
                        self._tell([])
            self._closed.wait(0.5)
