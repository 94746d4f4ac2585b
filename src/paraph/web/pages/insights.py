"""How much is asked of people, by rule."""

from datetime import timedelta
from typing import Annotated

from babel.units import format_unit
from fastapi import APIRouter, Query, Response

from paraph.audit.insights import GLANCE_SECONDS, READING_BUCKETS, insights
from paraph.domain.people import ADMIN, AUDITOR
from paraph.web.pages.language import N_
from paraph.web.pages.site import Link, Pages
from paraph.web.pages.visit import Visit

router = APIRouter()
pages = Pages(router, navigation=[Link(N_("Insights"), "/insights", roles=(ADMIN, AUDITOR), order=70)])


@router.get("/insights")
def insights_page(visit: Visit, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Response:
    visit.require(ADMIN, AUDITOR)
    with visit.gate.transaction() as tx:
        found = insights(tx, days, visit.zone)

    def span(seconds: float | None) -> str:
        if seconds is not None and seconds < 60:
            return format_unit(round(seconds), "duration-second", "short", locale=visit.language.locale)
        return "—" if seconds is None else visit.language.span(timedelta(seconds=seconds))

    buckets = [*(f"< {span(each)}" for each in READING_BUCKETS), f"≥ {span(READING_BUCKETS[-1])}"]
    return visit.render(
        "insights.html", found=found, days=days, span=span, buckets=buckets, glance=GLANCE_SECONDS
    )
