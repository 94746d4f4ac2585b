"""Time limits on an action's own code, and facts that are gathered in the background."""

import threading
import time
from datetime import timedelta

import pytest
from sqlalchemy import text

from paraph import Conflict, State
from paraph.proof.verifier import verify_receipt
from tests.gate.refunds import ask
from tests.refusal import refused
from tests.web.serving import eventually

BRIEFLY = timedelta(seconds=0.05)
on_both = pytest.mark.databases("sqlite", "postgres")


@pytest.fixture
def hang():
    """Call it to hang until `hang.set()`, or the end of the test."""

    class Hang(threading.Event):
        def __call__(self, *_):
            assert self.wait(60)

    yield (event := Hang())
    event.set()


def test_gatherer_past_its_limit_is_an_error_and_only_so_many_may_hang(office, hang):
    box = office(gather=hang, time_limits={"gather": BRIEFLY})
    for code in ["time_limit"] * 8 + ["action_stuck"]:
        with refused(code):
            ask(box, 1)
    assert box.gate.events(type="run.proposed") == []


def test_run_waits_while_observing_passes_its_limit(office, shop, hang):
    box = office(observe=lambda *_: hang() or {"version": 1}, time_limits={"observe": BRIEFLY})
    run = ask(box, 1)
    assert (run.state, shop.paid) == (State.READY, [])
    assert "`observe` of refund did not end" in run.progress


def test_tool_past_its_limit_is_unknown_until_it_reports(office, shop, hang):
    box, shop.after_paying = office(time_limits={"tool": BRIEFLY}), hang
    run = ask(box, 1)
    assert (run.state, run.reason.code) == (State.UNKNOWN, "time_limit")
    hang.set()
    assert eventually(lambda: box.gate.get(run.id).result) == {"paid": 1}


def test_reconcile_past_its_limit_settles_nothing(office, shop, hang):
    box = office(reconcile=lambda _: hang() or "found", time_limits={"reconcile": BRIEFLY})
    shop.after_paying = lambda _: 1 / 0
    assert ask(box, 1).state is State.UNKNOWN


@on_both
def test_transactional_tool_past_its_limit_fails_and_can_write_no_more(office, shop, hang):
    box, late = office(kind="transactional", time_limits={"tool": timedelta(seconds=0.5)}), []

    def write_slowly(grant):
        grant.db.execute(text("INSERT INTO meta VALUES ('early', '')"))
        hang()
        try:
            grant.db.execute(text("INSERT INTO meta VALUES ('late', '')"))
        except Exception as error:
            late.append(error)

    shop.after_paying = write_slowly
    run = ask(box, 1)
    assert (run.state, run.reason.code) == (State.FAILED, "time_limit")
    hang.set()
    eventually(lambda: late)
    with box.gate.transaction(write=True) as tx:
        assert not tx.db.execute(text("SELECT * FROM meta WHERE name IN ('early', 'late')")).all()


@pytest.mark.databases("postgres")
@pytest.mark.parametrize(("other_write", "state"), [("a run", "SUCCEEDED"), ("a person", "FAILED")])
def test_slow_transactional_tool_finishes_or_fails_with_the_cause(office, shop, other_write, state):
    box = office(kind="transactional", settings="[database]\nstall_seconds = 0.2")
    waiting = ask(box, 100, "bob", "o2")

    def slow(_):
        time.sleep(0.3)
        box.gate.cancel(waiting.id, "bob") if other_write == "a run" else box.gate.people.add_person("frank")

    shop.after_paying = slow
    run = ask(box, 1)
    assert (run.state, len(shop.paid)) == (state, 1)
    assert state == "SUCCEEDED" or "database.stall_seconds" in run.reason.message


@pytest.mark.parametrize("limits", [{"tools": BRIEFLY}, {"tool": 5}, {"tool": timedelta()}])
def test_time_limit_that_makes_no_sense_is_refused(shop, limits):
    with refused("invalid_action"):
        shop.action(time_limits=limits)


@on_both
def test_background_run_shows_its_progress_and_then_goes_the_usual_way(office, shop):
    seen = []

    def gather(intent, context):
        context.progress("Reading the order")
        seen.append((box.gate.get(context.run).progress, context.raw_request))
        return shop.gather(intent, context)

    box = office(gather=gather, observe=lambda *_: {"version": 1}, background=True)
    run = ask(box, 100, raw_request="refund it")
    assert (run.state, seen, ask(box, 100).id) == (State.NEW, [], run.id)
    assert box.gate.audit.verify().faults == ()
    run = box.gate.execute(run.id)
    assert (run.state, run.brief.target, seen) == (
        "AWAIT_APPROVAL",
        "order/o1",
        [("Reading the order", "refund it")],
    )
    assert [each.id for each in box.gate.inbox("carol")] == [run.id]
    assert box.approve(run, "carol").state is State.SUCCEEDED
    assert verify_receipt(box.gate.receipt(run.id), box.gate.audit.trust()).brief == run.brief
    assert box.gate.audit.verify().faults == ()


def test_gathering_is_taken_over_once_the_lease_of_a_dead_process_lapses(office, shop):
    tries = []

    def gather(intent, context):
        if not tries:
            tries.append("died")
            raise KeyboardInterrupt
        return shop.gather(intent, context)

    box = office(gather=gather, background=True)
    run = ask(box, 1)
    with pytest.raises(KeyboardInterrupt):
        box.gate.execute(run.id)
    assert box.gate.execute(run.id).state is State.NEW
    box.clock.advance(seconds=31)
    assert box.gate.wait(run.id, 60).state is State.SUCCEEDED


@pytest.mark.parametrize("code", ["cancelled", "no_such_order", "already_rejected"])
def test_background_run_that_ends_without_a_card_says_why(office, shop, code):
    def gather(intent, context):
        if code == "no_such_order":
            raise Conflict(code, "There is no such order.")
        if code == "cancelled":
            box.gate.cancel(context.run, "alice")
        return shop.gather(intent, context)

    box = office(gather=gather, background=True)
    if code == "already_rejected":
        box.gate.reject(box.gate.execute(ask(box, 100).id).id, "carol", "No")
    run = box.gate.execute(ask(box, 100).id)
    assert (run.state, run.reason.code, box.gate.inbox("carol")) == (State.CANCELLED, code, [])
    assert verify_receipt(box.gate.receipt(run.id), box.gate.audit.trust()).state is State.CANCELLED
    assert box.gate.audit.verify().faults == ()
