"""The calendar: a day of several resources, or a week of one. Picking a free slot proposes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from hashlib import sha256
from itertools import groupby
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from babel.dates import format_skeleton
from fastapi import APIRouter, Query, Response

from paraph.packs.booking.availability import Diary
from paraph.packs.booking.bookings import Booking, during
from paraph.packs.booking.resources import Resource, all_resources, resource
from paraph.packs.booking.spans import GRID, GRID_MINUTES, moments_at, starts_in
from paraph.packs.booking.web.requesting import LENGTHS, Number, Text, new_key, propose
from paraph.sdk.actions import iso
from paraph.sdk.pages import Visit

router = APIRouter(prefix="/booking/calendar", include_in_schema=False)
_COLUMNS = 8


@dataclass(frozen=True)
class Cell:
    kind: Literal["free", "held", "active", "closed"]
    rows: int
    start: datetime | None
    booking: Booking | None


@dataclass(frozen=True)
class Column:
    resource: Resource
    day: date
    cells: dict[int, Cell]
    """By the minute of the day at which each begins."""


def _cells(diary: Diary, place: Resource, day: date, minutes: range) -> Iterator[tuple[int, Cell]]:
    starts = {each: next(iter(moments_at(day, each, place.timezone)), None) for each in minutes}
    first, *_, last = (each for each in starts.values() if each)
    free = set(starts_in(diary.gaps(place, first, last + GRID), GRID))
    booked = during(diary.db, place.id, first, last + GRID)

    def state(minute: int) -> Booking | int | None:
        """A booking, or the half-hour in which it is free."""
        start = starts[minute]
        over = (each for each in booked if start and each.start <= start < each.end)
        return minute // 30 if start in free else next(over, None)

    for found, run in groupby(minutes, state):
        rows = list(run)
        if isinstance(found, Booking):
            yield rows[0], Cell("held" if found.status == "held" else "active", len(rows), None, found)
        else:
            yield rows[0], Cell("closed" if found is None else "free", len(rows), starts[rows[0]], None)


def _hours(shown: list[Resource]) -> range:
    first = min(int(each.opens[:2]) for each in shown)
    last = max(int(each.closes[:2]) + (each.closes[3:] != "00") for each in shown)
    return range(60 * first, 60 * last, GRID_MINUTES)


@router.get("")
def calendar(
    visit: Visit,
    day: Annotated[date | None, Query(ge=date(2000, 1, 8), le=date(8999, 1, 1))] = None,
    show: str = "",
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """`show` is `TYPE ZONE` for a day of those resources, or `week ID`."""
    with visit.gate.transaction() as tx:
        known = [each for each in all_resources(tx.db) if each.active]
        known.sort(key=lambda each: (each.timezone != visit.zone, each.type != "room"))
        groups = list(dict.fromkeys(f"{each.type} {each.timezone}" for each in known))
        week = show.startswith("week ")
        show = show if week or show in groups else next(iter(groups), "")
        group = (
            [resource(tx.db, show[5:])] if week else [e for e in known if f"{e.type} {e.timezone}" == show]
        )
        shown = group[start : start + _COLUMNS] or group[:_COLUMNS]
        zone = shown[0].timezone if shown else visit.zone
        day = day or tx.now.astimezone(ZoneInfo(zone)).date()
        begins = day - timedelta(days=(day.weekday() - visit.language.locale.first_week_day) % 7)
        days = [begins + timedelta(days=n) for n in range(7)] if week else [day]
        minutes, diary = _hours(shown) if shown else range(0), Diary(tx.db, tx.now)
        columns = [Column(each, on, dict(_cells(diary, each, on, minutes))) for each in shown for on in days]
    return visit.render(
        "booking/calendar.html",
        columns=columns,
        minutes=minutes,
        day=day,
        step=timedelta(days=len(days)),
        named=lambda each: format_skeleton("MMMEd", each, locale=visit.language.locale),
        iso=iso,
        week=week,
        show=show,
        groups=groups,
        known=known,
        zone=zone,
        paging=(len(group), start, _COLUMNS),
        lengths=LENGTHS,
        key=new_key(),
    )


@router.post("")
def pick(visit: Visit, key: Text, slot: Text, minutes: Number, title: Text = "") -> Response:
    start, _, id = slot.partition(" ")
    with visit.gate.transaction() as tx:
        place = resource(tx.db, id)
    fields = {"resource_type": place.type, "resource": place.id, "start": start, "duration_minutes": minutes}
    # One page offers many slots, and each is a request of its own.
    return propose(
        visit,
        "create_booking",
        fields | {"title": title},
        sha256(f"{key} {slot} {minutes}".encode()).hexdigest(),
    )
