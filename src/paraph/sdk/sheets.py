"""CSV as spreadsheets save it, and as they can safely open it."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, TypeVar

from paraph.domain.errors import Conflict, Invalid
from paraph.domain.text import visible

__all__ = ["Imported", "listed", "read_changes", "write"]

T = TypeVar("T")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30
_MOST_PROBLEMS = 20
_ALIASES = {"time_zone": "timezone", "zone": "timezone", "e_mail": "email", "role": "roles"}
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True)
class Imported:
    added: list[str]
    changed: list[str]
    unchanged: list[str]
    ignored_columns: tuple[str, ...] = ()
    dry_run: bool = False

    def lines(self) -> Iterator[str]:
        counts = f"{len(self.added)} added, {len(self.changed)} changed, {len(self.unchanged)} unchanged."
        yield f"Dry run, nothing was saved: {counts}" if self.dry_run else counts
        named = {"Added": self.added, "Changed": self.changed, "Columns ignored": self.ignored_columns}
        for heading, names in named.items():
            if names:
                yield f"{heading}: {', '.join(names[:30])}{', …' * (len(names) > 30)}"


def _refusal(problems: Sequence[tuple[int, str]]) -> Invalid:
    listed = " ".join(f"Row {row}: {cause}." for row, cause in problems[:_MOST_PROBLEMS])
    return Invalid(
        "invalid_import",
        listed + (" There is more." if len(problems) > _MOST_PROBLEMS else ""),
        "Nothing was imported. Correct the file and try again.",
        problems=[{"row": row, "message": cause} for row, cause in problems[:_MOST_PROBLEMS]],
    )


def read_changes(
    data: bytes,
    encoding: str,
    columns: Collection[str],
    required: Collection[str],
    compare: Callable[[dict[str, str]], tuple[str, Literal["added", "changed", "unchanged"], T]],
    dry_run: bool,
) -> tuple[Imported, list[T]]:
    """A summary of the file, and the values to save: none in a dry run. One bad row refuses all of it.

    `compare` turns a row into its id, its effect and its value, or raises `Invalid` or `Conflict`.
    """
    rows, ignored = _read(_decoded(data, encoding), columns, required)
    done, changes, problems, seen = Imported([], [], [], ignored, dry_run), [], [], dict[str, int]()
    for number, cells in rows.items():
        try:
            id, effect, value = compare(cells)
        except (Invalid, Conflict) as error:
            problems.append((number, error.message[0].lower() + error.message[1:].removesuffix(".")))
            continue
        if (first := seen.setdefault(id.casefold(), number)) != number:
            problems.append((number, f"the id {id} is also in row {first}"))
        getattr(done, effect).append(id)
        if effect != "unchanged" and not dry_run:
            changes.append(value)
    if problems:
        raise _refusal(problems)
    return done, changes


def listed(cell: Any) -> Any:
    """The items of a cell that holds a list. A value that is not text is left alone."""
    if not isinstance(cell, str):
        return cell
    return tuple(filter(None, map(str.strip, re.split(r"[,;|\r\n、，；،؛]", cell))))


def _read(
    text: str, known: Collection[str], required: Collection[str]
) -> tuple[dict[int, dict[str, str]], tuple[str, ...]]:
    """The rows under the header by the number that a spreadsheet shows, and the unknown columns."""
    delimiter, head, header = _header(text, known)
    columns = [_column(cell) for cell in header]
    if missing := [name for name in required if name not in columns]:
        raise _refusal([(head, f"the header has no column {', '.join(missing)}")])
    if twice := [name for name in known if columns.count(name) > 1]:
        raise _refusal([(head, f"the header has the column {twice[0]} twice")])
    rows, problems = {}, []
    for number, cells in islice(_rows(text, delimiter), head, None):
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            problems.append((number, f"it has more cells than the header; quote any {delimiter!r} in a cell"))
        elif any("\0" in cell for cell in cells):
            problems.append((number, "it has a NUL character"))
        # Spreadsheets may leave out the empty cells at the end of a row.
        padded = dict.fromkeys(columns, "") | dict(zip(columns, cells, strict=False))
        rows[number] = {name: _unguarded(cell) for name, cell in padded.items() if name in known}
    if problems:
        raise _refusal(problems)
    ignored = (visible(cell[:64]) for cell, name in zip(header, columns, strict=True) if name not in known)
    return rows, tuple(filter(None, ignored))


def _decoded(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        cause = f"There is no encoding {encoding[:40]!r}."
    except (UnicodeError, ValueError) as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        cause = f"Row {line} is not {encoding} text."
    hint = "Save it as CSV UTF-8, or name its encoding: --encoding big5, cp1252, cp1256 or utf-16."
    raise Invalid("wrong_encoding", cause, hint)


def _rows(text: str, delimiter: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    number = 0
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    try:
        for number, cells in enumerate(reader, 1):
            yield number, [cell.strip() for cell in cells]
    except csv.Error as error:
        if strict:
            raise _refusal(
                [(number + 1, f"a quotation mark is not closed or is out of place ({error})")]
            ) from None


def _column(cell: str) -> str:
    name = re.sub(r"[\s_-]+", "_", cell.casefold())
    return _ALIASES.get(name, name)


def _header(text: str, known: Collection[str]) -> tuple[str, int, list[str]]:
    """The first row, near the top, that names the most columns, and the delimiter under which it does."""
    candidates = [
        (len(names), -number, delimiter, cells)
        for delimiter in _DELIMITERS
        for number, cells in islice(_rows(text, delimiter, strict=False), _HEADER_WITHIN)
        if (names := set(map(_column, cells)) & set(known))
    ]
    if not candidates:
        raise _refusal([(1, f"there is no header row, with columns such as {', '.join(islice(known, 5))}")])
    _, number, delimiter, cells = max(candidates, key=lambda each: each[:2])
    return delimiter, -number, cells


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """With a byte order mark, without which Excel misreads UTF-8."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(columns)
    writer.writerows([_cell(row[name]) for name in columns] for row in rows)
    return out.getvalue().encode("utf-8-sig")


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = ", ".join(value) if isinstance(value, tuple | list) else "" if value is None else str(value)
    return "'" + text if _FORMULA.match(text) else text
