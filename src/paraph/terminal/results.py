"""A run's result for a person: one field on a line, and times in this machine's zone."""

import json
from collections.abc import Iterator
from typing import Any

from paraph.domain import wording
from paraph.domain.authority import PLAN
from paraph.domain.card import excerpt
from paraph.domain.messages import _
from paraph.domain.run import Run
from paraph.domain.states import State

_FIELDS = 12
_COLUMNS = 600


def lines(run: Run) -> Iterator[str]:
    result = run.result
    if result is None:
        return
    if not (fields := _fields(run)):
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        yield _.join(" ", [_("Result:"), excerpt(text, _COLUMNS)])
        return
    yield _("Result:")
    for label, value in fields[:_FIELDS]:
        yield _("  %(label)s: %(value)s", label=label, value=value)
    if more := len(fields[_FIELDS:]):
        yield _.join("", ["  ", _.ngettext("and %(num)s more line", "and %(num)s more lines", more)])


def _fields(run: Run) -> list[tuple[str, str]]:
    result = run.result
    if not isinstance(result, dict):
        return []
    if run.action == PLAN:
        return [
            (f"{number}. {wording.field_name(step['action'])}", wording.state(State(step["state"])))
            for number, step in enumerate(result["steps"], 1)
        ]
    groups = {name: each for name, each in result.items() if isinstance(each, dict)}
    return _plain({name: each for name, each in result.items() if name not in groups}) + [
        (f"{excerpt(wording.field_name(name), 24)} · {label}", value)
        for name, group in groups.items()
        for label, value in _plain(group)
    ]


def _plain(fields: dict[str, Any]) -> list[tuple[str, str]]:
    return wording.plain_fields(fields, None, len(fields), nested=True, columns=_COLUMNS)
