import re
from datetime import date, timedelta

import pytest

from paraph import State
from tests.web.pages.browsing import axe
from tests.web.serving import eventually

pytestmark = pytest.mark.databases("sqlite")
DAY = date.today() + timedelta(days=20)  # noqa: DTZ011
FORM = {
    "key": "k",
    "what": "room:jade",
    "day": DAY,
    "time": "10:00",
    "minutes": 60,
    "timezone": "Asia/Taipei",
}


@pytest.fixture
def post(server):
    def send(http, path, **fields):
        page = http.post(path, data={name: str(each) for name, each in fields.items()}, follow_redirects=True)
        if page.url.path.startswith("/runs/"):  # The server executes a run after it has answered.
            run = page.url.path.removeprefix("/runs/")
            eventually(lambda: server.gate.get(run).state is not State.READY)
        return page

    return send


def test_calendar_shows_only_ones_own_titles(server, client, post):
    alice, bob = client(server, "alice"), client(server, "bob")
    post(alice, "/booking/form", **FORM, title="<b>Layoffs")
    post(alice, "/booking/form", **FORM | {"key": "long", "time": "13:00", "minutes": 180}, title="Merger")
    for query in (f"day={DAY}", f"day={DAY}&show=week+jade"):
        own, other = (each.get(f"/booking/calendar?{query}").text for each in (alice, bob))
        assert "&lt;b&gt;Layoffs" in own
        assert [word in other for word in ("Booked", "Held", "Layoffs", "Merger")] == [
            True,
            True,
            False,
            False,
        ]


def test_own_booking_is_changed_downloaded_and_cancelled_and_anothers_is_not_found(server, client, post):
    alice, bob = client(server, "alice"), client(server, "bob")
    for _ in range(2):
        post(alice, "/booking/form", **FORM, repeat="FREQ=DAILY", until=DAY + timedelta(days=1))
    first, _ = re.findall(r'"(/booking/mine/bk_\w+)\.ics"', alice.get("/booking/mine").text)
    assert [bob.get(first + end).status_code for end in ("", ".ics")] == [404, 404]
    assert alice.get(first).status_code == 200
    post(alice, first, key="c", place="hall", day=DAY, time="11:00", minutes=30, people=20)
    assert "LOCATION:hall" in alice.get(f"{first}.ics").text
    [link] = set(re.findall(r"/feeds/[\w-]+\.ics", post(alice, "/booking/feeds").text))
    post(alice, f"{first}/cancel", key="x", whole_series="true")
    assert bob.get(link).text.count("STATUS:CANCELLED") == 2
    post(alice, "/booking/feeds/revoke")
    assert bob.get(link).status_code == 404


def test_only_an_admin_manages_resources(server, client, post):
    erin, alice = client(server, "erin"), client(server, "alice")
    van = {
        "id": "van",
        "new": "yes",
        "type": "vehicle",
        "capacity": 8,
        "timezone": "Asia/Taipei",
        "days": "mon-fri",
    }
    assert [post(each, "/admin/resources/edit", **van).status_code for each in (alice, erin, erin)] == [
        403,
        200,
        409,
    ]
    assert "mon, tue" in erin.get("/admin/resources/edit?id=van").text
    file = {"file": ("r.csv", erin.get("/admin/resources/export").content.replace(b"van", b"bus"))}
    assert alice.post("/admin/resources/import", files=file).status_code == 403
    assert "Added: " in erin.post("/admin/resources/import", files=file).text
    assert "bus" in alice.get("/booking/request").text


@pytest.mark.needs("chromium", "pages/node_modules/axe-core")
def test_sentence_and_calendar_lead_to_bookings_in_a_browser(server, browse):
    page = browse(server, "alice")
    page.goto("/booking")
    page.get_by_role("textbox", name="Say what you need").fill("明天下午晚一點要一間有投影機的會議室，十個人")
    page.get_by_role("button", name="Ask").click()
    page.get_by_role("button", name="16:30–17:30").wait_for()
    assert axe(page) == []
    page.get_by_role("button", name="16:30–17:30").click()
    page.get_by_text("read by the built-in reader").wait_for()
    page.goto(f"/booking/calendar?day={DAY}")
    assert axe(page) == []
    page.get_by_role("button", name=re.compile("Book maple .* 09:30")).click()
    page.wait_for_url("**/runs/*")
    page.goto("/booking/mine")
    assert [page.get_by_role("cell", name=room).count() for room in ("jade", "maple")] == [1, 1]
    assert axe(page) == []
