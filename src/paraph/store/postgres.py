"""PostgreSQL, with one advisory lock in the place of SQLite's single writer."""

import time
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from sqlalchemy import Connection, Engine, create_engine
from sqlalchemy.exc import DBAPIError

from paraph.domain.errors import Invalid, ParaphError, Unavailable
from paraph.store import postgres_jobs
from paraph.store.database import WAIT_SECONDS, Clock, Database
from paraph.store.postgres_listen import Listeners
from paraph.store.transaction import Transaction

_LOCK = int.from_bytes(b"para")
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# READ COMMITTED, so that what follows the lock sees all that its last holder wrote.
_WRITE = f"""BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {{}};
    SELECT pg_advisory_xact_lock({_LOCK}); SET LOCAL lock_timeout = '{WAIT_SECONDS}s'"""
# A frozen process or a lost machine must not stop everyone. Ending its session undoes its transaction.
# The server's own idle time-out would miss a client that fell silent in the middle of a statement.
_EVICT = f"""SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND classid = 0 AND objid = {_LOCK} AND granted
    AND datname = current_database() AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - make_interval(secs => %s)"""
_DEFAULTS = {"application_name": "paraph", "connect_timeout": 10, "tcp_user_timeout": 1000 * WAIT_SECONDS}


class PostgresDatabase(Database):
    def __init__(self, url: str, clock: Clock, connections: int = 10, stall_seconds: float = 10) -> None:
        try:
            self.parameters: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url) | {"client_encoding": "utf8"}
        except psycopg.Error:
            # libpq's message quotes the URL, password and all.
            raise Invalid(
                "invalid_database_url",
                "The database's URL cannot be parsed.",
                "Write it as postgresql://USER@HOST:PORT/NAME, and percent-encode special characters.",
            ) from None
        self._connections = connections
        self._stall_seconds = stall_seconds
        super().__init__(None, clock)
        self.listeners = self._remote = Listeners(self)

    def _open(self) -> None:
        self.engine = self._engine(self._connections)
        self._write_engine = self._engine(1)

    def _engine(self, size: int) -> Engine:
        return create_engine(
            "postgresql+psycopg://",
            creator=self.connect,
            isolation_level="AUTOCOMMIT",
            use_native_hstore=False,
            pool_size=size,
            max_overflow=0,
            pool_timeout=WAIT_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(**self.parameters, autocommit=True)

    def _begin_read(self, db: Connection) -> None:
        _begin(db, _READ)

    def _end_read(self, db: Connection) -> None:
        # It wrote nothing, and a rollback would make psycopg forget its prepared statements.
        db.commit()

    def _begin_write(self, db: Connection) -> None:
        give_up = time.monotonic() + WAIT_SECONDS + self._stall_seconds
        while not self._locked(db):
            if time.monotonic() > give_up:
                raise self.unavailable("another process has held its write lock for too long")
            db.exec_driver_sql(_EVICT, (self._stall_seconds,))

    def _locked(self, db: Connection) -> bool:
        try:
            _begin(db, _WRITE.format(max(1, round(self._stall_seconds * 250))))
        except DBAPIError as error:
            if not isinstance(error.orig, psycopg.errors.LockNotAvailable):
                raise
            db.rollback()
            return False
        return True

    def _commit(self, tx: Transaction) -> None:
        driver: Any = tx.db.connection.driver_connection
        # After a failed statement that someone caught, COMMIT would roll back and report success.
        if driver.pgconn.transaction_status != TransactionStatus.INTRANS:
            raise self.unavailable("a statement failed, and its transaction was undone")
        if tx.events:
            tx.db.exec_driver_sql(f"{self._remote.announcement}; COMMIT")
        tx.db.commit()

    def _error(self, error: DBAPIError) -> ParaphError:
        cause = str(error.orig).strip().partition("\n")[0].rstrip(".")
        if isinstance(error.orig, psycopg.DataError | psycopg.errors.ProgramLimitExceeded):
            return Invalid(
                "unstorable_value", f"The database cannot hold a value: {cause}.", "Send another value."
            )
        return self.unavailable(cause)

    def unavailable(self, cause: str) -> Unavailable:
        return Unavailable(
            "database_unavailable",
            f"The database cannot be used: {cause}.",
            "Check that PostgreSQL is up and that its URL is right, then try again.",
        )

    def prepare(self) -> None:
        postgres_jobs.install(self)

    def close(self) -> None:
        self._remote.close()
        super().close()


def _begin(db: Connection, statement: str) -> None:
    try:
        db.exec_driver_sql(statement)
    except DBAPIError as error:
        if not error.connection_invalidated:
            raise
        # The server has restarted since this connection was last used. Nothing was done yet.
        db.rollback()
        db.exec_driver_sql(statement)
