"""Booking shared resources."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from paraph.packs.booking.service import BookingService

__all__ = ["BookingService"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, because the command line imports this package for its help.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from paraph.packs.booking import service

    return getattr(service, name)
