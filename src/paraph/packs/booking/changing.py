"""Changing and cancelling a booking. The old booking stands until the change succeeds."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from paraph import Conflict, Context, Facts, Failed, Grant, Risk, Row, action
from paraph.packs.booking import holds
from paraph.packs.booking.availability import Diary, fitting
from paraph.packs.booking.bookings import Booking, booking, find, week_minutes
from paraph.packs.booking.contracts import CancelBooking, ChangeBooking, CreateBooking
from paraph.packs.booking.creating import dates
from paraph.packs.booking.resources import Resource, resource
from paraph.packs.booking.spans import without
from paraph.packs.booking.tables import bookings
from paraph.packs.booking.words import TYPES, _
from paraph.sdk.actions import iso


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
    if found.status == "held":
        hint = _("Cancel its run: paraph cancel %(run)s", run=found.run)
        return Conflict("not_active", _("The booking %(id)s is held.", id=found.id), hint)
    return Conflict(
        "not_active", _("The booking %(id)s is cancelled.", id=found.id), _("Nothing is left to do.")
    )


def _ended(found: Booking) -> Conflict:
    return Conflict(
        "ended", _("The booking %(id)s has ended.", id=found.id), _("What has happened stays on record.")
    )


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
        raise _ended(old)
    place = resource(context.db, old.resource)
    new = _wanted(intent, old, place)
    chosen, moved = _placed(intent, old, place, new, context)
    buffer = chosen.buffer if moved else old.clear - old.end
    trouble = None if moved else place.closed(new.start, new.end) or place.lacks(new.capacity, new.features)
    values = {"name": chosen.id, "length": new.end - new.start, "owner": old.owner}
    if old.owner == context.requester.id:
        what = _("Change the booking to %(name)s for %(length)s", **values)
    else:
        what = _("Change %(owner)s's booking to %(name)s for %(length)s", **values)
    was = [place.id, place.when(old.start, old.end)]
    if dropped := sorted(set(old.features) - set(new.features)):
        was.append(_("with %(features)s", features=", ".join(dropped)))
    if intent.title == "" and old.title:
        was.append(_("with a title"))
    return Facts(
        what=what,
        target=holds.described(chosen, new.capacity),
        artifact=Row(label=_("When"), text=chosen.when(new.start, new.end)),
        why=holds.why(intent.title, context),
        tests=holds.checks(chosen, context, trouble),
        impact=Row(label=_("Was"), text=_.join(" · ", was)),
        rollback=Row(label=_("Undo"), text=_("change it back, if that is still free")),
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


def _placed(
    intent: ChangeBooking, old: Booking, place: Resource, new: CreateBooking, context: Context
) -> tuple[Resource, bool]:
    """Where it would be, and whether that takes a new slot. Only a request for more may move it unasked."""
    inside = old.start <= new.start and new.end <= old.end
    asks_no_more = new.capacity <= old.capacity and set(new.features) <= set(old.features)
    if inside and asks_no_more and (intent.resource or place.id).casefold() == place.id.casefold():
        return place, False
    candidates = sorted(
        fitting(context.db, new, context.requester),
        key=lambda each: not intent.resource and each.id != place.id,
    )
    stays = candidates[0].id == place.id
    if stays and inside:
        return place, False
    under_way = stays and new.start == old.start
    diary = (
        diary_for(old, place, context.db, context.now)
        if under_way
        else Diary(context.db, context.now, old.id)
    )
    wanted = candidates[:1] if stays or intent.resource else candidates
    return diary.choose(wanted, candidates, (new.start, new.end)), True


def diary_for(kept: Booking, place: Resource, db: Connection, now: datetime) -> Diary:
    """For a booking that keeps its start, which is never too soon: one under way can be made longer."""
    return Diary(db, min(now, kept.start - timedelta(minutes=place.notice_minutes)), besides=kept.id)


def _seen(old: Booking, chosen: Resource, new: CreateBooking, context: Context) -> dict[str, Any]:
    return {
        "booking": [old.status, old.sequence],
        "open": not chosen.closed(new.start, new.end),
        "fits": not chosen.lacks(new.capacity, new.features),
        "restricted": chosen.restricts(context.requester),
    }


def _observe_change(intent: ChangeBooking, facts: Changed, context: Context) -> dict[str, Any]:
    old, chosen = booking(context.db, intent.booking), resource(context.db, facts.resource)
    new = _wanted(intent, old, chosen)
    if old.status != "active":
        raise _not_active(old)
    if facts.new_slot:
        holds.check_still_possible(chosen, [(new.start, new.end)], new.capacity, new.features)
    return _seen(old, chosen, new, context)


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
    _amend(grant, [intent.booking], slot | details | ({"title": None} if intent.title == "" else {}))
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
        raise Failed(_("The booking is not active."))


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
    if first.status == "active" and first.end <= context.now:
        raise _ended(first)
    booked = resource(context.db, first.resource)
    what = _("Cancel %(owner)s's booking of %(name)s", owner=first.owner, name=booked.id)
    if first is not last:
        what = _(
            "Cancel all %(count)s of %(owner)s's bookings in a series", count=len(found), owner=first.owner
        )
    alone = first.repeats and first is last and not intent.whole_series
    return Facts(
        what=what,
        target=Row(label=TYPES[booked.type], text=f"{booked.id} · {first.id}"),
        artifact=Row(label=_("When"), text=booked.when(first.start, first.end)),
        impact=Row(label=_("Series"), text=_("its other dates stay")) if alone else None,
        rollback=Row(label=_("Undo"), text=_("book it again, if it is still free")),
        exhibits=[dates(booked, [(each.start, each.end) for each in found], {})] if found[1:] else (),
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
