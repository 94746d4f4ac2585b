"""Changing and cancelling a booking. The old booking stands until the change succeeds."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel

from paraph import Conflict, Context, Facts, Failed, Grant, Risk, Row, action
from paraph.packs.booking import holds
from paraph.packs.booking.availability import Diary, fitting
from paraph.packs.booking.bookings import Booking, booking, find, week_minutes
from paraph.packs.booking.contracts import CancelBooking, ChangeBooking, CreateBooking
from paraph.packs.booking.resources import Resource, resource
from paraph.packs.booking.spans import without
from paraph.packs.booking.tables import bookings
from paraph.sdk.actions import iso, span


class Changed(BaseModel):
    """The booking as it would be."""

    owner: str
    resource: str
    start: datetime
    duration_minutes: int
    buffer_minutes: int
    new_slot: bool
    """It takes a time or a resource that it did not have."""
    restricted: bool
    week_minutes: int

    @property
    def end(self) -> datetime:
        return self.start + timedelta(minutes=self.duration_minutes)

    @property
    def clear(self) -> datetime:
        return self.end + timedelta(minutes=self.buffer_minutes)


def _not_active(found: Booking) -> Conflict:
    hint = (
        f"Cancel its run: paraph cancel {found.run}" if found.status == "held" else "Nothing is left to do."
    )
    return Conflict("not_active", f"The booking {found.id} is {found.status}.", hint)


def _wanted(intent: ChangeBooking, old: Booking, place: Resource) -> CreateBooking:
    kept = old.model_dump(include={"start", "capacity", "features"}) | {"duration_minutes": old.minutes}
    given = intent.model_dump(include=set(kept), exclude_none=True)
    return CreateBooking.model_construct(
        None, **(kept | given), resource_type=place.type, timezone=place.timezone, resource=intent.resource
    )


def _gather_change(intent: ChangeBooking, context: Context) -> Facts:
    old = booking(context.db, intent.booking)
    if old.status != "active":
        raise _not_active(old)
    if old.end <= context.now:
        raise Conflict("ended", f"The booking {old.id} has ended.", "Make a new one.")
    place = resource(context.db, old.resource)
    new = _wanted(intent, old, place)
    # It stays where it is if it still fits there. Only a request for more may move it unasked.
    candidates = sorted(
        fitting(context.db, new, context.requester),
        key=lambda each: not intent.resource and each.id != place.id,
    )
    stays = candidates[0].id == place.id
    moved = not (stays and old.start <= new.start and new.end <= old.end)
    chosen, buffer = place, old.clear - old.end
    if moved:
        # A booking that is under way can be made longer, so its own start is never too soon.
        early = (
            new.start - timedelta(minutes=place.notice_minutes) if stays and new.start == old.start else None
        )
        diary = Diary(context.db, min(context.now, early or context.now), besides=old.id)
        wanted = candidates[:1] if stays or intent.resource else candidates
        chosen = diary.choose(wanted, candidates, (new.start, new.end))
        buffer = chosen.buffer
    whose = "the" if old.owner == context.requester.id else f"{old.owner}'s"
    return Facts(
        what=f"Change {whose} booking to {chosen.id} for {span(new.end - new.start)}",
        target=holds.described(chosen, new.capacity),
        artifact=Row(label="When", text=chosen.when(new.start, new.end)),
        why=holds.why(intent.title, context),
        tests=holds.checks(chosen, context),
        impact=Row(label="Was", text=f"{place.id} · {place.when(old.start, old.end)}"),
        rollback=Row(label="Undo", text="change it back, if that is still free"),
        values=Changed(
            owner=old.owner,
            resource=chosen.id,
            start=new.start,
            duration_minutes=new.duration_minutes,
            buffer_minutes=buffer // timedelta(minutes=1),
            new_slot=moved,
            restricted=chosen.restricts(context.requester),
            week_minutes=week_minutes(context.db, old.owner, chosen, [(new.start, new.end)], besides=old.id),
        ),
        precondition=_seen(old, chosen, new, context),
        deadline=holds.deadline(new.start, context.now) if new.start > context.now else old.end,
    )


def _seen(old: Booking, chosen: Resource, new: CreateBooking, context: Context) -> dict[str, Any]:
    return {
        "booking": [old.status, old.sequence],
        "open": not chosen.closed(new.start, new.end),
        "fits": chosen.capacity >= new.capacity and set(new.features) <= set(chosen.features),
        "restricted": chosen.restricts(context.requester),
    }


def _observe_change(intent: ChangeBooking, facts: Changed, context: Context) -> dict[str, Any]:
    old, chosen = booking(context.db, intent.booking), resource(context.db, facts.resource)
    return _seen(old, chosen, _wanted(intent, old, chosen), context)


def _hold_change(intent: ChangeBooking, facts: Changed, context: Context) -> None:
    """Hold what the old booking does not cover already."""
    old = booking(context.db, intent.booking)
    covered = [(old.start, old.clear)] if old.resource == facts.resource else []
    row = {"resource": facts.resource, "owner": old.owner, "title": old.title}
    pieces = [
        {"starts": start, "ends": facts.end if start < facts.end < clear else clear, "clear": clear}
        for start, clear in without([(facts.start, facts.clear)], covered)
    ]
    holds.hold(context, [row | piece for piece in pieces])


@action(
    ChangeBooking,
    kind="transactional",
    risk=Risk(hard_to_undo=False, sensitive=False, unsafe_to_repeat=False),
    gather=_gather_change,
    facts=Changed,
    observe=_observe_change,
    hold=_hold_change,
    release=holds.release,
)
def change_booking(grant: Grant[ChangeBooking]) -> dict[str, Any]:
    """Move a booking, or change its length, resource, number of people, features or title."""
    intent, facts = grant.intent, grant.facts
    holds.release(grant.run, grant.db)
    slot = {"resource": facts.resource, "starts": facts.start, "ends": facts.end, "clear": facts.clear}
    details = intent.model_dump(include={"capacity", "features", "title"}, exclude_none=True)
    _amend(grant, [intent.booking], slot | details)
    return {
        "booking": intent.booking,
        "resource": facts.resource,
        "start": iso(facts.start),
        "end": iso(facts.end),
    }


def _amend(grant: Grant[Any], ids: list[str], values: dict[str, Any]) -> None:
    active = bookings.update().where(bookings.c.id.in_(ids), bookings.c.status == "active")
    amended = active.values(**values, sequence=bookings.c.sequence + 1, changed_at=grant.now)
    if grant.db.execute(amended).rowcount != len(ids):
        raise Failed("The booking is not active.")


class Owned(BaseModel):
    owner: str
    resource: str
    bookings: tuple[str, ...]


def _gather_cancellation(intent: CancelBooking, context: Context) -> Facts:
    named = booking(context.db, intent.booking)
    found = [named]
    if intent.whole_series:
        to_come = (bookings.c.status == "active") & (bookings.c.ends > context.now)
        found = find(context.db, bookings.c.run == named.run, to_come) or found
    first, last = found[0], found[-1]
    if first.status != "active" and context.requester.id == first.owner:
        raise _not_active(first)
    booked = resource(context.db, first.resource)
    what, when = f"Cancel {first.owner}'s booking of {booked.id}", booked.when(first.start, first.end)
    if first is not last:
        what = f"Cancel all {len(found)} of {first.owner}'s bookings in a series"
        when += f" · last on {booked.local(last.start):%a %d %b %Y}"
    return Facts(
        what=what,
        target=Row(label=booked.type.title(), text=f"{booked.id} · {first.id}"),
        artifact=Row(label="When", text=when),
        impact=Row(label="Series", text="its other dates stay") if first.repeats and first is last else None,
        rollback=Row(label="Undo", text="book it again, if it is still free"),
        values=Owned(owner=first.owner, resource=first.resource, bookings=tuple(each.id for each in found)),
        precondition={
            "status": first.status,
            "resource": booked.id,
            "start": iso(first.start),
            "versions": [each.sequence for each in found],
        },
    )


@action(
    CancelBooking,
    kind="transactional",
    risk=Risk(hard_to_undo=False, sensitive=False, unsafe_to_repeat=False),
    gather=_gather_cancellation,
    facts=Owned,
)
def cancel_booking(grant: Grant[CancelBooking]) -> dict[str, Any]:
    """Cancel a booking, or what is left of its series."""
    ids = list(grant.facts.bookings)
    _amend(grant, ids, {"status": "cancelled"})
    result = {"booking": grant.intent.booking, "status": "cancelled"}
    return result | ({"bookings": ids} if grant.intent.whole_series else {})
