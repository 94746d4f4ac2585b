"""The statements on the path of every run."""

from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Delete, Dialect, Insert, Select, Update
from sqlalchemy.exc import DBAPIError

Values = Mapping[str, Any]
Statement = Select[*tuple[Any, ...]] | Insert | Update | Delete
_FLOAT8 = 701
"""PostgreSQL's number for a float column. No other reader asks what type its column has."""


class Prepared:
    """Compiled once and sent straight to the driver, since SQLAlchemy's work for each call outweighs the
    database's. Every call must give values under the same names.
    """

    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self._compiled: dict[str, _Compiled] = {}

    def rows(self, db: Connection, **values: Any) -> Sequence[Any]:
        compiled = self._for(db, values)
        return [compiled.row(each) for each in compiled.send(db, [values])[0]]

    def first(self, db: Connection, **values: Any) -> Any:
        return next(iter(self.rows(db, **values)), None)

    def run(self, db: Connection, *values: Values) -> int:
        """Write once for each of `values`, and give the number of rows changed."""
        return self._for(db, values[0]).send(db, values)[1]

    def _for(self, db: Connection, values: Values) -> "_Compiled":
        if (name := db.dialect.name) not in self._compiled:
            self._compiled[name] = _Compiled(self._statement, db.dialect, list(values))
        return self._compiled[name]


class _Compiled:
    def __init__(self, statement: Statement, dialect: Dialect, names: list[str]) -> None:
        kind: Any = type(dialect)
        positional = kind(dbapi=dialect.dbapi, paramstyle="qmark" if dialect.positional else "format")
        compiled = statement.compile(dialect=positional, column_keys=names)
        self._sql = str(compiled)
        binds = [(name, compiled.binds[name]) for name in compiled.positiontup or ()]
        self._constants = {name: bind.value for name, bind in binds if not bind.required}
        self._binds = [
            (name, bind.type.dialect_impl(dialect).bind_processor(dialect)) for name, bind in binds
        ]
        columns = statement.selected_columns.items() if isinstance(statement, Select) else []
        readers = [each.type.dialect_impl(dialect).result_processor(dialect, _FLOAT8) for _, each in columns]
        self._readers = [(index, read) for index, read in enumerate(readers) if read]
        self._selects = bool(columns)
        self._make: Callable[[list[Any]], Any] = namedtuple("Row", [name for name, _ in columns])._make  # type: ignore[attr-defined]

    def send(self, db: Connection, many: Sequence[Values]) -> tuple[list[Any], int]:
        driver: Any = db.connection.driver_connection
        # A cursor of psycopg's keeps the converters that it has looked up.
        cursor: Any = db.info.get(self) or db.info.setdefault(self, driver.cursor())
        rows: list[Any] = []
        changed, failure = 0, db.dialect.loaded_dbapi.Error
        try:
            for each in many:
                values = {**self._constants, **each}
                bound = [write(values[name]) if write else values[name] for name, write in self._binds]
                cursor.execute(self._sql, bound)
                rows, changed = cursor.fetchall() if self._selects else [], changed + cursor.rowcount
        except failure as error:
            if getattr(driver, "broken", False):
                db.invalidate()
            raise DBAPIError.instance(self._sql, None, error, failure, dialect=db.dialect) from error
        return rows, changed

    def row(self, stored: Sequence[Any]) -> Any:
        values = list(stored)
        for index, read in self._readers:
            values[index] = read(values[index])
        return self._make(values)
