import re
from datetime import date, timedelta
from html import unescape

import pytest

from paraph import State
from tests.packs.booking.office import form_of
from tests.web.pages.browsing import PHONE, axe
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
    page.goto("/booking/mine")
    assert page.get_by_role("listitem").filter(has_text="jade").count() == 1
    assert axe(page) == []


@pytest.mark.needs("chromium", "pages/node_modules/axe-core")
def test_phone_calendar_opens_at_now_shows_what_a_tap_books_and_cancels_on_the_spot(office, serve, browse):
    for id in ("ash", "elm", "fir", "oak", "a room with a long name"):
        office.room(id)
    office.at("2030-01-07T15:10+08:00")
    page = browse(serve(office.gate), "ann", viewport=PHONE)
    page.goto("/booking/calendar")
    slot = page.get_by_role("link", name=re.compile("Book ash .* 16:00"))
    names = [each.bounding_box() for each in page.get_by_role("columnheader").all()[1:]]
    line = page.locator(".now line").bounding_box()
    assert 0 < names[0]["y"] < line["y"] < slot.bounding_box()["y"] < PHONE["height"] - 200
    assert (len({round(each["width"]) for each in names}), slot.bounding_box()["height"] >= 44) == (1, True)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    slot.click()
    page.get_by_role("dialog").get_by_label("Time").select_option(label="16:00–17:30")
    assert (office.bookings(), axe(page)) == ([], [])
    page.get_by_role("button", name="Book").click()
    page.get_by_text("ash · Mon 7 Jan 2030, 16:00–17:30").wait_for()
    assert (office.starts(), axe(page)) == (["01-07 08:00"], [])
    page.get_by_role("button", name="Cancel the booking").click()
    page.get_by_text("Cancelled").wait_for()
    assert office.bookings() == []


def test_taken_slot_offers_buttons_that_keep_the_request(server, client, post):
    alice, bob = client(server, "alice"), client(server, "bob")
    post(bob, "/booking/form", **FORM)
    page = post(alice, "/booking/form", **FORM, title="Plan", people=3)
    address, hidden = form_of(page, "/instead")
    first, *_ = re.findall(r'name="fields" value="([^"]*)"', page.text)
    post(alice, address, **hidden, fields=unescape(first))
    assert "<bdi>maple</bdi> · <bdi>Plan</bdi>" in alice.get("/booking/mine").text
    assert post(alice, address, **hidden, fields="[").status_code == 422


def test_change_page_drops_a_feature_and_a_title_and_shows_a_waiting_change_once(office, serve, client):
    office.room(features="projector")
    office.room("elm")
    id = office.book("2030-01-08T10:00", features=["projector"], title="Plan").result["booking"]
    ann = client(serve(office.gate), "ann")
    address, hidden = form_of(ann.get(f"/booking/mine/{id}"), id)
    fields = hidden | {"place": "elm", "day": "2030-01-08", "time": "10:00", "minutes": 60, "people": 1}
    ann.post(address, data=fields | {"title": "", "features": ""})
    assert [(each.resource, each.features, each.title) for each in office.bookings()] == [("elm", (), None)]
    ann.post(address, data=fields | {"time": "09:00", "minutes": 180})
    mine = ann.get("/booking/mine").text
    assert re.findall(r"Tue 8 Jan 2030, (\S+)", mine) == ["10:00–11:00", "09:00–12:00"]
    assert mine.count("<li>") == 1
    office.room("elm", active=False)
    assert 'value="elm" selected' in ann.get(address).text


def test_manager_without_the_role_member_is_told_so_and_reaches_anothers_booking(office, serve, client):
    office.room()
    office.box.person("max", "manager", zone="Asia/Taipei")
    id = office.book("2030-01-07T10:00", title="Secret").result["booking"]
    server = serve(office.gate)
    manager, ben = client(server, "max"), client(server, "ben")
    request = manager.get("/booking/request").text
    assert ("needs the role <bdi>member or visitor" in request, "<textarea" in request) == (True, False)
    assert [f"/booking/mine/{id}" in each.get("/booking/calendar").text for each in (manager, ben)] == [
        True,
        False,
    ]
    page = manager.get(f"/booking/mine/{id}")
    address, hidden = form_of(page, id)
    manager.post(
        address,
        data=hidden | {"place": "oak", "day": "2030-01-07", "time": "11:00", "minutes": 60, "people": 1},
    )
    assert ("Secret" in page.text, office.starts(), office.bookings()[0].title) == (
        False,
        ["01-07 03:00"],
        "Secret",
    )
    address, hidden = form_of(page, "/cancel")
    manager.post(address, data=hidden)
    assert office.bookings() == []


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"until": DAY}, "it does not repeat"), ({"day": "2020-01-01"}, "That time has passed")],
)
def test_form_names_what_is_wrong(server, client, post, fields, cause):
    assert cause in post(client(server, "alice"), "/booking/form", **FORM | fields).json()["message"]


def test_finished_booking_reads_in_the_owners_language_and_local_time(office, serve, client):
    office.room()
    office.box.person("zoe", "member", zone="Asia/Taipei", language="fr")
    page = client(serve(office.gate), "zoe").get(f"/runs/{office.book('2030-01-08T10:00', by='zoe').id}").text
    assert re.search(r"Début.*?10:00.*?Fin.*?11:00", page)
    assert "aux heures d’ouverture" in page


def test_calendar_opens_on_tomorrow_once_every_room_has_closed(office, serve, client):
    office.room(opens="08:00", closes="18:00")
    office.gate.people.update("ann", language="fa")
    server = serve(office.gate)
    for now, day, solar in (("17:50", "2030-01-07", "۱۸ دی"), ("18:00", "2030-01-08", "۱۹ دی")):
        office.at(f"2030-01-07T{now}+08:00")
        page = client(server, "ann").get("/booking/calendar").text
        assert (f'name="day" value="{day}"' in page, solar in page) == (True, True)
    assert 'day=2030-01-07">امروز' in page
