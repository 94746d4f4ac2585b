"""From parts to a day and a time on some zone's clocks, or to what is still open about them."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from paraph.conversation.days import readings
from paraph.conversation.hours import DAY
from paraph.conversation.parts import Day, Parts

_QUARTER = 15


@dataclass(frozen=True)
class When:
    days: list[date]
    """Every reading, to offer as choices."""
    times: tuple[int, ...]
    day: date | None
    """Set only where the words leave no doubt."""
    minute: int | None
    lengths: tuple[int, ...]

    @property
    def wall(self) -> datetime | None:
        return None if self.day is None or self.minute is None else on_the_wall(self.day, self.minute)

    def date_of(self, later: Day | None) -> date | None:
        """The date that words such as "5 March" name, counted from this day, if they leave no doubt."""
        days, sure = readings([later], self.day) if later and later.day and self.day else ([], False)
        return days[0] if sure else None


def on_the_wall(day: date, minute: int) -> datetime:
    return datetime.combine(day, time()) + timedelta(minutes=minute)


def settle(parts: Parts, zone: str | None, now: datetime) -> When:
    """With no zone, a day is settled only if it is the same wherever the speaker is."""
    said = parts.as_of or now
    if zone:
        clocks = [said.astimezone(ZoneInfo(zone))]
    else:
        clocks = [said.astimezone(UTC) + timedelta(hours=hours) for hours in (-12, 0, 14)]
    each = [readings(parts.days, clock.date()) for clock in clocks]
    days = sorted({day for found, _ in each for day in found})
    sure = len(days) == 1 and all(settled for _, settled in each)
    times = parts.clock.minutes if parts.clock else ()
    if parts.minutes_ahead and zone:
        # "Now" is this quarter-hour. Any other moment that is off the grid is asked about.
        start = (said + timedelta(minutes=min(parts.minutes_ahead.value, 366 * DAY))).astimezone(
            ZoneInfo(zone)
        )
        minute = 60 * start.hour + start.minute
        days, sure, times = (
            [start.date()],
            True,
            (minute - (0 if parts.minutes_ahead.value else minute % _QUARTER),),
        )
    minute_sure = len(times) == 1 and not parts.unread
    lengths = [each.value for each in parts.lengths]
    if parts.until and len(times) == 1:
        ends = sorted((end - times[0]) % DAY for end in parts.until.minutes)
        # An end before the start is a night's booking or a slip, so it is offered and not assumed.
        lengths += ends[:1] if ends and 0 < ends[0] <= DAY - times[0] else [*ends[:1], 0]
    return When(
        days=days,
        times=times,
        day=days[0] if sure and not parts.unread else None,
        minute=times[0] if minute_sure else None,
        lengths=tuple(dict.fromkeys(lengths)),
    )
