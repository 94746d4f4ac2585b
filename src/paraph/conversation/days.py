"""Calendar arithmetic: every date that some words can mean."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from paraph.conversation.parts import Calendar, Day
from paraph.domain.formats import solar_date, solar_new_year

_PLAINLY_AHEAD = timedelta(days=270)


def readings(days: Iterable[Day], today: date) -> tuple[list[date], bool]:
    """The dates to offer, in order, and whether the words settle on the only one."""
    each = [_readings(day, today) for day in days]
    found = sorted({one for dates, _ in each for one in dates})
    return found, len(found) == 1 and all(sure and dates for dates, sure in each)


def _readings(day: Day, today: date) -> tuple[set[date], bool]:
    if day.day is None and day.days_ahead is None:
        return _by_week(day, today), day.weekday is not None
    found = set(_by_date(day, today)) if day.day is not None else set()
    # A date that passed a short while ago may be a slip, and not next year's.
    sure = (
        day.year is not None or day.years_ahead is not None or all(d < today + _PLAINLY_AHEAD for d in found)
    )
    if day.days_ahead is not None:
        found.add(today + timedelta(days=day.days_ahead))
    if day.weekday is None:
        return found, sure
    weekly = _by_week(day, today)
    anchored = day.weeks_ahead is not None or day.loosely is not None
    agreeing = {each for each in found if (each in weekly if anchored else each.isoweekday() == day.weekday)}
    return (agreeing, True) if agreeing else (found | weekly, False)


def _by_week(day: Day, today: date) -> set[date]:
    def in_week(ahead: int, weekday: int) -> set[date]:
        firsts = (
            (first, today - timedelta(days=(today.isoweekday() - first) % 7)) for first in day.week_starts
        )
        return {start + timedelta(days=7 * ahead + (weekday - first) % 7) for first, start in firsts}

    if day.weeks_ahead is not None:
        weekdays = [day.weekday] if day.weekday else range(1, 8)
        found = {each for weekday in weekdays for each in in_week(day.weeks_ahead, weekday)}
        return {each for each in found if each >= today} or {max(found)}
    if day.weekday is None:
        return set()
    coming = today + timedelta(days=(day.weekday - today.isoweekday() - 1) % 7 + 1)
    if day.loosely == "next":
        return {coming} | in_week(1, day.weekday)
    if day.weekday == today.isoweekday():
        return {today} if day.loosely == "this" else {today, coming}
    return {coming}


def _by_date(day: Day, today: date) -> Iterator[date]:
    assert day.day is not None
    orders = [(day.month, day.day), *([(day.day, day.month or 0)] if day.either_order else [])]
    for calendar in day.calendars:
        year, month = _year_and_month(calendar, today)
        for named_month, number in orders:
            if named_month is None:
                steps = [0, 1] if day.months_ahead is None else [day.months_ahead]
                months = [divmod(year * 12 + month - 1 + step, 12) for step in steps]
                options = [_date(calendar, y, m + 1, number) for y, m in months]
            else:
                steps = [0, 1] if day.years_ahead is None else [day.years_ahead]
                years = [day.year] if day.year else [year + step for step in steps]
                options = [_date(calendar, each, named_month, number) for each in years]
            yield from [each for each in options if each and (each >= today or len(options) == 1)][:1]


def _date(calendar: Calendar, year: int, month: int, day: int) -> date | None:
    if day == -1:
        return next(filter(None, (_date(calendar, year, month, last) for last in (31, 30, 29, 28))), None)
    if calendar == "gregorian":
        try:
            return date(year, month, day) if 2000 <= year <= 8000 else None
        except ValueError:
            return None
    if not (1378 <= year <= 1500 and 1 <= month <= 12 and 1 <= day <= 30 + (month <= 6)):
        return None
    found = solar_new_year(year) + timedelta(days=30 * (month - 1) + min(month - 1, 6) + day - 1)
    return found if found < solar_new_year(year + 1) else None


def _year_and_month(calendar: Calendar, today: date) -> tuple[int, int]:
    if calendar == "gregorian":
        return today.year, today.month
    return solar_date(today)[:2]
