"""What `audit verify` reports."""

from collections.abc import Iterator, Mapping
from typing import Any

from paraph.domain.value import Value


class Finding(Value):
    code: str
    message: str
    event: int | None = None
    """The event's id, as `audit list --json` gives it."""
    leaf: int | None = None
    subject: str | None = None
    """The run, person, key or text concerned."""


class Report(Value):
    ok: bool
    events: int
    sealed: int
    runs: int
    faults: tuple[Finding, ...]
    notices: tuple[str, ...]


class Broken(Exception):
    """The first fault in the log itself."""

    def __init__(self, code: str, message: str, event: int | None = None, leaf: int | None = None) -> None:
        self.finding = Finding(code=code, message=message, event=event, leaf=leaf)


def differences(row: Mapping[Any, Any], logged: Mapping[str, Any]) -> Iterator[str]:
    for name, value in logged.items():
        if row[name] != value:
            yield f"{name} is {str(row[name])[:80]}, and the log says {str(value)[:80]}"
