"""Booking shared resources."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from paraph.packs.booking.sentences import llm_extract
    from paraph.packs.booking.service import BookingService

__all__ = ["BookingService", "llm_extract"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, because the command line imports this package for its help.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'sentences' if name == 'llm_extract' else 'service'}"), name)
