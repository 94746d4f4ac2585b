"""Changes that widen someone's authority. In a locked workspace each one waits for a second admin."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from paraph.domain.errors import Invalid

Operation = Callable[..., Any]
OperationT = TypeVar("OperationT", bound=Operation)
_WORDS: dict[Operation, str] = {}


def operation(words: str) -> Callable[[OperationT], OperationT]:
    """Mark a function `(tx, by, **json_arguments)`. `words` heads its card, and may name `{arguments}`."""

    def mark(function: OperationT) -> OperationT:
        _WORDS[function] = words
        return function

    return mark


def name_of(function: Operation) -> str:
    return f"{function.__module__.removeprefix('paraph.')}.{function.__name__}"


def find(name: str) -> tuple[Operation, str]:
    """The marked function of this name, and its words."""
    module, _, function = name.rpartition(".")
    try:
        found = (
            getattr(import_module(f"paraph.{module}"), function)
            if module.startswith(("gate.", "packs."))
            else None
        )
        return found, _WORDS[found]  # type: ignore[index, return-value]
    except (ImportError, AttributeError, KeyError, TypeError):
        raise Invalid(
            "unknown_operation", f"There is no change {name[:80]!r}.", "See docs/oversight.md."
        ) from None
