"""The statements on the path of every run."""

from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Delete, Dialect, Insert, Select, TextClause, Update
from sqlalchemy.exc import DBAPIError

Values = Mapping[str, Any]
Statement = Select[*tuple[Any, ...]] | Insert | Update | Delete | TextClause
_FLOAT8 = 701
"""PostgreSQL's number for a float column. No other reader asks what type its column has."""


class Prepared:
    """Compiled once and sent straight to the driver, since SQLAlchemy's work for each call outweighs the
    database's. Every call must give values under the same names.
    """

    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self._compiled: dict[str, Compiled] = {}

    def rows(self, db: Connection, **values: Any) -> Sequence[Any]:
        compiled = self.compiled(db, values)
        return compiled.read(compiled.send(db, [values])[0])

    def first(self, db: Connection, **values: Any) -> Any:
        return next(iter(self.rows(db, **values)), None)

    def run(self, db: Connection, *values: Values) -> int:
        """Write once for each of `values`, and give the number of rows changed."""
        return self.compiled(db, values[0]).send(db, values)[1]

    def compiled(self, db: Connection, values: Values) -> "Compiled":
        if (name := db.dialect.name) not in self._compiled:
            self._compiled[name] = Compiled(self._statement, db.dialect, list(values))
        return self._compiled[name]


class Compiled:
    def __init__(self, statement: Statement, dialect: Dialect, names: list[str]) -> None:
        kind: Any = type(dialect)
        positional = kind(dbapi=dialect.dbapi, paramstyle="qmark" if dialect.positional else "format")
        compiled = statement.compile(dialect=positional, column_keys=names)
        self.sql = str(compiled)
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

    def bind(self, values: Values) -> list[Any]:
        values = {**self._constants, **values} if self._constants else values
        return [write(values[name]) if write else values[name] for name, write in self._binds]

    def send(self, db: Connection, many: Sequence[Values]) -> tuple[list[Any], int]:
        driver: Any = db.connection.driver_connection
        # A cursor of psycopg's keeps the converters that it has looked up.
        cursor: Any = db.info.get(self) or db.info.setdefault(self, driver.cursor())
        rows: list[Any] = []
        changed = 0
        try:
            for each in many:
                cursor.execute(self.sql, self.bind(each))
                rows, changed = cursor.fetchall() if self._selects else [], changed + cursor.rowcount
        except db.dialect.loaded_dbapi.Error as error:
            raise as_sqlalchemy_error(db, error) from error
        return rows, changed

    def read(self, rows: Iterable[Sequence[Any]]) -> list[Any]:
        found = []
        for row in map(list, rows):
            for index, read in self._readers:
                row[index] = read(row[index])
            found.append(self._make(row))
        return found


def as_sqlalchemy_error(db: Connection, error: Exception) -> Exception:
    driver = db.connection.driver_connection
    if lost := bool(getattr(driver, "broken", False) or getattr(driver, "closed", False)):
        db.invalidate()
    base = db.dialect.loaded_dbapi.Error
    return DBAPIError.instance(None, None, error, base, connection_invalidated=lost, dialect=db.dialect)
