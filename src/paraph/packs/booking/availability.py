"""Which resources fit a request, when they are free, and what is nearest when none is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Protocol

from sqlalchemy import Connection, bindparam, select

from paraph import Conflict, Invalid
from paraph.packs.booking.bookings import DURING
from paraph.packs.booking.contracts import FindAvailability
from paraph.packs.booking.resources import Resource, all_resources
from paraph.packs.booking.spans import Span, next_quarter_hour, quarter_hour, starts_in, without
from paraph.packs.booking.tables import LIVE, bookings
from paraph.sdk.actions import iso
from paraph.sdk.people import Principal

_ALTERNATIVES = 3
_SEARCHED = (timedelta(hours=3), timedelta(days=1), timedelta(days=7))
_MOST_LISTED = 50
_OTHERS = bookings.c.id != bindparam("besides")
_TAKEN = select(bookings.c.starts, bookings.c.clear).where(*DURING, _OTHERS)
_NEXT_START = (
    select(bookings.c.starts)
    .where(bookings.c.resource == bindparam("resource"), LIVE, bookings.c.clear > bindparam("start"), _OTHERS)
    .order_by(bookings.c.clear)
    .limit(1)
)


class Needs(Protocol):
    @property
    def resource_type(self) -> str: ...
    @property
    def resource(self) -> str | None: ...
    @property
    def timezone(self) -> str | None: ...
    @property
    def capacity(self) -> int: ...
    @property
    def features(self) -> tuple[str, ...]: ...


def fitting(db: Connection, needs: Needs, person: Principal) -> list[Resource]:
    """The resources in the request's zone that are large and equipped enough: a named one, then the best."""
    known = all_resources(db, needs.resource_type)
    named = next((each for each in known if each.id.casefold() == (needs.resource or "").casefold()), None)
    if needs.resource and named is None:
        raise Invalid(
            "unknown_resource",
            f"There is no {needs.resource_type} {needs.resource!r}.",
            "See `paraph resources list`, or leave the choice to Paraph.",
        )
    zone = named.timezone if named else needs.timezone or person.zone
    found = [
        each
        for each in known
        if (each.active or each is named)
        and zone in (None, each.timezone)
        and each.capacity >= needs.capacity
        and set(needs.features) <= set(each.features)
    ]
    found.sort(
        key=lambda each: (each is not named, each.restricts(person), each.capacity, len(each.features))
    )
    if not found or (named and found[0] is not named):
        lacking = " and ".join([f"space for {needs.capacity}", *needs.features])
        subject = (
            f"{named.id} does not have" if named else f"No {needs.resource_type} in {zone or 'any zone'} has"
        )
        raise Invalid("nothing_fits", f"{subject} {lacking}.", "See `paraph resources list`.")
    return found


@dataclass(frozen=True)
class Diary:
    """What is free, as of one moment."""

    db: Connection
    now: datetime
    besides: str = ""
    """A booking that is being moved, and so is not in its own way."""

    def is_free(self, resource: Resource, start: datetime, end: datetime) -> bool:
        asked = {"resource": resource.id, "start": start, "besides": self.besides}
        following: datetime | None = self.db.scalar(_NEXT_START, asked)
        return following is None or end + resource.buffer <= following

    def against_rules(self, resource: Resource, start: datetime, end: datetime) -> str | None:
        return resource.too_soon_or_late(start, self.now) or resource.closed(start, end)

    def gaps(self, resource: Resource, start: datetime, end: datetime) -> Iterator[Span]:
        """The stretches of a period within which any booking would be accepted."""
        earliest, latest = resource.bookable_from(self.now)
        start, end = max(start, earliest), min(end, latest)
        if start >= end:
            return
        asked = {"resource": resource.id, "start": start, "end": end + resource.buffer}
        taken = self.db.execute(_TAKEN, asked | {"besides": self.besides})
        holes = [(first - resource.buffer, clear) for first, clear in taken]
        for first, last in without(resource.open_between(start, end), holes):
            if next_quarter_hour(first) < quarter_hour(last):
                yield next_quarter_hour(first), quarter_hour(last)

    def starts(
        self, candidates: Sequence[Resource], first: datetime, last: datetime, length: timedelta
    ) -> dict[datetime, Resource]:
        """Each start from `first` to `last` at which something is free, with the best such resource."""
        found: dict[datetime, Resource] = {}
        for each in reversed(candidates):
            found |= dict.fromkeys(starts_in(self.gaps(each, first, last + length), length), each)
        return found

    def choose(self, wanted: Sequence[Resource], instead: Sequence[Resource], slot: Span) -> Resource:
        """The first of `wanted` that is free. Raises `Conflict` with the nearest alternatives if none is."""
        for each in wanted:
            if self.is_free(each, *slot) and not self.against_rules(each, *slot):
                return each
        closed = all(self.against_rules(each, *slot) for each in wanted)
        nearest = self._nearest(instead, *slot)
        offers = "; ".join(f"{each.id}, {each.when(start, end)}" for each, start, end in nearest)
        taken = f"{wanted[0].id} is" if len(wanted) == 1 else f"Every {wanted[0].type} that fits is"
        raise Conflict(
            "closed" if closed else "slot_taken",
            f"{self.against_rules(wanted[0], *slot)}." if closed else f"{taken} taken then.",
            f"Free instead: {offers}." if nearest else "Nothing that fits is free within a week of it.",
            alternatives=[
                {"resource": each.id, "start": iso(start), "end": iso(end)} for each, start, end in nearest
            ],
        )

    def _nearest(
        self, candidates: Sequence[Resource], start: datetime, end: datetime
    ) -> list[tuple[Resource, datetime, datetime]]:
        for reach in _SEARCHED:
            free = self.starts(candidates, start - reach, start + reach, end - start)
            if len(free) >= _ALTERNATIVES:
                break
        nearest = sorted(free, key=lambda each: (abs(each - start), start - each))[:_ALTERNATIVES]
        return [(free[each], each, each + (end - start)) for each in nearest]


def free_times(db: Connection, asked: FindAvailability, person: Principal, now: datetime) -> dict[str, Any]:
    """The best-fitting resources that have a long enough gap, and their gaps. It names no booking."""
    diary, length = Diary(db, now), timedelta(minutes=asked.duration_minutes)
    listed: list[dict[str, Any]] = []
    for each in fitting(db, asked, person)[: 1 if asked.resource else None]:
        gaps = [gap for gap in diary.gaps(each, asked.start, asked.end) if gap[1] - gap[0] >= length]
        if gaps and len(listed) == _MOST_LISTED:
            return {"resources": listed, "more": True}
        if gaps:
            described = each.model_dump(mode="json", include={"id", "capacity", "features", "timezone"})
            free = [{"start": iso(start), "end": iso(end)} for start, end in gaps]
            listed.append(described | {"restricted": each.restricts(person), "free": free})
    return {"resources": listed, "more": False}
