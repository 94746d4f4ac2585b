"""Reading what a plan does from the output of `show -json`. Nothing that leaves here holds a secret."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from paraph import Exhibit, Invalid
from paraph.packs.terraform.contracts import PlanFacts
from paraph.packs.terraform.masking import HIDDEN, Secrets, as_json, keys_of, part_of

# In the order of the card.
KINDS = ("destroy", "replace", "forget", "update", "create", "import", "move", "read", "output")
_KIND_OF_ACTIONS = {
    ("delete",): "destroy",
    ("create", "delete"): "replace",
    ("forget",): "forget",
    ("create", "forget"): "forget",
    ("update",): "update",
    ("create",): "create",
    ("read",): "read",
}
_UNKNOWN = "(known after apply)"
_INDEX = re.compile(r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]')
_IDENTIFIER = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class Change:
    kind: str
    address: str
    lines: Sequence[str]
    """Its attributes before and after, as lines of a diff."""
    attributes: Sequence[str] = ()
    type: str = ""
    actions: Sequence[str] = ()
    reason: str = ""
    forced_by: Sequence[str] = ()
    moved_from: str | None = None
    imported: bool = False
    deposed: bool = False
    provisioned: bool = False

    @property
    def destroys(self) -> bool:
        return self.kind in ("destroy", "replace")


@dataclass(frozen=True)
class Plan:
    changes: list[Change]
    drift: list[Change]
    """What was changed outside this stack since its last apply."""

    def facts(self) -> PlanFacts:
        kinds = Counter(each.kind for each in self.changes)
        resources = [each for each in self.changes if each.kind not in ("read", "output")]
        return PlanFacts(
            created=sum("create" in each.actions and not each.destroys for each in resources),
            updated=kinds["update"],
            replaced=kinds["replace"],
            destroyed=kinds["destroy"],
            types=sorted({each.type for each in resources}),
            destroyed_types=sorted({each.type for each in resources if each.destroys}),
            imported=sum(each.imported for each in resources),
            moved=sum(each.moved_from is not None for each in resources),
            forgotten=kinds["forget"],
            empty=not self.changes,
        )


def as_diff(changes: Iterable[Change]) -> str:
    return "".join(
        f"{line}\n"
        for each in changes
        for line in (
            f"@@ {each.kind} {each.address}{f', from {each.moved_from}' if each.moved_from else ''} @@",
            *each.lines,
        )
    )


def read_plan(plan: dict[str, Any], secrets: Secrets) -> Plan:
    if not (version := str(plan.get("format_version"))).startswith("1."):
        raise _cannot_show(f"the format {version}")
    for part in ("action_invocations", "deferred_changes"):
        if plan.get(part):
            raise _cannot_show(part.replace("_", " "))
    provisioned = set(_provisioned(plan.get("configuration", {}).get("root_module", {}), ""))
    changes = [*_resources(plan.get("resource_changes", ()), secrets, provisioned)]
    for name, change in plan.get("output_changes", {}).items():
        if change["actions"] != ["no-op"]:
            changes.append(Change("output", f"output.{name}", _compare(change, secrets, (name,))[1]))
    changes.sort(key=lambda each: KINDS.index(each.kind))
    drift = _resources(plan.get("resource_drift", ()), secrets, set())
    return Plan(changes, [each for each in drift if each.kind != "move"])


def _cannot_show(what: str) -> Invalid:
    message = f"The plan uses {what}, which Paraph cannot show on a card."
    return Invalid("unsupported_plan", message, "Apply it outside Paraph.")


def _provisioned(module: dict[str, Any], prefix: str) -> Iterator[str]:
    yield from (prefix + each["address"] for each in module.get("resources", ()) if each.get("provisioners"))
    for name, call in module.get("module_calls", {}).items():
        yield from _provisioned(call.get("module", {}), f"{prefix}module.{name}.")


def _resources(listed: Iterable[dict[str, Any]], secrets: Secrets, provisioned: set[str]) -> Iterator[Change]:
    for each in listed:
        change, address = each["change"], each["address"]
        actions, imported = change["actions"], "importing" in change
        moved_from = each["previous_address"] if each.get("previous_address", address) != address else None
        if actions != ["no-op"]:
            if not (kind := _KIND_OF_ACTIONS.get(tuple(sorted(actions)))):
                raise _cannot_show(f"the action {' and '.join(actions)}")
        elif imported or moved_from:
            kind = "import" if imported else "move"
        else:
            continue
        attributes, lines = _compare(change, secrets, ())
        if imported:
            lines.insert(0, f" imported id = {_written(change['importing'].get('id'), secrets)}")
        yield Change(
            kind=kind,
            address=secrets.mask_address(address),
            lines=lines,
            attributes=attributes,
            type=each["type"],
            actions=actions,
            reason=each.get("action_reason", ""),
            forced_by=[_path(path, secrets) for path in change.get("replace_paths", ())],
            moved_from=moved_from and secrets.mask_address(moved_from),
            imported=imported,
            deposed="deposed" in each,
            provisioned=bool({"create", "delete"} & set(actions)) and _INDEX.sub("", address) in provisioned,
        )


Path = tuple[str | int, ...]


class _Leaf(NamedTuple):
    compared: str
    shown: str
    lines: str | None = None
    """A text of several lines, which is compared line by line."""


def _compare(change: dict[str, Any], secrets: Secrets, root: Path) -> tuple[list[str], list[str]]:
    """The names of the attributes that differ, and the lines of their diff."""
    marks = (change.get("before_sensitive"), change.get("after_sensitive"))
    before = dict(_leaves(change.get("before"), marks, None, root, secrets))
    after = dict(_leaves(change.get("after"), marks, change.get("after_unknown"), root, secrets))
    names, lines = {}, []
    for path in sorted(before | after, key=lambda path: [(isinstance(step, str), step) for step in path]):
        old, new = before.get(path), after.get(path)
        if old and new and old.compared == new.compared:
            continue
        names[str(path[0]) if path else ""] = True
        name = _path(path, secrets)
        if (old or new) and all(side.lines for side in (old, new) if side):
            texts = [side.lines or "" if side else "" for side in (old, new)]
            if differing := Exhibit.diff("", *texts).text:
                lines += [f" {name} =", *map(_indented, differing.split("\n"))]
                continue
        lines += [f"{sign}{name} = {side.shown}" for sign, side in (("-", old), ("+", new)) if side]
    return list(names), lines


def _indented(line: str) -> str:
    """A line of a value's own diff, set in so that it cannot pass for a resource or an attribute."""
    return "     …" if line.startswith(("@@", "\\")) else f"{line[0]}    {line[1:]}"


