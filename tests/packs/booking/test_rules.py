"""A resource's own rules, series, changes and calendars."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from icalendar import Calendar
from sqlalchemy.exc import IntegrityError

from paraph import State
from paraph.packs.booking import ical, tables
from paraph.packs.booking.spans import without
from tests.refusal import refused

DAY = "2030-01-08"


def test_series_keeps_its_local_time_across_daylight_saving(office):
    office.at("2025-03-01T00:00Z")
    office.room(timezone="America/Chicago")
    office.book("2025-03-02T15:00", timezone="America/Chicago", repeat="FREQ=WEEKLY;BYDAY=SU;COUNT=3")
    assert office.starts() == ["03-02 21:00", "03-09 20:00", "03-16 20:00"]


@pytest.mark.parametrize(("day", "opens"), [("2022-11-01", "12:30"), ("2022-11-08", "13:30")])
def test_opening_hours_follow_daylight_saving(office, day, opens):
    office.at("2022-10-30T00:00Z")
    office.room(timezone="America/Chicago", opens="07:30", closes="18:00")
    start = datetime.fromisoformat(f"{day}T{opens}Z")
    with refused("closed"):
        office.book((start - timedelta(minutes=15)).isoformat(), resource="oak")
    assert office.book(start.isoformat(), resource="oak").state is State.SUCCEEDED


def test_until_includes_its_whole_local_day(office):
    office.at("2026-07-01T00:00Z")
    office.room(timezone="America/New_York")
    office.book("2026-07-10T21:00", timezone="America/New_York", repeat="RRULE:FREQ=WEEKLY;UNTIL=20260731")
    assert office.starts() == ["07-11 01:00", "07-18 01:00", "07-25 01:00", "08-01 01:00"]


def test_series_lists_its_clashes_first_and_takes_one_approval(office):
    office.room(blackouts="2030-01-22")
    office.book("2030-01-15T11:00", by="ben", title="secret")
    run = office.book(f"{DAY}T10:00", 180, repeat="FREQ=WEEKLY;COUNT=4")
    what = run.brief.rows["what"]
    assert what.warning
    assert what.text.startswith("Dates left out: 2 of 4.")
    [dates] = run.brief.exhibits
    assert (dates.dangerous, [" ".join(row) for row in dates.rows]) == (
        2,
        [
            "Tue 15 Jan 2030 Left out: oak is taken then",
            "Tue 22 Jan 2030 Left out: oak is closed Tue 22 Jan 2030",
            "Tue 8 Jan 2030 10:00–13:00",
            "Tue 29 Jan 2030 10:00–13:00",
        ],
    )
    assert run.brief.rows["impact"].text == "every week · last on Tue 29 Jan 2030"
    assert office.starts("held") == ["01-08 02:00", "01-29 02:00"]
    assert len(office.sign(run).result["bookings"]) == 2


def test_typed_series_that_loses_a_date_to_the_clocks_waits_for_its_owner(office):
    office.at("2025-03-20T00:00Z")
    office.room(timezone="Europe/Berlin")
    run = office.book("2025-03-29T02:30", timezone="Europe/Berlin", repeat="FREQ=DAILY;COUNT=3")
    assert run.state is State.AWAIT_CONFIRMATION
    assert "the clocks skip 02:30" in run.brief.exhibits[0].rows[0][1]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("FREQ=WEEKLY", "COUNT or UNTIL"),
        ("FREQ=SECONDLY;COUNT=3", "FREQ=SECONDLY"),
        ("FREQ=DAILY;COUNT=367", "more than 366"),
        ("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30;COUNT=2", "its own start"),
        ("FREQ=WEEKLY;BYDAY=FR;COUNT=2", "its own start"),
        ("FREQ=DAILY;UNTIL=20300101", "ends before"),
        ("FREQ=DAILY;UNTIL=20301341", "month"),
    ],
)
def test_bad_rule_names_its_cause(office, rule, cause):
    office.room()
    with refused("invalid_intent") as raised:
        office.book(f"{DAY}T10:00", repeat=rule)
    assert cause in raised.value.message


def test_one_occurrence_or_all_that_are_left_can_be_cancelled(office):
    office.room()
    ids = office.book(f"{DAY}T10:00", repeat="FREQ=DAILY;COUNT=4").result["bookings"]
    office.gate.propose("cancel_booking", {"booking": ids[1]}, proposer="ann")
    assert [each.id for each in office.bookings("cancelled")] == [ids[1]]
    office.at("2030-01-09T00:00Z")
    office.gate.propose("cancel_booking", {"booking": ids[1], "whole_series": True}, proposer="ann")
    assert [each.id for each in office.bookings()] == [ids[0]]


def test_buffer_follows_each_booking(office):
    office.room(buffer_minutes=15)
    office.book(f"{DAY}T10:00")
    for start in ("11:00", "09:00"):
        with refused("slot_taken"):
            office.book(f"{DAY}T{start}")
    assert office.book(f"{DAY}T11:15").state is State.SUCCEEDED


def test_database_refuses_a_booking_inside_a_buffer(office):
    office.room(buffer_minutes=15)
    office.book(f"{DAY}T10:00")
    end = office.bookings()[0].end
    row = {"id": "x", "resource": "oak", "status": "active", "owner": "ben", "run": "none"}
    with pytest.raises(IntegrityError, match="double booking"), office.gate.transaction(write=True) as tx:
        tx.db.execute(tables.bookings.insert(), row | {"starts": end, "ends": end + timedelta(hours=1)})


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"notice_minutes": 2880}, "2 d of notice"),
        ({"days_ahead": 1}, "up to 1 days ahead"),
        ({"days": "wed-mon"}, "is open Mon Wed"),
        ({"blackouts": f"{DAY}T10:45/{DAY}T12:00"}, "is closed Tue 8 Jan 2030, 10:45"),
        ({"active": False}, "out of use"),
    ],
)
def test_resource_says_why_it_cannot_be_booked(office, rules, cause):
    office.room(**rules)
    with refused("closed") as raised:
        office.book(f"{DAY}T10:00", resource="oak")
    assert cause in raised.value.message


def test_blackout_added_while_a_request_waits_makes_it_stale(office):
    office.room()
    run = office.book(f"{DAY}T10:00", 180)
    office.room(blackouts=DAY)
    assert office.sign(run).state is State.STALE
    assert office.bookings() == office.bookings("held") == []


def test_moved_booking_is_judged_again_and_stands_meanwhile(office):
    office.room()
    id = office.sign(office.book(f"{DAY}T10:00", 180)).result["booking"]
    run = office.change(id, start=f"{DAY}T11:00")
    assert (run.state, office.starts()) == (State.AWAIT_CONFIRMATION, ["01-08 02:00"])
    for start in ("10:00", "13:00"):
        with refused("slot_taken"):
            office.book(f"{DAY}T{start}", by="ben")
    assert office.sign(run).result["booking"] == id
    assert (office.starts(), office.starts("held")) == (["01-08 03:00"], [])


def test_restricted_room_takes_a_manager_and_a_refusal_leaves_the_old_booking(office):
    office.room()
    office.room("board", capacity=4, restricted_to="manager")
    made = office.book(f"{DAY}T10:00").result
    assert made["resource"] == "oak"
    run = office.change(made["booking"], resource="board")
    assert run.state is State.AWAIT_APPROVAL
    office.gate.reject(run.id, "meg", "No.")
    assert ([each.resource for each in office.bookings()], office.bookings("held")) == (["oak"], [])
    assert office.book(f"{DAY}T10:00", by="meg", resource="board").state is State.SUCCEEDED


def test_edit_within_the_rules_needs_no_approval(office):
    office.room()
    office.room("big", capacity=30)
    id = office.book(f"{DAY}T10:00").result["booking"]
    assert office.change(id, start=f"{DAY}T10:30", duration_minutes=90, title="Plan").state is State.SUCCEEDED
    assert office.change(id, capacity=20).result["resource"] == "big"
    assert office.change(id, by="ben", title="Mine").state is State.DENIED
    assert [(each.title, each.minutes) for each in office.bookings()] == [("Plan", 90)]


def test_change_goes_stale_if_its_booking_is_cancelled_meanwhile(office):
    office.room()
    id = office.book(f"{DAY}T10:00").result["booking"]
    run = office.change(id, duration_minutes=180)
    office.gate.propose("cancel_booking", {"booking": id}, proposer="ann")
    assert office.sign(run).state is State.STALE
    assert office.bookings() == office.bookings("held") == []


def test_weekly_quota_counts_a_series_and_starts_again_on_monday(office):
    office.room()
    office.box.person("vic", "visitor")
    assert office.book(f"{DAY}T10:00", 120, "vic", repeat="FREQ=DAILY;COUNT=4").state is State.SUCCEEDED
    assert office.book("2030-01-13T23:00", 15, "vic").state is State.AWAIT_APPROVAL
    assert office.book("2030-01-14T00:00", 15, "vic").state is State.SUCCEEDED


def test_agent_learns_what_is_free_and_nothing_about_the_bookings(office):
    office.room(opens="09:00", closes="17:00", buffer_minutes=10)
    office.box.agent("bot", acts_for="ann")
    office.book(f"{DAY}T10:00", by="ben", title="secret")
    period = {"start": f"{DAY}T00:00+08:00", "end": f"{DAY}T23:00+08:00"}
    run = office.gate.propose("find_availability", period, proposer="bot")
    [found] = run.result["resources"]
    assert [(gap["start"][11:16], gap["end"][11:16]) for gap in found["free"]] == [
        ("01:00", "01:45"),
        ("03:15", "09:00"),
    ]
    assert "secret" not in run.model_dump_json()


def events(data):
    return Calendar.from_ical(data).walk("VEVENT")


def test_calendar_file_keeps_its_moment_and_uid_while_its_sequence_rises(office):
    office.at("2025-09-01T00:00Z")
    office.room(timezone="Europe/Berlin")
    id = office.book("2025-09-16T09:30", timezone="Europe/Berlin", title="a;b\r\nEND:VEVENT").result[
        "booking"
    ]
    seen = events(ical.booking_file(office.gate, id))
    assert [each.decoded("dtstart") for each in seen] == [datetime(2025, 9, 16, 7, 30, tzinfo=UTC)]
    office.change(id, duration_minutes=30)
    seen += events(ical.booking_file(office.gate, id))
    office.gate.propose("cancel_booking", {"booking": id}, proposer="ann")
    seen += events(ical.booking_file(office.gate, id))
    assert [(each["sequence"], each["status"]) for each in seen] == [
        (0, "CONFIRMED"),
        (1, "CONFIRMED"),
        (2, "CANCELLED"),
    ]
    assert len({each["uid"] for each in seen}) == 1


def test_feed_hides_others_titles_and_ends_when_replaced_or_revoked(office):
    office.room()
    office.book(f"{DAY}T10:00", title="mine")
    office.book(f"{DAY}T11:00", by="ben", title="secret")
    old, new, own = (ical.new_feed(office.gate, "ann", of)[7:-4] for of in ("oak", "oak", None))
    assert [each["summary"] for each in events(ical.feed(office.gate, new))] == ["mine", "oak: booked"]
    ical.revoke_feed(office.gate, "ann", "oak")
    for secret in (old, new):
        with refused("unknown_feed"):
            ical.feed(office.gate, secret)
    assert len(events(ical.feed(office.gate, own))) == 1


@given(st.sets(st.integers(0, 30)), st.lists(st.tuples(st.integers(0, 30), st.integers(1, 12))))
def test_cutting_holes_agrees_with_sets(edges, holes):
    spans = list(zip(sorted(edges)[::2], sorted(edges)[1::2], strict=False))
    holes = [(start, start + length) for start, length in holes]

    def points(some):
        return {point for span in some for point in range(*span)}

    assert points(without(spans, holes)) == points(spans) - points(holes)
