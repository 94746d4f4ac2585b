import re

import pytest

from tests.web.pages import tour
from tests.web.pages.browsing import axe

pytestmark = [pytest.mark.needs("chromium", "pages/node_modules/axe-core"), pytest.mark.timeout(600)]
SIZE = "(({scrollWidth, scrollHeight}) => [scrollWidth, scrollHeight])(document.documentElement)"
WEIGHT = "performance.getEntries().reduce((sum, each) => sum + (each.decodedBodySize ?? 0), 0)"
# The rows end above the buttons, and the buttons are on the first screen.
IN_REACH = """{
  const box = (selector) => [...document.querySelectorAll(selector)].at(-1).getBoundingClientRect();
  const controls = box("#decide");
  box(".title, .rows").bottom <= Math.min(controls.top, innerHeight)
    && (!document.querySelector("form[data-form=main]") || controls.bottom <= innerHeight + 1);
}"""
# Between them these have every colour of the dark theme, and every layout that a phone changes.
ON_A_PHONE = {
    "inbox",
    "card",
    "card-exhibits",
    "card-revised",
    "card-done",
    "diff",
    "history",
    "profile",
    "tokens",
}
# These draw nothing that another stop does not.
ALIKE = {
    "card-requester",
    "card-booking",
    "card-confirm",
    "card-sent-back",
    "card-plan",
    "log",
    "requests",
    "agent",
}


def test_on_a_desktop_every_page_is_accessible_and_small_and_every_card_is_one_screen(server, browse):
    page, origins = browse(server), set()
    page.on("request", lambda request: origins.add(request.url.split("/")[2]))
    for name in tour.walk(server, page, tour.furnish(server), "en"):
        assert page.evaluate(WEIGHT) < 100_000, name
        if name.startswith("card"):
            assert page.evaluate(SIZE) == [1280, 720] or page.locator(".exhibit").count(), name
            assert page.evaluate(IN_REACH), name
            above = " ".join(page.locator(".title, .rows, .revised, .grounds").all_inner_texts())
            # A value that fills its row and is cut takes a card past 100 words, counting every label.
            assert len(re.findall(r"\S*\w\S*", above)) <= (120 if "Cut:" in above else 100), name
        assert name in ALIKE or axe(page) == [], name
    assert origins == {server.url.split("/")[2]}


def test_on_a_phone_in_dark_persian_pages_are_accessible_and_nothing_spills_sideways(server, browse):
    language, options = tour.LOOKS["persian-phone"]
    page = browse(server, locale=language, **options)
    stops = [stop for stop in tour.furnish(server) if stop[0] in ON_A_PHONE]
    for name in tour.walk(server, page, stops, language):
        assert page.evaluate("getComputedStyle(document.body).direction") == "rtl", name
        assert page.evaluate(SIZE)[0] == 390, name
        assert not name.startswith("card") or page.evaluate(IN_REACH), name
        assert axe(page) == [], name
