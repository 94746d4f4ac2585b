"""A tool's JSON Schema as its contract.

Such schemas rarely forbid unknown fields, and a default that the tool fills in is one that policy never saw.
So this refuses the former, unless the schema says that it takes them, and fills in the latter.
"""

import copy
import json
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from pydantic_core import SchemaError as PatternError
from pydantic_core import SchemaValidator, core_schema
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from paraph.domain.canonical import MAX_INTEGER, plain
from paraph.domain.contract import Problem, invalid_intent
from paraph.domain.errors import Invalid

Schema = dict[str, Any]
_MOST_PROBLEMS = 50
_FORMATS = FormatChecker(())


class SchemaContract:
    """Its intents are plain dicts. Raises `Invalid` for a schema that cannot be checked offline."""

    def __init__(self, schema: Schema) -> None:
        try:
            schema = self.schema = plain(_within_range(schema))
            dialect: Any = validators.validator_for(schema, default=Draft202012Validator)
            dialect.check_schema(schema, format_checker=_FORMATS)
            resource = Resource.from_contents(schema, DRAFT202012)
            # An empty registry, because the default one fetches a remote $ref.
            self._resolver = Registry().resolver_with_root(resource)
            for reference in _references(resource):
                self._resolver.lookup(reference)
        except SchemaError as error:
            raise _unusable(f"at {error.json_path[:80]}, {error.message[:200]}") from None
        except Unresolvable as error:
            raise _unusable(f"it refers to {error.ref[:200]!r}, which is not inside it") from None
        except Invalid as error:
            raise _unusable(error.message.rstrip(".")) from None
        except (RecursionError, TypeError, ValueError, AttributeError):
            raise _unusable("it is not a JSON Schema that can be read") from None
        keywords = {"uniqueItems": _unique_items, "pattern": _pattern}
        checker = validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
        # With its $schema, a reference to the root would go back to the dialect's own keywords.
        self._root = {key: value for key, value in schema.items() if key != "$schema"}
        self._validator = checker(self._root, registry=Registry())

    def parse(self, proposal: dict[str, Any], now: datetime) -> dict[str, Any]:
        problems: list[Problem] = []
        intent: dict[str, Any] = self._complete(proposal, [self._root], "", problems, ())
        problems += map(_problem, islice(self._validator.iter_errors(intent), _MOST_PROBLEMS))
        if problems:
            raise invalid_intent(problems)
        return intent

    def restore(self, intent: dict[str, Any]) -> dict[str, Any]:
        return copy.deepcopy(intent)

    def _complete(
        self, value: Any, schemas: list[Any], path: str, problems: list[Problem], filling: tuple[int, ...]
    ) -> Any:
        """`value` with its defaults. `filling` holds the defaults being filled in, which may be recursive."""
        if isinstance(value, float) and value.is_integer():
            return int(value)  # As canonical JSON will have it.
        if not isinstance(value, dict | list):
            return value
        nodes = [node for schema in schemas for node in self._applicable(schema, value)]
        if isinstance(value, list):
            return [
                self._complete(item, _item_schemas(nodes, index), f"{path}{index}.", problems, filling)
                for index, item in enumerate(value)
            ]
        named: dict[str, list[Any]] = {}
        for node in nodes:
            for name, child in node.get("properties", {}).items():
                named.setdefault(name, []).append(child)
            for name in node.get("required", ()):
                named.setdefault(name, [True])
        patterns = [each for node in nodes for each in node.get("patternProperties", {}).items()]
        others = _other_fields(nodes, top=not path)
        completed = {}
        for name, item in value.items():
            matched = [child for pattern, child in patterns if _matcher(pattern)(name)]
            if children := named.get(name, []) + matched or others:
                completed[name] = self._complete(item, children, f"{path}{name}.", problems, filling)
            elif len(problems) < _MOST_PROBLEMS:
                problems.append(Problem(field=f"{path}{name}"[:80], message="is not a known field"))
        for name, children in named.items():
            if name not in value and (giver := self._default(children)) and id(giver) not in filling:
                within = (*filling, id(giver))
                completed[name] = self._complete(giver["default"], children, f"{path}{name}.", [], within)
        return completed

    def _default(self, schemas: list[Any]) -> Schema | None:
        """The schema whose default applies. Many give a string the default null, to mean that it has none."""
        for node in (node for schema in schemas for node in self._applicable(schema, None)):
            if "default" in node and all(self._admits(schema, node["default"]) for schema in schemas):
                return node
        return None

    def _applicable(self, schema: Any, value: Any) -> Iterator[Schema]:
        """`schema`, and those that it brings to bear on this same value."""
        if not isinstance(schema, dict):
            return
        yield schema
        parts = list(schema.get("allOf", ()))
        if "$ref" in schema:
            parts.append(self._resolver.lookup(schema["$ref"]).contents)
        for options in filter(None, (schema.get("anyOf"), schema.get("oneOf"))):
            fitting = [option for option in options if self._admits(option, value)]
            # Where none fits, validation says so, and the fields of all count as known.
            parts += [max(fitting, key=lambda option: self._known(option, value))] if fitting else options
        if "if" in schema:
            parts.append(schema.get("then" if self._admits(schema["if"], value) else "else"))
        if isinstance(value, dict):
            dependent = schema.get("dependencies", {}) | schema.get("dependentSchemas", {})
            parts += [part for name, part in dependent.items() if name in value]
        for part in parts:
            yield from self._applicable(part, value)

    def _known(self, schema: Any, value: Any) -> int:
        """How many of the value's fields the schema names."""
        named = {name for node in self._applicable(schema, value) for name in node.get("properties", ())}
        return len(named & value.keys()) if isinstance(value, dict) else 0

    def _admits(self, schema: Any, value: Any) -> bool:
        return bool(self._validator.evolve(schema=schema).is_valid(value))


