"""Stretches of time, and the quarter-hour grid on which bookings lie."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta

from paraph.sdk.actions import moments

GRID_MINUTES = 15
GRID = timedelta(minutes=GRID_MINUTES)
Span = tuple[datetime, datetime]
"""From a moment up to, and not including, another."""


def quarter_hour(moment: datetime) -> datetime:
    """The start of the quarter-hour in which `moment` lies."""
    return moment.replace(minute=moment.minute - moment.minute % GRID_MINUTES, second=0, microsecond=0)


def next_quarter_hour(moment: datetime) -> datetime:
    """The first point of the grid that is not before `moment`."""
    return quarter_hour(moment + GRID - timedelta.resolution)


def without(spans: Iterable[Span], holes: Iterable[Span]) -> Iterator[Span]:
    """What is left of `spans`, which are in order and apart, once `holes` are cut out."""
    ahead = sorted(holes, reverse=True)
    for start, end in spans:
        while ahead and ahead[-1][0] < end and start < end:
            first, last = ahead[-1]
            if start < first:
                yield start, first
            start = max(start, last)
            if last <= end:
                ahead.pop()
        if start < end:
            yield start, end


def starts_in(spans: Iterable[Span], length: timedelta) -> Iterator[datetime]:
    """Each point of the grid at which something of this length fits."""
    for start, end in spans:
        first = next_quarter_hour(start)
        yield from (first + step * GRID for step in range((end - length - first) // GRID + 1))


def moments_at(day: date, minute: int, zone: str) -> list[datetime]:
    """When clocks in `zone` show this minute of the day: never or twice if they change then."""
    return moments(datetime.combine(day, time()) + timedelta(minutes=minute), zone)
