"""A person's own bookings and calendar feeds."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from paraph.packs.booking import ical
from paraph.packs.booking.bookings import booking, upcoming
from paraph.packs.booking.resources import all_resources, resource
from paraph.packs.booking.web.requesting import LENGTHS, Number, Text, new_key, propose
from paraph.sdk.pages import Visit

router = APIRouter(prefix="/booking", include_in_schema=False)
_PAGE = 50


def _page(visit: Visit, link: str | None = None, start: int = 0) -> Response:
    with visit.gate.transaction() as tx:
        own = upcoming(tx.db, visit.person.id, tx.now)
        known, feeds = all_resources(tx.db), ical.subscriptions(tx, visit.person.id)
    return visit.render(
        "booking/mine.html",
        bookings=own[start : start + _PAGE],
        paging=(len(own), start, _PAGE),
        resources=known,
        feeds=feeds,
        link=link,
        key=new_key(),
    )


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
        found = booking(tx.db, id, visit.person.id)
        place = resource(tx.db, found.resource)
        others = [e for e in all_resources(tx.db, place.type) if e.active and e.timezone == place.timezone]
    lengths = sorted({*LENGTHS, found.minutes})
    values = {"booking": found, "place": place, "others": others, "lengths": lengths, "key": new_key()}
    return visit.render("booking/change.html", status=200, **values)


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
) -> Response:
    with visit.gate.transaction() as tx:
        found = booking(tx.db, id, visit.person.id)
        old = resource(tx.db, found.resource)
    # A booking that is under way keeps a start that could no longer be asked for.
    start = "" if f"{day}T{time}" == f"{old.local(found.start):%Y-%m-%dT%H:%M}" else f"{day}T{time}"
    fields = {"booking": id, "resource": place, "timezone": old.timezone, "start": start, "title": title}
    return propose(visit, "change_booking", fields | {"duration_minutes": minutes, "capacity": people}, key)


@router.post("/mine/{id}/cancel")
def cancel(visit: Visit, id: str, key: Text, whole_series: Annotated[bool, Form()] = False) -> Response:
    return propose(
        visit, "cancel_booking", {"booking": id, "whole_series": whole_series}, f"{key} {id} {whole_series}"
    )


@router.post("/feeds")
def new_feed(visit: Visit, of: Text = "") -> Response:
    return _page(visit, visit.origin + ical.new_feed(visit.gate, visit.person.id, of))


@router.post("/feeds/revoke")
def revoke_feed(visit: Visit, of: Text = "") -> Response:
    ical.revoke_feed(visit.gate, visit.person.id, of)
    return visit.redirect("/booking/mine?saved")
