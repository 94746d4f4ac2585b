"""A transaction on PostgreSQL. Statements queue until an answer is needed, and travel in one pipeline."""

import os
import socket
import time
import zlib
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from paraph.store.database import Clock
from paraph.store.pool import WAIT_SECONDS
from paraph.store.prepared import Prepared, Values, as_sqlalchemy_error
from paraph.store.transaction import Locks, Rows, Transaction

AUTHORITY = int.from_bytes(b"para")
"""The lock on people, keys and policy. Every write holds it, and one that names no locks holds it alone."""
_PROPOSER, _TARGET, _ALL_TOOLS, _NAMED_TOOL, _DUTY = range(AUTHORITY + 1, AUTHORITY + 6)


@dataclass
class Queued:
    sql: str
    values: Sequence[Any] = ()
    rows: list[Any] | None = None


def begin_write(locks: Locks | None, wait_seconds: float) -> list[Queued]:
    """READ COMMITTED, so that what follows a lock sees all that its last holder wrote."""
    take = "pg_advisory_xact_lock"
    parts: list[tuple[str, Any]] = [
        ("set_config('lock_timeout', %s, true)", str(max(1, round(wait_seconds * 1000))))
    ]
    parts.append((f"{take}{'_shared' if locks else ''}({AUTHORITY}::bigint)", None))
    if locks:
        if locks.proposer and locks.proposer.isprintable():
            parts.append((f"{take}({_PROPOSER}, hashtext(%s))", locks.proposer))
        if locks.run and locks.run.isprintable():
            parts.append(
                (f"{take}({_PROPOSER}, hashtext((SELECT proposer FROM runs WHERE id = %s)))", locks.run)
            )
        if locks.target is not None:
            parts.append((f"{take}({_TARGET}, %s::int)", _number(locks.target)))
        parts += _tools(take, locks.tools)
        if locks.duty:
            parts.append((f"{take}({_DUTY}, %s::int)", _number(locks.duty)))
    parts.append((f"set_config('lock_timeout', '{WAIT_SECONDS}s', true)", None))
    return [Queued("BEGIN ISOLATION LEVEL READ COMMITTED"), _select(parts)]


def _tools(take: str, names: Collection[str] | None) -> list[tuple[str, Any]]:
    if names is None:
        return [(f"{take}({_ALL_TOOLS}, 0)", None)]
    named = [(f"{take}({_NAMED_TOOL}, %s::int)", number) for number in sorted(map(_number, names))]
    return [(f"{take}_shared({_ALL_TOOLS}, 0)", None), *named] if names else []


def _number(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace")) >> 1


def _select(parts: list[tuple[str, Any]]) -> Queued:
    """PostgreSQL evaluates the parts from left to right, which keeps the order of the locks."""
    return Queued(
        f"SELECT {', '.join(sql for sql, _ in parts)}", [value for _, value in parts if value is not None]
    )


class PostgresTransaction(Transaction):
    def __init__(
        self,
        db: Connection,
        clock: Clock,
        opening: list[Queued],
        locks: Locks | None = None,
        when_blocked: Callable[[Connection], None] | None = None,
    ) -> None:
        """`when_blocked` is called each time that waiting for the locks times out, before another try."""
        super().__init__(db, clock())
        self._clock, self._locks, self._when_blocked = clock, locks, when_blocked
        self._queue, self._opened = opening, False
        self._in_block = bool(opening)

    @property
    def db(self) -> Connection:
        self._send_queue()
        return self._db

    @property
    def now(self) -> datetime:
        if not self._opened:
            self._send_queue()
        return self._now

    @property
    def alone(self) -> bool:
        return self._locks is None

    def try_lock_tools(self, names: Collection[str] | None) -> bool:
        held = self._locks.tools if self._locks else None
        if held is None or (names is not None and set(names) <= set(held)):
            return True
        self._queue.append(tried := _select(_tools("pg_try_advisory_xact_lock", names)))
        return all(self._rows(tried)[0])

    def abandon(self) -> None:
        driver: Any = self._db.connection.driver_connection
        driver.cancel_safe()
        with socket.socket(fileno=os.dup(driver.fileno())) as line:
            line.shutdown(socket.SHUT_RDWR)
        with driver.lock:  # The other thread has left the driver.
            self._db.invalidate()

    def query(self, statement: Prepared, **values: Any) -> Rows:
        compiled = statement.compiled(self._db, values)
        self._queue.append(queued := Queued(compiled.sql, compiled.bind(values)))
        return lambda: compiled.read(self._rows(queued))

    def send(self, statement: Prepared, *values: Values) -> None:
        if not self._opened:
            self._send_queue()
        compiled = statement.compiled(self._db, values[0])
        self._queue += [Queued(compiled.sql, compiled.bind(each)) for each in values]
        if self._db.in_nested_transaction():  # Or it would outlive its savepoint's rollback.
            self._send_queue()

    def commit(self, *last: Queued) -> bool:
        """False if a statement failed and someone caught the error. COMMIT would then report success."""
        if self._opened and self._in_block:
            driver: Any = self._db.connection.driver_connection
            if driver.pgconn.transaction_status != TransactionStatus.INTRANS:
                return False
            self._queue += [*last, Queued("COMMIT")]
            self._send_queue()
        self._db.commit()
        return True

    def _rows(self, queued: Queued) -> list[Any]:
        if queued.rows is None:
            self._send_queue()
        return queued.rows or []

    def _send_queue(self) -> None:
        batch, self._queue = self._queue, []
        if self._opened:
            _pipeline(self._db, batch)
            return
        # The first batch writes nothing, so it can be sent again.
        reconnected = False
        while True:
            try:
                _pipeline(self._db, batch)
                break
            except DBAPIError as error:
                if error.connection_invalidated and not reconnected:
                    reconnected = True  # The server has restarted since this connection was last used.
                    self._db.rollback()
                elif self._when_blocked and isinstance(error.orig, psycopg.errors.LockNotAvailable):
                    _pipeline(self._db, [Queued("ROLLBACK")])
                    self._when_blocked(self._db)
                else:
                    raise
        self._opened, self._now, self.began = True, self._clock(), time.monotonic()


def _pipeline(db: Connection, batch: list[Queued]) -> None:
    if not batch:
        return
    driver: Any = db.connection.driver_connection
    # A cursor keeps the converters that it has looked up, so each statement has its own.
    idle = db.info.setdefault("cursors", {})
    cursors = [idle.pop(each.sql, None) or driver.cursor(binary=True) for each in batch]
    try:
        with driver.pipeline() if batch[1:] else nullcontext():
            for each, cursor in zip(batch, cursors, strict=True):
                cursor.execute(each.sql, each.values)
        for each, cursor in zip(batch, cursors, strict=True):
            each.rows = cursor.fetchall() if cursor.pgresult.ntuples else []
            idle[each.sql] = cursor
    except psycopg.Error as error:
        raise as_sqlalchemy_error(db, error) from error
