import json
from datetime import UTC, datetime

import pytest
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from paraph import Gate, State
from paraph.packs.booking import BookingService, tables
from paraph.testing import FakeClock
from tests.fixtures import finish
from tests.refusal import refused
from tests.test_boundary import DAY, ROOM, statuses


@pytest.fixture
def clock():
    return FakeClock(datetime.fromisoformat(f"{DAY}T00:00:00Z"))


@pytest.fixture
def gate(workspace, clock):
    with Gate.open(workspace, clock=clock) as opened:
        yield opened


def book(gate, by="alice", **changes):
    return gate.propose("create_booking", ROOM | changes, proposer=by)


def test_every_problem_is_reported_in_one_answer(gate):
    wrong = {
        "action": "book",
        "resource_type": "yacht",
        "start": f"{DAY}T16:00",
        "duration_minutes": 17,
        "capacity": 0,
    }
    with refused("invalid_intent") as raised:
        BookingService(gate).validate_typed_intent(wrong | {"colour": "red"})
    assert {problem["field"] for problem in raised.value.details["problems"]} == {*wrong, "colour"}


@pytest.mark.parametrize(
    "start",
    [f"{DAY}T16:10:00+08:00", f"{DAY}T07:45:00+08:00", str(DAY), 1900000800, "0001-01-01T00:00+08:00"],
)
def test_start_off_the_grid_past_or_not_a_time_is_refused(gate, start):
    with refused("invalid_intent"):
        book(gate, start=start)


@pytest.mark.parametrize(("day", "words"), [("2025-03-30", "skip"), ("2025-10-26", "UTC+0200 or UTC+0100")])
def test_local_time_that_is_absent_or_doubled_is_a_question(gate, clock, day, words):
    clock.now = datetime(2025, 3, 1, tzinfo=UTC)
    with refused("invalid_intent") as raised:
        book(gate, start=f"{day}T02:30", timezone="Europe/Berlin")
    [question] = raised.value.details["questions"]
    assert words in question


def test_smallest_free_room_in_the_zone_is_chosen(gate):
    chosen = [book(gate, capacity=2, features=[]).result["resource"] for _ in range(3)]
    assert chosen == ["maple", "jade", "hall"]
    local = book(gate, capacity=2, features=[], start=f"{DAY}T09:00", timezone="America/Chicago")
    assert local.result["resource"] == "lake"


def test_ten_parallel_requests_for_one_slot_make_one_booking(paraph, tmp_path):
    (tmp_path / "room.json").write_text(json.dumps(ROOM | {"resource": "jade"}))
    arguments = ["propose", "create_booking", "--as", "bob", "--input", tmp_path / "room.json", "--json"]
    answers = [finish(each).json for each in [paraph.start(*arguments, "--key", n) for n in range(10)]]
    errors = [answer["error"] for answer in answers if "error" in answer]
    assert [(error["code"], len(error["alternatives"])) for error in errors] == [("slot_taken", 3)] * 9
    assert errors[0]["alternatives"][0] == {
        "resource": "hall",
        "start": f"{DAY}T08:00:00Z",
        "end": f"{DAY}T09:00:00Z",
    }
    assert statuses(paraph) == ["active"]


def test_waiting_request_holds_its_slot_until_it_expires(gate, clock):
    first = book(gate, "assistant", resource="jade")
    with refused("slot_taken"):
        book(gate, "bob", resource="jade")
    clock.advance(minutes=15)
    assert book(gate, "bob", resource="jade").state is State.SUCCEEDED
    with refused("wrong_state"):
        gate.confirm(first.id, "alice")


def test_waiting_request_expires_by_its_start(gate):
    assert book(gate, duration_minutes=180).expires_at == datetime.fromisoformat(ROOM["start"])


def test_database_itself_refuses_a_double_booking(gate):
    book(gate)
    with gate.transaction() as tx:
        row = tx.db.execute(select(tables.bookings)).one()._asdict()
    with pytest.raises(IntegrityError), gate.transaction(write=True) as tx:
        tx.db.execute(tables.bookings.insert(), row | {"id": "another"})


@pytest.mark.parametrize("by", ["alice", "carol"])
def test_owner_or_manager_cancels_and_frees_the_slot(gate, by):
    booking = book(gate, resource="jade").result["booking"]
    assert gate.propose("cancel_booking", {"booking": booking}, proposer=by).state is State.SUCCEEDED
    assert book(gate, "bob", resource="jade").state is State.SUCCEEDED
