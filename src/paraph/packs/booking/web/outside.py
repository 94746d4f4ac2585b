"""What calendar programs read. A feed's address is its only credential."""

from fastapi import APIRouter, Response

from paraph.packs.booking import ical
from paraph.sdk.pages import TheGate

router = APIRouter(include_in_schema=False)


@router.get("/feeds/{secret}.ics")
def feed(gate: TheGate, secret: str) -> Response:
    return Response(ical.feed(gate, secret), media_type=ical.MEDIA_TYPE)
