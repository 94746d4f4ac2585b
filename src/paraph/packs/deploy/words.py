"""The pack's messages, which `locale/` translates."""

from paraph import Messages, ParaphError
from paraph.sdk.actions import edited

__all__ = ["_", "clause"]

_ = Messages(__file__)


def clause(error: ParaphError) -> str:
    """An error's message without its full stop, to stand inside another sentence."""
    return edited(error.message, lambda text: text.rstrip(".。"))
