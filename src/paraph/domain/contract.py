"""Contracts turn an untrusted proposal into an intent, or report every problem with it."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from paraph.domain.canonical import iso, plain
from paraph.domain.errors import Invalid
from paraph.domain.value import Value

IntentT_co = TypeVar("IntentT_co", covariant=True)
ModelT = TypeVar("ModelT", bound=BaseModel)
_MOST_PROBLEMS = 50


class Intent(BaseModel):
    """A base for contracts: immutable, with unknown fields refused."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def to_dict(self) -> dict[str, Any]:
        return dump(self)


class Problem(Value):
    field: str
    message: str
    question: str | None = None
    """Set where only the user can say what was meant."""


def invalid_intent(problems: list[Problem]) -> Invalid:
    problems = problems[:_MOST_PROBLEMS]
    questions = [problem.question for problem in problems if problem.question]
    listed = "; ".join(f"{problem.field}: {problem.message}".removeprefix(": ") for problem in problems)
    return Invalid(
        "invalid_intent",
        f"The proposal does not meet its contract. {listed}.",
        f"Ask the user: {' '.join(questions)}" if questions else "Correct these fields and propose again.",
        problems=[problem.model_dump(exclude_none=True) for problem in problems],
        questions=questions,
    )


class Contract(Protocol[IntentT_co]):
    """A JSON Schema and a parser."""

    @property
    def schema(self) -> dict[str, Any]: ...

    def parse(self, proposal: dict[str, Any], now: datetime) -> dict[str, Any]:
        """The intent as JSON, with defaults filled in and times in UTC. Raises `Invalid`."""

    def restore(self, intent: dict[str, Any]) -> IntentT_co:
        """What the tool gets for an intent that `parse` gave: the same values, typed."""


class ModelContract(Generic[ModelT]):
    """A pydantic model as a contract. Its validators find the gate's time in `info.context["now"]`."""

    def __init__(self, model: type[ModelT]) -> None:
        self._model = model
        self.schema = model.model_json_schema() | {"additionalProperties": False}
        if _named(self.schema) != _named(model.model_json_schema(mode="serialization")) or any(
            node.get("writeOnly") for node in _nodes(self.schema)
        ):
            raise Invalid(
                "unstable_contract",
                f"{model.__name__} has a field that is secret, excluded or computed, or has two names.",
                "Policy, the card and the tool must see the same fields. Use plain ones, or one `alias`.",
            )
        self._fields: dict[str, tuple[str, TypeAdapter[Any]]] = {
            field.serialization_alias or name: (name, TypeAdapter(field.annotation or Any))
            for name, field in model.model_fields.items()
        }

    def parse(self, proposal: dict[str, Any], now: datetime) -> dict[str, Any]:
        try:
            parsed = self._model.model_validate_json(
                json.dumps(proposal), extra="forbid", context={"now": now}
            )
        except ValidationError as error:
            raise invalid_intent([_problem(found) for found in error.errors()[:_MOST_PROBLEMS]]) from None
        return dump(parsed)

    def restore(self, intent: dict[str, Any]) -> ModelT:
        # Field by field, because running the model's validators again could change what was signed.
        try:
            values = {
                name: adapter.validate_json(json.dumps(intent[key]))
                for key, (name, adapter) in self._fields.items()
                if key in intent
            }
        except ValidationError:
            raise self._unstable() from None
        restored = self._model.model_construct(**values)
        if dump(restored) != intent:
            raise self._unstable()
        return restored

    def _unstable(self) -> Invalid:
        return Invalid(
            "unstable_contract",
            f"{self._model.__name__} does not read its own JSON back unchanged.",
            "Let its serializers, and the validators of models nested in it, leave a parsed value as it is.",
        )


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _nodes(child)


def _named(schema: dict[str, Any]) -> set[frozenset[str]]:
    """The names of the fields of each model in a schema."""
    return {
        frozenset(node["properties"]) for node in _nodes(schema) if isinstance(node.get("properties"), dict)
    }


def _problem(found: ErrorDetails) -> Problem:
    message = "is not a known field" if found["type"] == "extra_forbidden" else found["msg"]
    return Problem(
        field=".".join(map(str, found["loc"]))[:80],
        message=message.removeprefix("Value error, ")[:300],
        question=found.get("ctx", {}).get("question"),
    )


def dump(model: BaseModel) -> dict[str, Any]:
    """A model as plain JSON, with its times in UTC. A time with no zone is refused, never guessed."""
    fields: dict[str, Any] = plain(model.model_dump(mode="json", by_alias=True))
    problems = []
    for path, holder, key, moment in _times(model.model_dump(by_alias=True), fields, ""):
        if moment.utcoffset() is None:
            question = f"In which time zone is {moment:%Y-%m-%d %H:%M}?"
            problems.append(Problem(field=path, message="has no time zone", question=question))
        elif moment.year in (datetime.min.year, datetime.max.year):  # noqa: DTZ901
            problems.append(Problem(field=path, message="is outside the years 2 to 9998"))
        else:
            holder[key] = iso(moment)
    if problems:
        raise invalid_intent(problems)
    return fields


def _times(typed: Any, encoded: Any, path: str) -> Iterator[tuple[str, Any, Any, datetime]]:
    """Each datetime in `typed`, with its place in `encoded`, the same value as JSON."""
    if isinstance(typed, dict) and isinstance(encoded, dict):
        children = zip(encoded, typed.values(), strict=False)
    elif isinstance(typed, list | tuple) and isinstance(encoded, list):
        children = zip(range(len(encoded)), typed, strict=False)
    elif isinstance(typed, set | frozenset) and isinstance(encoded, list):
        encoded.sort(key=json.dumps)  # A set's order differs between processes; an intent's bytes may not.
        return
    else:
        return
    for key, value in children:
        if isinstance(value, datetime):
            yield f"{path}{key}", encoded, key, value
        elif not isinstance(value, str | int | float):
            yield from _times(value, encoded[key], f"{path}{key}.")
