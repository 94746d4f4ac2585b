"""Changes that widen someone's authority. In a locked workspace each one waits for a second admin."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from paraph.domain.errors import Invalid

Operation = Callable[..., Any]
OperationT = TypeVar("OperationT", bound=Operation)
_WORDS: dict[Operation, str] = {}
# Briefs name an operation as `module.function`, so those names are a stored format. This says where each is.
_PACKAGES = {
    "widening": "gate.identity",
    "tokens": "gate.identity",
    "invitations": "gate.identity",
    "locking": "gate.oversight",
    "staff": "packs.booking",
    "catalogue": "packs.booking",
}


def operation(words: str) -> Callable[[OperationT], OperationT]:
    """Mark a function `(tx, by, **json_arguments)`. `words` heads its card, and may name `{arguments}`."""

    def mark(function: OperationT) -> OperationT:
        _WORDS[function] = words
        return function

    return mark


def name_of(function: Operation) -> str:
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def find(name: str) -> tuple[Operation, str]:
    """The marked function of this name, and its words."""
    if package := _PACKAGES.get(module := name.partition(".")[0]):
        import_module(f"paraph.{package}.{module}")
    for function, words in _WORDS.items():
        if name_of(function) == name:
            return function, words
    raise Invalid("unknown_operation", f"There is no change {name[:80]!r}.", "See docs/oversight.md.")
