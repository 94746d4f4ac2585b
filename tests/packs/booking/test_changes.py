"""What a request is told when it cannot be met, and what a change may and may not do."""

import pytest

from paraph import State
from tests.refusal import refused

pytestmark = pytest.mark.databases("sqlite")
DAY = "2030-01-08"


def test_daily_series_of_whole_days_keeps_every_date_when_the_clocks_change(office):
    office.in_chicago()
    office.book("2027-03-13T00:00", 1440, timezone="America/Chicago", repeat="FREQ=DAILY;COUNT=3")
    assert [each.minutes for each in office.bookings("held")] == [1440, 1380, 1440]


def test_monthly_series_names_the_months_that_it_skips(office):
    office.room()
    run = office.book("2030-01-31T10:00", repeat="FREQ=MONTHLY;UNTIL=20300630")
    [dates] = run.brief.exhibits
    assert [row[0][7:10] for row in dates.rows[: dates.dangerous]] == ["Feb", "Apr", "Jun"]
    assert run.state is State.AWAIT_CONFIRMATION
    assert office.book("2030-01-15T10:00", repeat="FREQ=MONTHLY;UNTIL=20300610").state is State.SUCCEEDED


@pytest.mark.parametrize("whole_series", [False, True])
def test_booking_that_has_ended_cannot_be_cancelled(office, whole_series):
    office.room()
    id = office.book(f"{DAY}T10:00", repeat="FREQ=DAILY;COUNT=2").result["booking"]
    office.at("2030-01-09T11:00+08:00")
    with refused("ended"):
        office.gate.propose("cancel_booking", {"booking": id, "whole_series": whole_series}, proposer="ann")
    assert len(office.bookings()) == 2


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"features": ["tv"]}, "Room: none in Asia/Taipei has tv."),
        ({"capacity": 40}, "Room: the largest in Asia/Taipei is for 30, not 40."),
        (
            {"capacity": 20, "features": ["phone"]},
            "Room: the largest in Asia/Taipei with phone is for 10, not 20.",
        ),
        ({"resource": "big", "features": ["phone"]}, "big has no phone."),
        ({"timezone": "Europe/Lisbon"}, "Room: there is none in Europe/Lisbon, only in Asia/Taipei."),
        ({"resource_type": "desk"}, "Desk: there is none to book."),
    ],
)
def test_refusal_names_the_real_cause(office, asked, cause):
    office.room(features="phone")
    office.room("big", capacity=30)
    with refused("nothing_fits") as raised:
        office.book(f"{DAY}T10:00", **asked)
    assert raised.value.message == cause


def test_alternatives_begin_with_another_room_and_do_not_overlap(office):
    office.room()
    office.room("elm", capacity=20)
    office.book(f"{DAY}T10:00", by="ben")
    with refused("slot_taken") as raised:
        office.book(f"{DAY}T10:00", resource="oak")
    offered = [(each["resource"], each["start"][11:16]) for each in raised.value.details["alternatives"]]
    assert offered == [("elm", "02:00"), ("oak", "03:00"), ("oak", "01:00")]


@pytest.mark.parametrize(
    ("closing", "cause"), [({"blackouts": DAY}, "is closed"), ({"active": False}, "out of use")]
)
def test_retitling_in_a_closed_room_stays_there_and_says_so(office, closing, cause):
    office.room()
    office.room("elm", capacity=20)
    id = office.book(f"{DAY}T10:00", title="Old").result["booking"]
    office.room(**closing)
    checks = office.change(id, title="").brief.rows["tests"]
    assert (checks.warning, cause in checks.text) == (True, True)
    assert [(each.resource, each.title) for each in office.bookings()] == [("oak", None)]
