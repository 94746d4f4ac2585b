"""Making a booking or a series of them. The slots are held from the moment that the card is drawn."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel

from paraph import Attachment, Conflict, Context, Facts, Failed, Grant, Risk, Row, action
from paraph.packs.booking import holds
from paraph.packs.booking.availability import Diary, fitting
from paraph.packs.booking.bookings import week_minutes
from paraph.packs.booking.contracts import CreateBooking
from paraph.packs.booking.resources import Resource, resource
from paraph.packs.booking.series import local_starts
from paraph.packs.booking.tables import bookings
from paraph.sdk.actions import invalid_field, iso, moments, span

_ACTIVATE = bookings.update().where(holds.HELD).values(status="active")
_ACTIVATED = _ACTIVATE.returning(bookings.c.starts, bookings.c.ends, bookings.c.resource, bookings.c.id)
Clashes = dict[datetime, str]
"""Why each of some occurrences, by its time on the wall clock, cannot be booked."""


class Chosen(BaseModel):
    resource: str
    starts: tuple[datetime, ...]
    buffer_minutes: int
    occurrences: int
    clashes: int
    """How many occurrences of a series are left out."""
    new_slot: bool = True
    """So that one rule can cover making a booking and moving one."""
    restricted: bool
    """The resource is kept for roles that the requester does not hold."""
    week_minutes: int
    """What the requester would have of this type of resource in their fullest week, for quotas."""


def gather(intent: CreateBooking, context: Context, most_occurrences: int = 366) -> Facts:
    diary, length = Diary(context.db, context.now), intent.end - intent.start
    candidates = fitting(context.db, intent, context.requester)
    wanted = candidates[:1] if intent.resource else candidates
    if intent.repeat:
        chosen, starts, clashes = _series(intent, diary, wanted, most_occurrences)
    else:
        chosen, starts, clashes = (
            diary.choose(wanted, candidates, (intent.start, intent.end)),
            [intent.start],
            {},
        )
    slots = [(start, start + length) for start in starts]
    restricted = chosen.restricts(context.requester)
    what, when, listing = f"Book {chosen.id} for {span(length)}", chosen.when(*slots[0]), []
    if intent.repeat:
        what += f", {len(starts)} times" if len(starts) > 1 else ", once"
        when += f" · last on {chosen.local(starts[-1]):%a %d %b %Y}"
        listing = [f"Left out: {wall:%a %d %b %Y}: {why}" for wall, why in clashes.items()]
        listing += [chosen.when(*slot) for slot in slots]
    if clashes:
        days = ", ".join(f"{wall:%d %b}" for wall in clashes)
        what = f"{len(clashes)} of {len(starts) + len(clashes)} dates clash and are left out: {days}. {what}"
    return Facts(
        what=Row(text=what, warning=bool(clashes)),
        target=holds.described(chosen, intent.capacity),
        artifact=Row(label="When", text=when),
        why=holds.why(intent.title, context),
        tests=holds.checks(chosen, context),
        impact=Row(label="Repeats", text=intent.repeat) if intent.repeat else None,
        rollback=Row(label="Undo", text="cancel one date or all" if intent.repeat else "cancel the booking"),
        values=Chosen(
            resource=chosen.id,
            starts=tuple(starts),
            buffer_minutes=chosen.buffer_minutes,
            occurrences=len(starts),
            clashes=len(clashes),
            restricted=restricted,
            week_minutes=week_minutes(context.db, context.requester.id, chosen, slots),
        ),
        precondition={"open": True, "fits": True, "restricted": restricted},
        deadline=holds.deadline(starts[0], context.now),
        attachments=[Attachment("dates.txt", "\n".join(listing).encode())] if listing else (),
    )


def _series(
    intent: CreateBooking, diary: Diary, wanted: list[Resource], limit: int
) -> tuple[Resource, list[datetime], Clashes]:
    """The resource that is free on most of the dates, the starts that it can take, and the others."""
    zone, length = intent.timezone or "", intent.end - intent.start
    try:
        walls = local_starts(intent.repeat or "", intent.start, zone, limit)
    except ValueError as error:
        raise invalid_field("repeat", str(error)) from None
    # The first start is a moment already, even if the clocks show its time twice.
    times = {wall: moments(wall, zone) for wall in walls} | {walls[0]: [intent.start]}
    best: tuple[Resource, list[datetime], Clashes] | None = None
    for each in wanted:
        starts, clashes = list[datetime](), Clashes()
        for wall, found in times.items():
            if len(found) != 1:
                clashes[wall] = f"the clocks {'repeat' if found else 'skip'} {wall:%H:%M}"
            elif starts and found[0] < starts[-1] + length + each.buffer:
                clashes[wall] = "the occurrence before it has not ended"
            elif why := diary.against_rules(each, found[0], found[0] + length):
                clashes[wall] = why
            elif not diary.is_free(each, found[0], found[0] + length):
                clashes[wall] = f"{each.id} is taken"
            else:
                starts.append(found[0])
            if best and len(clashes) >= len(best[2]):
                break
        else:
            best = each, starts, clashes
            if not clashes:
                break
    assert best is not None
    if not best[1]:
        raise Conflict(
            "slot_taken",
            f"No date of the series can be booked. On the first, {best[2][walls[0]]}.",
            "Choose another time of day, or another resource.",
            alternatives=[],
        )
    return best


def _observe(intent: CreateBooking, facts: Chosen, context: Context) -> dict[str, bool]:
    """Whether an admin has changed the resource while the request waited."""
    chosen, length = resource(context.db, facts.resource), intent.end - intent.start
    return {
        "open": not any(chosen.closed(start, start + length) for start in facts.starts),
        "fits": chosen.capacity >= intent.capacity and set(intent.features) <= set(chosen.features),
        "restricted": chosen.restricts(context.requester),
    }


def _hold(intent: CreateBooking, facts: Chosen, context: Context) -> None:
    length, buffer = intent.end - intent.start, timedelta(minutes=facts.buffer_minutes)
    row = {
        "resource": facts.resource,
        "owner": context.requester.id,
        "title": intent.title,
        "capacity": intent.capacity,
        "features": intent.features,
        "repeats": intent.repeat is not None,
    }
    slots = [
        {"starts": each, "ends": each + length, "clear": each + length + buffer} for each in facts.starts
    ]
    holds.hold(context, [row | slot for slot in slots])


@action(
    CreateBooking,
    kind="transactional",
    risk=Risk(hard_to_undo=False, sensitive=False),
    gather=gather,
    facts=Chosen,
    observe=_observe,
    hold=_hold,
    release=holds.release,
)
def create_booking(grant: Grant[CreateBooking]) -> dict[str, Any]:
    """Book a room, a desk, a vehicle or equipment, once or as a series."""
    intent, facts = grant.intent, grant.facts
    length = intent.end - intent.start
    signed = {"title": intent.title, "owner": grant.requester, "changed_at": grant.now}
    made = sorted(grant.db.execute(_ACTIVATED, signed | {"holder": grant.run}))
    if [row[:3] for row in made] != [(start, start + length, facts.resource) for start in facts.starts]:
        raise Failed("The slot is no longer held.")
    first = made[0]
    result = {
        "booking": first.id,
        "resource": first.resource,
        "start": iso(first.starts),
        "end": iso(first.ends),
    }
    return result | (
        {"bookings": [row.id for row in made], "left_out": facts.clashes} if intent.repeat else {}
    )
