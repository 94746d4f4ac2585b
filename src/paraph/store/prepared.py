"""The statements on the path of every run."""

import sqlite3
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Delete, Dialect, Insert, Select, Update
from sqlalchemy.exc import DBAPIError

Values = Mapping[str, Any]
Statement = Select[*tuple[Any, ...]] | Insert | Update | Delete


class Prepared:
    """On SQLite, where SQLAlchemy's work for each call outweighs the database's, it is compiled once and
    sent straight to the driver. Every call must give values under the same names.
    """

    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self._compiled: _Compiled | None = None

    def rows(self, db: Connection, **values: Any) -> Sequence[Any]:
        if db.dialect.name != "sqlite":
            return db.execute(self._statement, values).all()
        compiled = self._for(db, values)
        return [compiled.row(each) for each in compiled.send(db, [values])[0]]

    def first(self, db: Connection, **values: Any) -> Any:
        return next(iter(self.rows(db, **values)), None)

    def run(self, db: Connection, *values: Values) -> int:
        """Write once for each of `values`, and give the number of rows changed."""
        if db.dialect.name != "sqlite":
            return db.execute(self._statement, values).rowcount
        return self._for(db, values[0]).send(db, values)[1]

    def _for(self, db: Connection, values: Values) -> "_Compiled":
        self._compiled = self._compiled or _Compiled(self._statement, db.dialect, list(values))
        return self._compiled


class _Compiled:
    def __init__(self, statement: Statement, dialect: Dialect, names: list[str]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=names)
        self._sql = str(compiled)
        binds = [(name, compiled.binds[name]) for name in compiled.positiontup or ()]
        self._constants = {name: bind.value for name, bind in binds if not bind.required}
        self._binds = [
            (name, bind.type.dialect_impl(dialect).bind_processor(dialect)) for name, bind in binds
        ]
        columns = statement.selected_columns.items() if isinstance(statement, Select) else []
        readers = [column.type.dialect_impl(dialect).result_processor(dialect, None) for _, column in columns]
        self._readers = [(index, read) for index, read in enumerate(readers) if read]
        self._make: Callable[[list[Any]], Any] = namedtuple("Row", [name for name, _ in columns])._make  # type: ignore[attr-defined]

    def send(self, db: Connection, many: Sequence[Values]) -> tuple[list[Any], int]:
        rows, changed, driver = [], 0, db.connection.driver_connection
        assert isinstance(driver, sqlite3.Connection)
        try:
            for each in many:
                values = {**self._constants, **each}
                bound = [write(values[name]) if write else values[name] for name, write in self._binds]
                cursor = driver.execute(self._sql, bound)
                rows, changed = cursor.fetchall(), changed + cursor.rowcount
        except sqlite3.Error as error:
            raise DBAPIError.instance(self._sql, None, error, sqlite3.Error) from error
        return rows, changed

    def row(self, stored: Sequence[Any]) -> Any:
        values = list(stored)
        for index, read in self._readers:
            values[index] = read(values[index])
        return self._make(values)
