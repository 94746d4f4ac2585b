"""A person's own bookings and calendar feeds. A manager may open anyone's booking."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response

from paraph import Run
from paraph.packs.booking import ical
from paraph.packs.booking.bookings import Booking, booking, upcoming
from paraph.packs.booking.closures import way_out
from paraph.packs.booking.resources import Resource, all_resources, resource
from paraph.packs.booking.web.calendar import address_of
from paraph.packs.booking.web.proposing import LENGTHS, Number, Text, filled, page, propose
from paraph.sdk.actions import iso
from paraph.sdk.pages import Visit
from paraph.sdk.sheets import listed
from paraph.sdk.tables import Transaction

router = APIRouter(prefix="/booking", include_in_schema=False)
_PAGE = 50


@dataclass(frozen=True)
class Entry:
    booking: Booking
    place: Resource
    trouble: str | None
    move: tuple[Resource, datetime, datetime] | None
    """Offered if it is in trouble."""


def _entry(visit: Visit, tx: Transaction, found: Booking, place: Resource) -> Entry:
    trouble = found.trouble(place, tx.now)
    return Entry(
        found, place, trouble, way_out(tx.db, found, place, visit.person, tx.now) if trouble else None
    )


def _waiting_changes(visit: Visit, own: list[Booking]) -> Iterator[tuple[str, Run]]:
    """Each run that holds time for a change, with the booking that it would change."""
    for run in map(visit.gate.get, {each.run for each in own if each.status == "held"}):
        if run.action == "change_booking" and run.brief:
            yield run.brief.intent["booking"], run


def _page(visit: Visit, link: str | None = None, start: int = 0) -> Response:
    with visit.gate.transaction() as tx:
        own = upcoming(tx.db, visit.person.id, tx.now)
    changes = list(_waiting_changes(visit, own))
    own = [each for each in own if not any(each.run == run.id for _, run in changes)]
    with visit.gate.transaction() as tx:
        places, feeds = (
            {each.id: each for each in all_resources(tx.db)},
            ical.subscriptions(tx, visit.person.id),
        )
        own.sort(key=lambda each: not each.trouble(places[each.resource], tx.now))
        entries = [_entry(visit, tx, each, places[each.resource]) for each in own[start : start + _PAGE]]
    pending = [(id, run.id, _proposed(run, places)) for id, run in changes]
    values = {"resources": places.values(), "feeds": feeds, "link": link, "pending": pending, "iso": iso}
    return page(visit, "mine", entries=entries, paging=(len(own), start, _PAGE), **values)


def _proposed(change: Run, places: dict[str, Resource]) -> tuple[str, str]:
    assert change.brief is not None
    facts = change.brief.facts
    start, place = datetime.fromisoformat(facts["start"]), places[facts["resource"]]
    return place.id, place.when(start, start + timedelta(minutes=facts["duration_minutes"]))


def _reachable(visit: Visit, tx: Transaction, id: str) -> tuple[Booking, Resource]:
    """This decides only who sees the page. Policy decides what they may do."""
    found = booking(tx.db, id, None if visit.holds("manager") else visit.person.id)
    return found, resource(tx.db, found.resource)


@router.get("/mine")
def my_bookings(visit: Visit, start: int = 0) -> Response:
    return _page(visit, start=max(start, 0))


@router.get("/mine/{id}.ics")
def booking_file(visit: Visit, id: str) -> Response:
    data = ical.booking_file(visit.gate, id, visit.person.id)
    return Response(data, media_type=ical.MEDIA_TYPE, headers={"Content-Disposition": "attachment"})


@router.get("/mine/{id}")
def change_page(visit: Visit, id: str) -> Response:
    with visit.gate.transaction() as tx:
        found, place = _reachable(visit, tx, id)
        nearby = (each for each in all_resources(tx.db, place.type) if each.timezone == place.timezone)
        others = [each for each in nearby if each.active or each.id == place.id]
        entry, ended = _entry(visit, tx, found, place), found.end <= tx.now
    lengths = sorted({*LENGTHS, found.minutes})
    return page(visit, "change", entry=entry, others=others, lengths=lengths, ended=ended, iso=iso)


@router.post("/mine/{id}")
def change(
    visit: Visit,
    id: str,
    key: Text,
    place: Text,
    day: Text,
    time: Text,
    minutes: Number,
    people: Number,
    title: Text = "",
    features: Text = "",
    emptiable: Text = "",
) -> Response:
    """`emptiable` names the text fields that the form has, since an empty one looks like an absent one."""
    with visit.gate.transaction() as tx:
        found, old = _reachable(visit, tx, id)
    # A booking that is under way keeps a start that could no longer be asked for.
    start = "" if f"{day}T{time}" == f"{old.local(found.start):%Y-%m-%dT%H:%M}" else f"{day}T{time}"
    fields = {"booking": id, "resource": place, "timezone": old.timezone, "start": start, "title": title}
    texts: dict[str, Any] = {"title": title.strip(), "features": listed(features)}
    fields = filled(fields) | {name: each for name, each in texts.items() if name in emptiable.split()}
    return propose(visit, "change_booking", fields | {"duration_minutes": minutes, "capacity": people}, key)


@router.post("/mine/{id}/move")
def move(visit: Visit, id: str, key: Text, place: Text, start: Text = "") -> Response:
    fields = filled({"booking": id, "resource": place, "start": start})
    return propose(visit, "change_booking", fields, key, lambda _: "/booking/mine?saved")


@router.post("/mine/{id}/cancel")
def cancel(
    visit: Visit,
    id: str,
    key: Text,
    whole_series: Annotated[bool, Form()] = False,
    to_calendar: Annotated[bool, Form()] = False,
) -> Response:
    def calendar(run: Run) -> str:
        return address_of(visit, id, run)

    fields = {"booking": id, "whole_series": whole_series}
    return propose(visit, "cancel_booking", fields, key, calendar if to_calendar else None)


@router.post("/feeds")
def new_feed(visit: Visit, of: Text = "") -> Response:
    return _page(visit, visit.origin + ical.new_feed(visit.gate, visit.person.id, of))


@router.post("/feeds/revoke")
def revoke_feed(visit: Visit, of: Text = "") -> Response:
    ical.revoke_feed(visit.gate, visit.person.id, of)
    return visit.redirect("/booking/mine?saved")
