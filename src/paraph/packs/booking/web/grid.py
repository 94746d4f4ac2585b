"""The calendar's cells: what each quarter-hour of a resource's day is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby
from typing import Literal

from paraph.packs.booking.availability import Diary
from paraph.packs.booking.bookings import Booking, during
from paraph.packs.booking.resources import Resource
from paraph.packs.booking.spans import GRID, GRID_MINUTES, moments_at, quarter_hour, starts_in
from paraph.packs.booking.words import trouble_label

Kind = Literal["free", "held", "active", "troubled", "closed", "past", "blocked"]
_DAY = range(0, 24 * 60, GRID_MINUTES)


@dataclass(frozen=True)
class Cell:
    kind: Kind
    rows: int
    start: datetime | None
    booking: Booking | None = None
    trouble: str | None = None


class Column:
    def __init__(self, diary: Diary, place: Resource, day: date) -> None:
        self.resource, self.day, self._now = place, day, diary.now
        self._starts = {each: next(iter(moments_at(day, each, place.timezone)), None) for each in _DAY}
        first, *_, last = (each for each in self._starts.values() if each)
        self._free = set(starts_in(diary.gaps(place, first, last + GRID), GRID))
        self._open = set(starts_in(place.open_between(first, last + GRID), GRID))
        self._booked = during(diary.db, place.id, first, last + GRID)
        self._states = {minute: self._state(minute) for minute in _DAY}

    def _state(self, minute: int) -> Booking | tuple[Kind, int]:
        """Equal states make one cell, so a free one names its half-hour."""
        start = self._starts[minute]
        if booking := next((e for e in self._booked if start and e.start <= start < e.end), None):
            return booking
        if start in self._free:
            return "free", minute // 30
        if start and start not in self._open:
            return "closed", 0
        return "past" if start and start < quarter_hour(self._now) else "blocked", 0

    @property
    def hours(self) -> Iterator[int]:
        """Those to show: the opening hours, and any in which something is still booked."""
        opens, closes = self.resource.opens, self.resource.closes
        yield from range(int(opens[:2]), int(closes[:2]) + (closes[3:] != "00"))
        yield from (minute // 60 for minute, state in self._states.items() if isinstance(state, Booking))

    def cells(self, minutes: range) -> dict[int, Cell]:
        """By the minute of the day at which each begins."""
        runs = ((state, list(run)) for state, run in groupby(minutes, self._states.__getitem__))
        return {run[0]: self._cell(state, len(run), self._starts[run[0]]) for state, run in runs}

    def _cell(self, state: Booking | tuple[Kind, int], rows: int, start: datetime | None) -> Cell:
        if not isinstance(state, Booking):
            return Cell(state[0], rows, start)
        if state.trouble(self.resource, self._now):
            return Cell(
                "troubled", rows, start, state, trouble_label(state.is_shut_out(self.resource, self._now))
            )
        return Cell("held" if state.status == "held" else "active", rows, start, state)


def shown_minutes(columns: Sequence[Column]) -> range:
    hours = {hour for each in columns for hour in each.hours}
    return range(60 * min(hours), 60 * max(hours) + 60, GRID_MINUTES) if hours else range(0)