def _leaves(
    value: Any, marks: Sequence[Any], unknown: Any, path: Path, secrets: Secrets
) -> Iterator[tuple[Path, _Leaf]]:
    keys = dict.fromkeys([*keys_of(value), *keys_of(unknown)])
    if unknown is True:
        yield path, _Leaf(_UNKNOWN, _UNKNOWN)
    elif value is not None and (any(mark is True for mark in marks) or secrets.is_one(value)):
        yield path, _Leaf(as_json(value), HIDDEN)
    elif keys:
        for key in keys:
            inner = [part_of(mark, key) for mark in marks]
            yield from _leaves(part_of(value, key), inner, part_of(unknown, key), (*path, key), secrets)
    elif value is not None:
        lines = secrets.mask(value) if isinstance(value, str) and "\n" in value.strip() else None
        yield path, _Leaf(as_json(value), _written(value, secrets), lines)


def _written(value: Any, secrets: Secrets) -> str:
    return as_json(secrets.mask(value) if isinstance(value, str) else value)


def _path(path: Sequence[str | int], secrets: Secrets) -> str:
    """The first step is a name in the provider's schema. A later one may be a map's key, and so a value."""
    steps = [str(step) for step in path[:1]]
    for step in path[1:]:
        is_name = isinstance(step, str) and _IDENTIFIER.fullmatch(secrets.mask(step))
        steps.append(f".{step}" if is_name else f"[{_written(step, secrets)}]")
    return "".join(steps)
