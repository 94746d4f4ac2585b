"""A framework's tool, and one call of it, in the gate's terms."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from paraph.domain.canonical import sha256
from paraph.domain.contract import Problem, invalid_intent
from paraph.domain.errors import Invalid

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Call:
    tool: str
    arguments: Arguments
    identity: tuple[str | None, ...]
    """What tells this call from every other, and stays the same when it is resumed."""
    requester: str | None
    validate: Callable[[Arguments], Any] | None = None
    """What the framework makes of JSON arguments before the tool gets them."""
    validated: Any = None
    """Its answer, where the framework has asked already."""

    @property
    def key(self) -> str:
        return f"call-{sha256(json.dumps([self.requester, self.tool, *self.identity]).encode())[:40]}"

    def proposal(self) -> Arguments:
        """The arguments as the tool will get them, so that no validator changes them behind the card."""
        if self.validate is None:
            return self.arguments
        try:
            typed = self.validate(self.arguments) if self.validated is None else self.validated
        except ValidationError as error:
            found = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()]
            raise invalid_intent([Problem(field=at[:80], message=why[:300]) for at, why in found]) from None
        fields = self.arguments if self.validated is not None else as_json(typed)
        try:
            if _comparable(self.validate(fields)) == _comparable(typed):
                return fields
        except ValidationError:
            pass
        raise Invalid(
            "unstable_contract",
            f"The tool {self.tool} does not read its own arguments back unchanged, so no card can show them.",
            "Let its validators and serializers leave a parsed value as it is.",
        )

    def reads_back(self, edited: Arguments) -> bool:
        """Whether the tool would get a person's edit as it was signed, once its validators have run."""
        if self.validate is None:
            return True
        try:
            got = as_json(self.validate(edited))
        except ValidationError:
            return False
        if len(got) == 1 and not got.keys() & edited.keys():  # The tool's one parameter is a model.
            [got] = got.values()
        return all(
            got.get(name) == new
            for name, new in edited.items()
            if new != self.arguments.get(name, got.get(name))
        )


def as_json(value: Any) -> Any:
    """Fields left unset stay out, since a default that is computed would differ on resuming."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, round_trip=True)
    if isinstance(value, dict):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(as_json, value), key=json.dumps)
    return to_jsonable_python(value, fallback=str)


def _comparable(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_unset=True)
    if isinstance(value, dict):
        return {name: _comparable(item) for name, item in value.items()}
    return [_comparable(item) for item in value] if isinstance(value, list | tuple) else value
