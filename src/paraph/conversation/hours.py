"""Times of day while they are being read: every reading is kept until some word rules it out."""

from dataclasses import dataclass, replace

NOON = 12 * 60
DAY = 24 * 60
# The hours that a word allows a clock to be in, and those to offer when it stands alone.
PERIODS = {
    "am": ((0, 12), (8, 12)),
    "pm": ((12, 24), (13, 18)),
    "dawn": ((0, 7), (0, 6)),
    "morning": ((1, 12), (8, 12)),
    "midday": ((11, 15), (12, 14)),
    "afternoon": ((12, 19), (13, 18)),
    "dusk": ((13, 21), (16, 19)),
    "evening": ((16, 24), (18, 22)),
    "night": ((17, 24), (18, 22)),
}


@dataclass(frozen=True)
class Hour:
    readings: tuple[int, ...]
    written: int | None = None
    """What it means with no other word, if it is written as on a 24-hour clock: 09:30, 11:00."""
    placed: bool = False
    """A word has said which half of the day it is in."""

    @property
    def settled(self) -> tuple[int, ...]:
        return self.readings if self.written is None else (self.written,)

    def within(self, period: str) -> "Hour":
        """With no reading left, the words contradict each other, and the person is asked."""
        first, last = (60 * hour for hour in PERIODS[period][0])
        kept = tuple(each for each in self.readings if first <= each < last)
        if period == "am" and kept == (0,):
            kept = (0, DAY)  # Twelve at night may begin the day or end it.
        elif not kept and period in ("evening", "night") and 0 in self.readings:
            kept = (0, DAY)
        return Hour(kept, placed=True)

    def shifted(self, minutes: int) -> "Hour | None":
        """For "half past" and "a quarter to", which count from a whole hour."""
        if any(each % 60 for each in self.readings) or abs(minutes) >= 60:
            return None
        written = None if self.written is None else (self.written + minutes) % DAY
        moved = sorted({(each + minutes) % DAY for each in self.readings})
        return replace(self, readings=tuple(moved), written=written)


def hour(hours: int, minutes: int = 0, *, two_digits: bool = False) -> Hour | None:
    if minutes >= 60 or (hours, minutes) > (24, 0):
        return None
    exact = 60 * hours + minutes
    if not 1 <= hours <= 12:
        return Hour((exact,))
    return Hour((exact % NOON, exact % NOON + NOON), exact if two_digits else None)


def between(start: Hour, end: Hour) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The readings of a range. In "3 to 4 pm" and "11 to 1 pm", the end says where the start is."""
    ends = tuple(sorted({each or DAY for each in end.readings}))
    if end.placed and len(ends) == 1 and len(start.readings) > 1 and not start.placed:
        return tuple(each for each in start.readings if each < ends[0])[-1:], ends
    starts = start.settled
    if len(ends) == 1 and len(starts) > 1 and not start.placed:
        starts = tuple(each for each in starts if 0 < ends[0] - each < NOON)
    return starts, ends
