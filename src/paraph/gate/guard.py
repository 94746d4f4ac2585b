"""Calling an action's own code before its effect, where a crash must never allow anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy.exc import OperationalError

from paraph.domain.errors import ParaphError, Unavailable
from paraph.gate.action import Action
from paraph.gate.base import logger


@contextmanager
def guarded(action: Action[Any], part: str) -> Iterator[None]:
    try:
        yield
    except (ParaphError, OperationalError):
        raise
    except Exception as error:
        raise Unavailable(
            "action_error",
            f"{crashed(action, part, error)} Nothing was done.",
            "Try again; the gate's log has the details.",
        ) from error


def crashed(action: Action[Any], part: str, error: BaseException) -> str:
    """Log the error for the operator, and describe it without its text, which may hold a secret."""
    logger.error("The %s of %s raised %r", part, action.name, error, exc_info=error)
    return f"The {part} of {action.name} raised {type(error).__name__}."