def _item_schemas(nodes: list[Schema], index: int) -> list[Any]:
    found = []
    for node in nodes:
        first, rest = node.get("prefixItems", ()), node.get("items")
        if isinstance(rest, list):
            first, rest = rest, node.get("additionalItems")
        found.append(first[index] if index < len(first) else rest)
    return found


def _other_fields(nodes: list[Schema], *, top: bool) -> list[Any]:
    """The schemas for fields that none names. With none, such a field is refused."""
    stated = [node["additionalProperties"] for node in nodes if "additionalProperties" in node]
    names_some = any(node.get("properties") or node.get("patternProperties") for node in nodes)
    if stated:
        return [each for each in stated if each is not False]
    return [] if top or names_some else [True]


def _within_range(node: Any, key: str = "") -> Any:
    """Bounds such as that of a 64-bit integer, brought in to what a proposal can hold."""
    if isinstance(node, dict):
        return {name: _within_range(child, name) for name, child in node.items()}
    if isinstance(node, list):
        return [_within_range(child) for child in node]
    bound = isinstance(node, int | float) and key.startswith(("min", "max", "exclusiveM"))
    return max(-MAX_INTEGER, min(node, MAX_INTEGER)) if bound else node


def _references(resource: Resource[Any]) -> Iterator[str]:
    if isinstance(resource.contents, dict):
        yield from (resource.contents[key] for key in ("$ref", "$dynamicRef") if key in resource.contents)
    for child in resource.subresources():
        yield from _references(child)


def _unique_items(_: Any, wanted: bool, value: Any, __: Any) -> Iterator[ValidationError]:
    """The library's own compares every pair of objects."""
    if not wanted or not isinstance(value, list):
        return
    if len({json.dumps(item, sort_keys=True) for item in value}) < len(value):
        yield ValidationError("has the same item twice")


@lru_cache(1024)
def _matcher(pattern: str) -> Callable[[str], object]:
    """Rust's engine takes linear time and reads `$` as JSON Schema does, but has no look-around."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except PatternError:
        return re.compile(pattern).search


_FORMATS.checks("regex", raises=re.error)(lambda text: not isinstance(text, str) or bool(_matcher(text)))


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matcher(pattern)(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _problem(error: ValidationError) -> Problem:
    # A message begins with the value, which may be long, and ends with what is wrong.
    message = error.message if len(error.message) <= 300 else f"{error.message[:60]}…{error.message[-200:]}"
    return Problem(field=".".join(map(str, error.absolute_path))[:80], message=message)


def _unusable(cause: str) -> Invalid:
    return Invalid("invalid_schema", f"The tool's schema cannot be a contract: {cause}.", "Correct the tool.")
