"""`sql_query`: reading, with limits on rows, size and time."""

from typing import Any

from paraph.packs.sql.engines import open_session
from paraph.packs.sql.session import Database
from paraph.packs.sql.settings import MASKED

_LONGEST_VALUE = 2000
_LONGEST_ANSWER = 200_000


def query(database: Database, sql: str) -> dict[str, Any]:
    rows: list[list[Any]] = []
    size = 0
    with open_session(database, "query") as session:
        columns, found = session.query(sql)
        masked = [database.settings.masks(column) for column in columns]
        for row in found:
            if len(rows) == database.settings.query_rows or size > _LONGEST_ANSWER:
                return {"columns": columns, "rows": rows, "truncated": True}
            rows.append([MASKED if hide else _value(each) for each, hide in zip(row, masked, strict=True)])
            size += len(str(rows[-1]))
    return {"columns": columns, "rows": rows, "truncated": False}


def _value(value: Any) -> Any:
    if isinstance(value, str) and len(value) > _LONGEST_VALUE:
        return f"{value[:_LONGEST_VALUE]}… ({len(value)} characters)"
    # JSON cannot hold a larger integer exactly.
    return str(value) if isinstance(value, int) and abs(value) >= 2**53 else value
