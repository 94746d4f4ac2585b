"""A call that a person has answered is not put to anyone again, by any way in."""

import pytest

from paraph import State
from tests.gate.refunds import ask


def plan(box, *orders, **options):
    steps = [{"action": "refund", "input": {"amount": 100, "order": order}} for order in orders]
    return box.gate.propose("plan", {"steps": steps, **options}, proposer="bot")


@pytest.mark.parametrize("signed_first", [False, True])
def test_step_that_was_rejected_alone_never_runs_in_its_plan(paused, shop, signed_first):
    both, alone = plan(paused, "a", "b"), ask(paused, 100, order="b")
    if signed_first:
        paused.approve(both, "carol")
    paused.gate.reject(alone.id, "dave", "Not this one")
    ended = paused.gate.execute(both.id)
    assert (ended.state, ended.reason.code, shop.paid) == (State.CANCELLED, "same_call_rejected", [])


def test_running_plan_stops_at_a_step_that_is_rejected_meanwhile(paused, shop):
    both, alone = plan(paused, "a", "b", "c"), ask(paused, 100, order="b")
    shop.after_paying = lambda _: paused.gate.reject(alone.id, "dave", "Not this one")
    ended = paused.gate.execute(paused.approve(both, "carol").id)
    assert [step["state"] for step in ended.result["steps"]] == ["SUCCEEDED", "CANCELLED", "CANCELLED"]
    assert shop.paid == [("a", 100)]
    assert paused.gate.audit.verify().ok


def test_rejecting_a_plan_ends_the_same_plan_under_another_title(box):
    one, other = plan(box, "a", title="One"), plan(box, "a", title="Other")
    box.gate.reject(one.id, "dave", "No")
    assert box.gate.get(other.id).reason.code == "same_call_rejected"


def test_repeat_of_a_call_that_was_sent_back_gets_the_comment(box):
    run = ask(box, 100)
    box.gate.decide(run.id, "carol", "request_changes", comment="Make it 80")
    again = ask(box, 100)
    assert (again.id, again.reason.message) == (run.id, "Sent back for changes by carol: Make it 80")
    assert box.gate.inbox("carol") == []


@pytest.mark.parametrize("change", ["names it", "explains", "new facts"])
def test_call_that_was_sent_back_may_return_with_something_new(box, shop, change):
    run = ask(box, 100)
    box.gate.decide(run.id, "carol", "request_changes", comment="Why?")
    shop.versions["o1"] = 2 if change == "new facts" else 1
    fields = {"amount": 100, "order": "o1"} | ({"note": "It broke"} if change == "explains" else {})
    again = box.gate.propose(
        "refund", fields, proposer="bot", supersedes=run.id if change == "names it" else None
    )
    assert (again.state, again.supersedes) == (State.AWAIT_APPROVAL, run.id)
