"""Cedar's view of JSON: a type for each part of a JSON Schema that has one, and values in that type."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from paraph.domain.canonical import iso
from paraph.policy.rules import Path

_SIMPLE = {"string": "String", "integer": "Long", "boolean": "Boolean", "number": "decimal"}
_PYTHON_TYPES = {"String": str, "Long": int, "Boolean": bool}
_LARGEST_DECIMAL = Decimal("922337203685477.5807")
# In Cedar's JSON these keys turn a record into something else.
_ESCAPES = ("__entity", "__extn", "__expr")


@dataclass(frozen=True)
class Shape:
    type: str
    element: "Shape | None" = None
    fields: dict[str, "Shape"] = field(default_factory=dict)
    required: frozenset[str] = frozenset()

    def schema(self) -> dict[str, Any]:
        if self.element:
            return {"type": "Set", "element": self.element.schema()}
        if self.type == "Record":
            attributes = {
                name: shape.schema() | {"required": name in self.required}
                for name, shape in self.fields.items()
            }
            return {"type": "Record", "attributes": attributes}
        return {"type": self.type} if self.type in _PYTHON_TYPES else {"type": "Extension", "name": self.type}

    def project(self, value: Any, path: Path, inexact: set[Path]) -> Any:
        """`value` as Cedar's JSON. What Cedar cannot hold exactly is left out and noted in `inexact`."""
        if self.element and isinstance(value, list):
            lost: set[Path] = set()
            items = [self.element.project(item, path, lost) for item in value]
            if not lost:
                return items
        elif self.type == "Record" and isinstance(value, dict):
            projected = {
                name: shape.project(value[name], (*path, name), inexact)
                for name, shape in self.fields.items()
                if value.get(name) is not None
            }
            return {name: item for name, item in projected.items() if item is not None}
        elif type(value) is _PYTHON_TYPES.get(self.type):
            return value
        elif self.type == "decimal" and (number := _decimal(value)):
            return extension("decimal", number)
        elif self.type == "datetime" and (moment := _datetime(value)):
            return extension("datetime", moment)
        inexact.add(path)
        return None


def extension(name: str, text: str) -> dict[str, Any]:
    return {"__extn": {"fn": name, "arg": text}}


def _decimal(value: Any) -> str | None:
    try:
        number = Decimal(str(value))
        exact = abs(number) <= _LARGEST_DECIMAL and number == round(number, 4)
    except ArithmeticError:
        return None
    return f"{number:.4f}" if exact else None


def _datetime(value: Any) -> str | None:
    try:
        moment = datetime.fromisoformat(value)
        exact = moment.utcoffset() is not None and moment.microsecond % 1000 == 0
        return iso(moment).replace("000Z", "Z") if exact else None
    except (TypeError, ValueError, OverflowError):
        return None


def shape_of(schema: dict[str, Any]) -> Shape:
    """The record that Cedar sees of an object with this JSON Schema."""
    shape, _ = _shape(schema, schema, ())
    return shape if shape and shape.type == "Record" else Shape("Record")


def _shape(node: Any, root: dict[str, Any], within: tuple[str, ...]) -> tuple[Shape | None, bool]:
    """The shape of a schema, if it has one, and whether it admits null."""
    if not isinstance(node, dict):
        return None, True
    if reference := node.get("$ref"):
        if reference in within:
            return None, True
        target: Any = root
        for part in str(reference).split("/")[1:]:
            target = target.get(part) if isinstance(target, dict) else None
        return _shape(target, root, (*within, reference))
    kind = node.get("type")
    options = node.get("anyOf") or node.get("oneOf")
    if isinstance(kind, list):
        options = [node | {"type": each} for each in kind]
    if options:
        real = [option for option in options if not isinstance(option, dict) or option.get("type") != "null"]
        return _common([_shape(option, root, within)[0] for option in real]), len(real) < len(options)
    if kind == "array":
        element, _ = _shape(node.get("items"), root, within)
        return element and Shape("Set", element), False
    if kind == "object":
        return _record(node, root, within), False
    if kind == "string" and node.get("format") == "date-time":
        return Shape("datetime"), False
    return Shape(_SIMPLE[kind]) if kind in _SIMPLE else None, False


def _common(shapes: list[Shape | None]) -> Shape | None:
    kinds = {shape and shape.type for shape in shapes}
    # pydantic describes a Decimal as a number or a string.
    if "decimal" in kinds and kinds <= {"decimal", "Long", "String"}:
        return Shape("decimal")
    return shapes[0] if shapes and all(shape == shapes[0] for shape in shapes) else None


def _record(node: dict[str, Any], root: dict[str, Any], within: tuple[str, ...]) -> Shape:
    fields, required = {}, set()
    for name, child in node.get("properties", {}).items():
        shape, nullable = _shape(child, root, within)
        if shape and name not in _ESCAPES:
            fields[name] = shape
            if not nullable and (name in node.get("required", ()) or child.get("default") is not None):
                required.add(name)
    return Shape("Record", fields=fields, required=frozenset(required))
