"""Connections and transactions.

On either database there is one writer at a time. What a write has read stays true until it commits, and
every check of the gate (keys, quorums, holds, targets, budgets, rates) rests on that and on nothing else.
"""

import logging
import secrets
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from paraph.domain.errors import ParaphError, Unavailable
from paraph.store.queues import Queues
from paraph.store.transaction import Transaction

Clock = Callable[[], datetime]
Listener = Callable[[list[dict[str, Any]]], None]
WAIT_SECONDS = 30
MOVED = "this workspace has moved to PostgreSQL"


class Observer:
    """Sees the writes of this process only."""

    def committing(self, tx: Transaction) -> None:
        """May add to the transaction."""

    def committed(self, tx: Transaction, waited: float, held: float) -> None:
        """`waited` and `held` are the seconds before and after it had the write lock."""

    def working_on(self, run: str) -> AbstractContextManager[object]:
        """Surrounds background work on a run."""
        return nullcontext()


class Database:
    """A SQLite file, or a private database in memory where `path` is None."""

    def __init__(self, path: Path | None, clock: Clock) -> None:
        self.clock = clock
        self.listeners: list[Listener] = []
        """Called with the rows of each commit's events: this process's, and on PostgreSQL everyone's."""
        self.observers: list[Observer] = []
        self.queues = Queues()
        # Threads queue here, which is fairer and quicker than SQLite's sleep and retry.
        self._turn = threading.Lock()
        self._writer: Connection | None = None
        self._uri = path.absolute().as_uri() if path else f"file:/{secrets.token_hex()}?vfs=memdb"
        self._open()

    def _open(self) -> None:
        self.engine = self._write_engine = create_engine(
            "sqlite://",
            creator=self._connect,
            poolclass=QueuePool,
            pool_size=8,
            max_overflow=-1,
            hide_parameters=True,
        )

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._uri, uri=True, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON"
        )
        return connection

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A consistent snapshot, which holds up no writer. It is not for writing."""
        with self.translated(), self.engine.connect() as db:
            self._begin_read(db)
            yield Transaction(db, self.clock())
            self._end_read(db)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Commits with its events, or not at all. Writes do not nest."""
        asked = time.monotonic()
        with self.translated(), self._writing() as db:
            self._begin_write(db)
            began = time.monotonic()
            tx = Transaction(db, self.clock())
            yield tx
            for observer in self.observers:
                observer.committing(tx)
            tx.flush()
            self._commit(tx)
            held = time.monotonic() - began
        for observer in self.observers:
            _harmless(observer.committed, tx, began - asked, held)
        self.tell(tx.events)

    def tell(self, events: list[dict[str, Any]]) -> None:
        for listener in tuple(self.listeners) if events else ():
            _harmless(listener, events)

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        """Writes have a connection of their own, so slow readers cannot hold up a lease or an outcome."""
        if not self._turn.acquire(timeout=WAIT_SECONDS):
            raise self.unavailable(f"another write in this process held it for {WAIT_SECONDS} seconds")
        try:
            db = self._writer = self._writer or self._write_engine.connect()
            try:
                yield db
            except BaseException:
                # The pool undoes the transaction, and discards the connection if it cannot.
                self._writer = None
                db.close()
                raise
        finally:
            self._turn.release()

    def _begin_read(self, db: Connection) -> None:
        _begin(db, "BEGIN")

    def _end_read(self, db: Connection) -> None:
        """Leaving it to the pool rolls it back."""

    def _begin_write(self, db: Connection) -> None:
        _begin(db, "BEGIN IMMEDIATE")

    def _commit(self, tx: Transaction) -> None:
        tx.db.commit()

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError as error:
            if str(error.orig) != MOVED:
                raise
            raise Unavailable(
                "database_moved",
                "This workspace has moved to PostgreSQL.",
                "Start this process again. If `paraph db move` was interrupted, repeat it.",
            ) from None
        except DBAPIError as error:
            raise self._error(error) from error
        except sqlite3.Error as error:
            raise self.unavailable(str(error)) from error
        except PoolTimeout as error:
            raise self.unavailable(f"every connection was in use for {WAIT_SECONDS} seconds") from error

    def _error(self, error: DBAPIError) -> ParaphError:
        return self.unavailable(str(error.orig))

    def unavailable(self, cause: str) -> Unavailable:
        return Unavailable(
            "database_unavailable",
            f"The database cannot be used: {cause}.",
            "Check its file, its permissions and the free disk space, then try again.",
        )

    def prepare(self) -> None:
        """Add what this kind of database needs beside the gate's tables."""

    def close(self) -> None:
        if self._turn.acquire(blocking=False):
            writer, self._writer = self._writer, None
            self._turn.release()
            if writer:
                writer.close()
        self.engine.dispose()
        self._write_engine.dispose()


def _begin(db: Connection, statement: str) -> None:
    """Straight to the driver: through SQLAlchemy it would cost more than the statement does."""
    db.begin()
    driver: Any = db.connection.driver_connection
    driver.execute(statement)


def _harmless(call: Callable[..., None], *arguments: object) -> None:
    """What has committed must not look as though it had failed."""
    try:
        call(*arguments)
    except Exception as error:
        logging.getLogger("paraph").exception("A listener failed after a commit: %r", error)
