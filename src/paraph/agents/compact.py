"""The card of a tool that has none of its own. Every argument is on it."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from paraph.domain.brief import Row, RowName
from paraph.domain.facts import Facts

_SOUNDS_LIKE: dict[RowName, re.Pattern[str]] = {
    "target": re.compile(r"path|repo|ur[li]|file|dir|source|^target$|^to$", re.IGNORECASE),
    "why": re.compile(r"message|reason|comment", re.IGNORECASE),
}
_LAST: RowName = "impact"


def compact_card(name: str, schema: Mapping[str, Any], intent: Mapping[str, Any]) -> Facts:
    rows: dict[str, Any] = {"what": name}
    for row, fields in placed(stated(schema, intent)).items():
        rows[row] = quoted({field: intent[field] for field in fields})
    return Facts(**rows)


def stated(schema: Mapping[str, Any], intent: Mapping[str, Any]) -> list[str]:
    """The arguments in the schema's order, less those left at a default of null, which say nothing."""
    known = schema.get("properties", {})
    nulls = {
        name for name, each in known.items() if isinstance(each, dict) and each.get("default", 0) is None
    }
    return [
        name for name in known | intent if name in intent and not (intent[name] is None and name in nulls)
    ]


def placed(fields: Iterable[str]) -> dict[RowName, list[str]]:
    """A row each for up to three arguments, and one for the rest."""
    left = list(fields)
    rows: dict[RowName, list[str]] = {}
    for row in ("target", "why", "artifact"):
        pattern = _SOUNDS_LIKE.get(row)
        if (field := next((each for each in left if not pattern or pattern.search(each)), None)) is not None:
            rows[row] = [field]
            left.remove(field)
    return rows | ({_LAST: left} if left else {})


def quoted(arguments: Mapping[str, Any]) -> Row:
    """One row for these arguments."""
    [(name, value), *others] = arguments.items()
    if others or not (title := label(name)):
        return Row.claimed(listed(arguments), "Also")
    return Row.claimed(alone(value), title)


def label(name: str) -> str:
    """A row's label for an argument, unless its name could pass for something else."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", name).strip().capitalize()
    return words if re.fullmatch(r"[A-Za-z0-9 ]{1,24}", words) else ""


def listed(arguments: Mapping[str, Any]) -> str:
    return " ".join(
        f"{name if name.isidentifier() else as_json(name)}={as_json(value)}"
        for name, value in arguments.items()
    )


def alone(value: Any) -> str:
    """A value that has a row to itself needs no quotes, unless they show where it begins and ends."""
    return value if isinstance(value, str) and value and value == value.strip() else as_json(value)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(", ", ": "))
