"""Changes that give someone more authority. In a locked workspace each one waits for a second admin."""

from collections.abc import Callable
from typing import Any, TypeVar

from paraph.domain.errors import Invalid

Operation = Callable[..., Any]
OperationT = TypeVar("OperationT", bound=Operation)

PUT_IN_FORCE = "locking.put_in_force"
_BY_NAME: dict[str, tuple[Operation, str]] = {}


def operation(name: str, title: str) -> Callable[[OperationT], OperationT]:
    """Register a function `(tx, by, **json_arguments)`. `title` heads its card, and may name `{arguments}`.

    Signed briefs hold `name` and the arguments, so neither may change after a release.
    """

    def register(function: OperationT) -> OperationT:
        _BY_NAME[name] = function, title
        return function

    return register


def name_of(function: Operation) -> str:
    return next(name for name, (registered, _) in _BY_NAME.items() if registered is function)


def find(name: str) -> tuple[Operation, str]:
    """The function registered under this name, and its title."""
    if name not in _BY_NAME:
        raise Invalid("unknown_operation", f"There is no change {name[:80]!r}.", "See docs/oversight.md.")
    return _BY_NAME[name]
