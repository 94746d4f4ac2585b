"""The pack's pages, and its routes for agents and calendar programs."""

from pathlib import Path

from fastapi import APIRouter

from paraph import Run, State
from paraph.packs.booking.web import admin, calendar, mine, notices, outside, requesting
from paraph.sdk.pages import N_, Link, Pages, Visit

router = APIRouter(lifespan=notices.lifespan)
for module in (requesting, calendar, mine, admin, outside):
    router.include_router(module.router)


def _run_links(visit: Visit, run: Run) -> list[Link]:
    if not (run.action.endswith("_booking") and run.state is State.SUCCEEDED):
        return []
    links = [Link(N_("My bookings"), "/booking/mine")]
    if run.action == "create_booking" and run.requester == visit.person.id:
        links.insert(0, Link(N_("Change or cancel"), f"/booking/mine/{run.result['booking']}"))
    return links


pages = Pages(
    router,
    folder=Path(__file__).parent,
    navigation=[Link(N_("Booking"), "/booking", order=40)],
    admin=[Link(N_("Resources"), "/admin/resources", roles=("admin",))],
    run_links=_run_links,
)
