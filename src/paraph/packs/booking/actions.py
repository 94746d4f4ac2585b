"""Making and cancelling a booking. Both write in the gate's own transaction."""

import secrets
from datetime import timedelta
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, bindparam

from paraph import Conflict, Context, Facts, Failed, Grant, Risk, Row, action
from paraph.domain.canonical import iso
from paraph.domain.errors import NotFound
from paraph.domain.text import span
from paraph.packs.booking.availability import choose
from paraph.packs.booking.bookings import find
from paraph.packs.booking.contracts import GRID, CancelBooking, CreateBooking
from paraph.packs.booking.resources import resource
from paraph.packs.booking.tables import bookings

_HELD = (bookings.c.run == bindparam("holder")) & (bookings.c.status == "held")
_HOLD = bookings.insert()
_ACTIVATE = bookings.update().where(_HELD).values(status="active").returning(bookings.c.id)
_RELEASE = bookings.delete().where(_HELD)


class Chosen(BaseModel):
    resource: str


def _gather_slot(intent: CreateBooking, context: Context) -> Facts:
    chosen = choose(intent, context)
    length = span(timedelta(minutes=intent.duration_minutes))
    described = " · ".join([chosen.id, f"for {intent.capacity} of {chosen.capacity}", *chosen.features])
    return Facts(
        what=f"Book {chosen.id} for {length}",
        target=Row(label=chosen.type.title(), text=described),
        artifact=Row(label="When", text=chosen.when(intent.start, intent.end)),
        why=Row.claimed(intent.title, "Title") if intent.title else None,
        tests=Row(label="Checks", text="free · within opening hours · held while this waits"),
        rollback=Row(label="Undo", text="cancel the booking"),
        values=Chosen(resource=chosen.id),
        deadline=intent.start if intent.start > context.now else intent.start + GRID,
    )


def _hold(intent: CreateBooking, facts: Chosen, context: Context) -> None:
    row = {
        "id": f"bk_{secrets.token_hex(6)}",
        "resource": facts.resource,
        "starts": intent.start,
        "ends": intent.end,
        "status": "held",
        "owner": context.requester.id,
        "title": intent.title,
        "run": context.run,
    }
    context.db.execute(_HOLD, row)


def _release(run: str, db: Connection) -> None:
    db.execute(_RELEASE, {"holder": run})


@action(
    CreateBooking,
    kind="transactional",
    risk=Risk(hard_to_undo=False, sensitive=False),
    gather=_gather_slot,
    facts=Chosen,
    hold=_hold,
    release=_release,
)
def create_booking(grant: Grant[CreateBooking]) -> dict[str, Any]:
    """Book a room, a desk, a vehicle or equipment."""
    intent = grant.intent
    signed = {"resource": grant.facts.resource, "starts": intent.start, "ends": intent.end}
    id = grant.db.scalar(_ACTIVATE, signed | {"holder": grant.run})
    if id is None:
        raise Failed("The slot is no longer held.")
    return {
        "booking": id,
        "resource": grant.facts.resource,
        "start": iso(intent.start),
        "end": iso(intent.end),
    }


class Owned(BaseModel):
    owner: str
    resource: str


def _gather_booking(intent: CancelBooking, context: Context) -> Facts:
    found = next(iter(find(context.db, bookings.c.id == intent.booking)), None)
    if found is None:
        raise NotFound(
            "unknown_booking", f"There is no booking {intent.booking!r}.", "See `paraph bookings list`."
        )
    if found.status != "active" and context.requester.id == found.owner:
        hint = (
            f"Cancel its run: paraph cancel {found.run}"
            if found.status == "held"
            else "Nothing is left to do."
        )
        raise Conflict("not_active", f"The booking {found.id} is {found.status}.", hint)
    booked = resource(context.db, found.resource)
    return Facts(
        what=f"Cancel {found.owner}'s booking of {booked.id}",
        target=Row(label=booked.type.title(), text=f"{booked.id} · {found.id}"),
        artifact=Row(label="When", text=booked.when(found.start, found.end)),
        rollback=Row(label="Undo", text="book it again, if it is still free"),
        values=Owned(owner=found.owner, resource=found.resource),
        precondition={"status": found.status, "resource": booked.id, "start": iso(found.start)},
    )


@action(
    CancelBooking,
    kind="transactional",
    risk=Risk(hard_to_undo=False, sensitive=False, unsafe_to_repeat=False),
    gather=_gather_booking,
    facts=Owned,
)
def cancel_booking(grant: Grant[CancelBooking]) -> dict[str, Any]:
    """Cancel a booking."""
    active = (bookings.c.id == grant.intent.booking) & (bookings.c.status == "active")
    if not grant.db.execute(bookings.update().where(active).values(status="cancelled")).rowcount:
        raise Failed("The booking is not active.")
    return {"booking": grant.intent.booking, "status": "cancelled"}
