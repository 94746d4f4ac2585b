"""Connections and transactions."""

import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DatabaseError, IntegrityError

from paraph.domain.errors import Unavailable
from paraph.store.transaction import Transaction

Clock = Callable[[], datetime]
Listener = Callable[[list[dict[str, Any]]], None]


class Database:
    """A SQLite file, or a private database in memory where `path` is None."""

    def __init__(self, path: Path | None, clock: Clock) -> None:
        self.clock = clock
        self.listeners: list[Listener] = []
        """Called after each commit in this process with the rows of its events."""
        self._uri = path.absolute().as_uri() if path else f"file:/{secrets.token_hex()}?vfs=memdb"
        # Threads queue here, which is fairer and quicker than SQLite's sleep and retry.
        self._writer = threading.Lock()
        self.engine = create_engine(
            "sqlite://", creator=self._connect, poolclass=QueuePool, pool_size=8, max_overflow=-1
        )

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False
        )
        connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON"
        )
        return connection

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A consistent snapshot, which holds up no writer. Nothing done in it is kept."""
        with self._begin("BEGIN") as db:
            yield Transaction(db, self.clock())

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Commits with its events, or not at all. Writes do not nest."""
        if not self._writer.acquire(timeout=30):
            raise _unavailable("another write in this process held it for 30 seconds")
        try:
            with self._begin("BEGIN IMMEDIATE") as db:
                tx = Transaction(db, self.clock())
                yield tx
                tx.flush()
                db.commit()
        finally:
            self._writer.release()
        for listener in self.listeners if tx.events else ():
            listener(tx.events)

    @contextmanager
    def _begin(self, statement: str) -> Iterator[Connection]:
        try:
            with self.engine.connect() as db:
                db.exec_driver_sql(statement)
                yield db
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise _unavailable(str(error.orig)) from error

    def close(self) -> None:
        self.engine.dispose()


def _unavailable(cause: str) -> Unavailable:
    return Unavailable(
        "database_unavailable",
        f"The database cannot be used: {cause}.",
        "Check its file, its permissions and the free disk space, then try again.",
    )
