"""Choosing the resource for a request, or the nearest slots that are free instead."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice

from sqlalchemy import Connection, bindparam, select

from paraph import Conflict, Context, Invalid
from paraph.domain.canonical import iso
from paraph.packs.booking.contracts import GRID, CreateBooking, quarter_hour
from paraph.packs.booking.resources import Resource, all_resources
from paraph.packs.booking.tables import LIVE, bookings

_ALTERNATIVES = 3
_SEARCHED = timedelta(days=7)
_NEXT_START = (
    select(bookings.c.starts)
    .where(bookings.c.resource == bindparam("resource"), LIVE, bookings.c.ends > bindparam("start"))
    .order_by(bookings.c.ends)
    .limit(1)
)


def is_free(db: Connection, resource: str, start: datetime, end: datetime) -> bool:
    following = db.scalar(_NEXT_START, {"resource": resource, "start": start})
    return following is None or end <= following


def choose(intent: CreateBooking, context: Context) -> Resource:
    """The smallest free resource that fits. Raises `Conflict` with alternatives if none is free."""
    fitting = _fitting(intent, context)
    wanted = fitting[:1] if intent.resource else fitting
    closed = [each.closed(intent.start, intent.end, context.now) for each in wanted]
    for each, why_not in zip(wanted, closed, strict=True):
        if not why_not and is_free(context.db, each.id, intent.start, intent.end):
            return each
    nearest = list(islice(_nearest(intent, fitting, context), _ALTERNATIVES))
    offers = "; ".join(f"{each.id}, {each.when(start, end)}" for each, start, end in nearest)
    taken = f"{wanted[0].id} is" if len(wanted) == 1 else f"Every {intent.resource_type} that fits is"
    raise Conflict(
        "closed" if all(closed) else "slot_taken",
        f"{closed[0]}." if all(closed) else f"{taken} taken then.",
        f"Free instead: {offers}." if nearest else "Nothing that fits is free within a week of it.",
        alternatives=[
            {"resource": each.id, "start": iso(start), "end": iso(end)} for each, start, end in nearest
        ],
    )


def _fitting(intent: CreateBooking, context: Context) -> list[Resource]:
    """The resources in the request's zone that are large and equipped enough, best first."""
    known = [each for each in all_resources(context.db) if each.type == intent.resource_type]
    named = next((each for each in known if each.id.casefold() == (intent.resource or "").casefold()), None)
    if intent.resource and named is None:
        raise Invalid(
            "unknown_resource",
            f"There is no {intent.resource_type} {intent.resource!r}.",
            "See `paraph resources list`, or leave the choice to Paraph.",
        )
    zone = named.timezone if named else intent.timezone or context.requester.zone
    fitting = [
        each
        for each in known
        if zone in (None, each.timezone)
        and each.capacity >= intent.capacity
        and set(intent.features) <= set(each.features)
    ]
    if not fitting or (named and named not in fitting):
        needs = " and ".join([f"space for {intent.capacity}", *intent.features])
        subject = (
            f"{named.id} does not have" if named else f"No {intent.resource_type} in {zone or 'any zone'} has"
        )
        raise Invalid("nothing_fits", f"{subject} {needs}.", "See `paraph resources list`.")
    return sorted(fitting, key=lambda each: (each is not named, each.capacity, len(each.features)))


def _nearest(
    intent: CreateBooking, fitting: list[Resource], context: Context
) -> Iterator[tuple[Resource, datetime, datetime]]:
    """The best free resource at each start, nearest start first."""
    for step in sorted(range(-_SEARCHED // GRID, _SEARCHED // GRID + 1), key=lambda step: (abs(step), -step)):
        start, end = intent.start + step * GRID, intent.end + step * GRID
        for each in fitting if start >= quarter_hour(context.now) else ():
            if not each.closed(start, end, context.now) and is_free(context.db, each.id, start, end):
                yield each, start, end
                break
