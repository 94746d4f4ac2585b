"""The pack's pages, and its routes for agents and calendar programs."""

from pathlib import Path

from fastapi import APIRouter

from paraph import Run, State
from paraph.packs.booking.web import admin, calendar, mine, outside, requesting
from paraph.sdk.pages import N_, Link, Pages

router = APIRouter()
for module in (requesting, calendar, mine, admin, outside):
    router.include_router(module.router)


def _run_links(_: object, run: Run) -> list[Link]:
    done = run.action.endswith("_booking") and run.state is State.SUCCEEDED
    return [Link(N_("My bookings"), "/booking/mine")] if done else []


pages = Pages(
    router,
    folder=Path(__file__).parent,
    navigation=[Link(N_("Booking"), "/booking", order=40)],
    admin=[Link(N_("Resources"), "/admin/resources", roles=("admin",))],
    run_links=_run_links,
)
