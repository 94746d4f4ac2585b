import re

import pytest

from tests.web.pages import tour
from tests.web.pages.browsing import axe

pytestmark = pytest.mark.needs("chromium", "pages/node_modules/axe-core")
SIZE = "(({scrollWidth, scrollHeight}) => [scrollWidth, scrollHeight])(document.documentElement)"
WEIGHT = "performance.getEntries().reduce((sum, each) => sum + (each.decodedBodySize ?? 0), 0)"


def test_every_page_is_accessible_small_and_fits_a_desktop_and_a_phone(server, browse):
    stops = tour.furnish(server)
    for look in ("desktop", "persian-phone"):
        language, options = tour.LOOKS[look]
        page, screen = browse(server, locale=language, **options), options["viewport"]
        origins = set()
        page.on("request", lambda request, seen=origins: seen.add(request.url.split("/")[2]))
        for name in tour.walk(server, page, stops, language):
            where = f"{look} {name}"
            assert ("Not found" in page.title()) == (name == "not-found") or language != "en", where
            assert page.locator("html").get_attribute("dir") == {"en": "ltr", "fa": "rtl"}[language], where
            assert page.evaluate(WEIGHT) < 100_000, where
            width, height = page.evaluate(SIZE)
            assert width == screen["width"], where
            if name.startswith("card") and look == "desktop":
                assert height == screen["height"], where
                above = page.locator(".title, .rows, .revised, .grounds").all_inner_texts()
                # The revised card also has two alerts, a cut value, two earlier values and a comment.
                most = 120 if name == "card-revised" else 100
                assert len(re.findall(r"\S*\w\S*", " ".join(above))) <= most, where
            assert axe(page) == [], where
        assert origins == {server.url.split("/")[2]}
