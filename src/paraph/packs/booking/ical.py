"""iCalendar files, and the private feeds that calendar programs subscribe to."""

import secrets
from collections.abc import Iterable
from datetime import timedelta
from hashlib import sha256

from sqlalchemy import ColumnElement, select

from paraph import Gate
from paraph.packs.booking.bookings import Booking, booking, find
from paraph.packs.booking.resources import all_resources, resource
from paraph.packs.booking.tables import bookings, feeds
from paraph.packs.booking.words import sentence, trouble_label
from paraph.sdk.actions import NotFound, in_language, visible
from paraph.sdk.people import active_person, principal
from paraph.sdk.tables import Transaction

MEDIA_TYPE = "text/calendar; charset=utf-8"
_STATUS = {"held": "TENTATIVE", "active": "CONFIRMED", "cancelled": "CANCELLED"}
_HISTORY = timedelta(days=90)


def _calendar(gate: Gate, listed: Iterable[Booking], viewer: str, tx: Transaction, name: str | None) -> bytes:
    from icalendar import Calendar, Event

    calendar = Calendar()
    for key, text in {"prodid": "-//Paraph//Booking//EN", "version": "2.0", "x-wr-calname": name}.items():
        if text:
            calendar.add(key, text)
    places, language = {each.id: each for each in all_resources(tx.db)}, principal(tx, viewer).language
    for each in listed:
        event, place = Event(), places[each.resource]
        summary = visible(each.title_for(viewer) or f"{each.resource}: booked")
        properties = {
            "uid": f"{each.id}@{gate.id.replace('/', '-')}",
            "sequence": each.sequence,
            "dtstamp": each.changed_at or tx.now,
            "dtstart": each.start,
            "dtend": each.end,
            "summary": summary,
            "location": each.resource,
            "status": _STATUS[each.status],
        }
        if why := each.trouble(place, tx.now):
            label = in_language(trouble_label(each.is_shut_out(place, tx.now)), language)
            description = in_language(sentence(why), language)
            properties |= {
                "summary": f"{label}: {summary}",
                "description": description,
                "status": "TENTATIVE",
            }
        for key, value in properties.items():
            event.add(key, value)
        calendar.add_component(event)
    return bytes(calendar.to_ical())


def booking_file(gate: Gate, id: str, owner: str | None = None) -> bytes:
    """One booking, as its owner sees it."""
    with gate.transaction() as tx:
        found = booking(tx.db, id, owner)
        return _calendar(gate, [found], found.owner, tx, None)


def _digest(secret: str) -> str:
    return sha256(visible(secret).encode()).hexdigest()


def _own(person: str, of: str | None) -> ColumnElement[bool]:
    return (feeds.c.person == person) & (feeds.c.resource == (of or ""))


def subscriptions(tx: Transaction, person: str) -> list[str]:
    """The resources of which a person has a feed. An empty name stands for their own bookings."""
    query = select(feeds.c.resource).where(feeds.c.person == person).order_by(feeds.c.resource)
    return list(tx.db.scalars(query))


def new_feed(gate: Gate, person: str, of: str | None = None) -> str:
    """The path of a feed of a person's bookings, or of a resource's. It replaces their earlier one."""
    secret = secrets.token_urlsafe(24)
    with gate.transaction(write=True) as tx:
        active_person(tx, person)
        of = of and resource(tx.db, of).id
        tx.db.execute(feeds.delete().where(_own(person, of)))
        tx.db.execute(feeds.insert(), {"person": person, "resource": of or "", "digest": _digest(secret)})
        tx.log("feed.created", person, subject=of or person)
    return f"/feeds/{secret}.ics"


def revoke_feed(gate: Gate, person: str, of: str | None = None) -> None:
    with gate.transaction(write=True) as tx:
        of = of and resource(tx.db, of).id
        if not tx.db.execute(feeds.delete().where(_own(principal(tx, person).id, of))).rowcount:
            raise NotFound("unknown_feed", f"{person} has no such feed.", "Nothing is left to do.")
        tx.log("feed.revoked", person, subject=of or person)


def feed(gate: Gate, secret: str) -> bytes:
    """Cancelled bookings stay in a feed, marked so, which is how a calendar learns to drop them."""
    with gate.transaction() as tx:
        found = tx.db.execute(feeds.select().where(feeds.c.digest == _digest(secret))).first()
        if found is None or not principal(tx, found.person).active:
            raise NotFound("unknown_feed", "There is no such feed.", "Make a new link under My bookings.")
        whose = bookings.c.resource == found.resource if found.resource else bookings.c.owner == found.person
        listed = find(tx.db, whose, bookings.c.status != "held", bookings.c.starts > tx.now - _HISTORY)
        return _calendar(gate, listed, found.person, tx, found.resource or f"Bookings of {found.person}")
