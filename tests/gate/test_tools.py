import asyncio
import threading
from datetime import timedelta

import pytest

from paraph import Action, Attachment, Failed, RolledBack, State
from paraph.gate import leases
from paraph.ops.runner import Runner
from paraph.signing.signers import SoftwareSigner
from paraph.store import texts
from tests.gate.refunds import POLICY, Refund, ask, staff
from tests.refusal import refused


def raising(error):
    def tool(grant):
        grant.attachments.append(Attachment("output", b"last words"))
        raise error

    return tool


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (Failed("no"), State.FAILED),
        (RolledBack("undone"), State.ROLLED_BACK),
        (OSError("key=hunter2"), State.UNKNOWN),
    ],
)
def test_external_tools_exception_decides_the_outcome(box, shop, error, state):
    shop.after_paying = raising(error)
    run = ask(box, 1)
    assert run.state is state
    assert "hunter2" not in run.model_dump_json()
    assert box.gate.attachment(run.id, run.attachments[0].digest) == b"last words"


def test_transactional_tool_that_fails_leaves_nothing(office, shop):
    def write_then_fail(grant):
        texts.set_value(grant.db, "written", "yes")
        raise ValueError

    box, shop.after_paying = office(kind="transactional"), write_then_fail
    assert ask(box, 1).state is State.FAILED
    with box.gate.transaction() as tx:
        assert texts.value(tx.db, "written") is None


def test_async_tool_runs_from_inside_an_event_loop(sandbox):
    async def tool(grant):
        await asyncio.sleep(0)
        return grant.intent.amount

    async def caller():
        return ask(box, 7)

    box = staff(sandbox([Action("refund", Refund, tool)], POLICY))
    assert asyncio.run(caller()).result == 7


def test_unknown_blocks_its_fingerprint_and_target_until_settled(box, shop):
    shop.after_paying = raising(TimeoutError())
    run = box.approve(ask(box, 100), "carol")
    shop.after_paying = None
    assert ask(box, 100) == run
    for amount, options in ((100, {"key": "fresh"}), (1, {"by": "bob"})):
        with refused("outcome_unknown"):
            ask(box, amount, **options)
    assert ask(box, 1, order="another").state is State.SUCCEEDED

    with refused("not_asked"):
        box.gate.decide(run.id, "erin", "settle_succeeded", box.signers["erin"])
    with refused("signature_needed"):
        box.gate.decide(run.id, "carol", "settle_succeeded")
    assert box.gate.inbox("carol") == [run]
    assert box.gate.decide(run.id, "carol", "settle_succeeded", box.signers["carol"]).state is State.SUCCEEDED
    assert ask(box, 1, by="bob").state is State.SUCCEEDED


def test_admin_settles_a_run_that_had_no_approver(box, shop):
    shop.after_paying = raising(TimeoutError())
    assert box.gate.decide(ask(box, 1).id, "erin", "settle_failed", box.signers["erin"]).state is State.FAILED


def test_finding_nothing_is_not_failure_while_the_attempt_may_still_act(office, shop):
    box = office(reconcile=raising(Failed("not there")), acts_within=timedelta(minutes=5))
    shop.after_paying = raising(TimeoutError())
    run = ask(box, 1)
    assert box.gate.execute(run.id).state is State.UNKNOWN
    box.clock.advance(minutes=5)
    assert (box.gate.execute(run.id).state, len(shop.paid)) == (State.FAILED, 1)


def test_tool_that_takes_ten_minutes_keeps_its_lease_and_its_target(paused, shop):
    seen = []

    def take_long(grant):
        shop.after_paying = None
        for step in range(30):
            paused.clock.advance(seconds=20)
            grant.progress(f"step {step}")
            Runner(paused.gate).run_once()
            seen.append((paused.gate.execute(run.id).state, paused.gate.get(waiting.id).state))

    shop.after_paying = take_long
    run, waiting = ask(paused, 1), ask(paused, 2)
    assert paused.gate.execute(run.id).state is State.SUCCEEDED
    assert set(seen) == {(State.EXECUTING, State.READY)}
    paused.gate.execute(waiting.id)
    assert shop.paid == [("o1", 1), ("o1", 2)]


def test_lease_is_renewed_while_a_silent_tool_works(office, shop, monkeypatch):
    box, renewed, renew = office(settings="lease_seconds = 0.03"), threading.Semaphore(0), leases.renew
    monkeypatch.setattr(leases, "renew", lambda *arguments: (renew(*arguments), renewed.release()))

    def work(grant):
        for _ in range(3):
            box.clock.advance(seconds=0.02)
            while renewed.acquire(blocking=False):
                pass
            assert renewed.acquire(timeout=30)
            assert renewed.acquire(timeout=30)
            assert box.gate.get(grant.run).state is State.EXECUTING

    shop.after_paying = work
    assert ask(box, 1).state is State.SUCCEEDED


def test_delegated_grant_is_spent_once_by_its_proposer(office):
    box = office(kind="delegated")
    run, delegated = ask(box, 100), box.gate.delegated
    with refused("wrong_state"):
        delegated.claim(run.id, "bot")
    box.approve(run, "carol")
    with refused("not_yours"):
        delegated.claim(run.id, "bob")
    claim = delegated.claim(run.id, "bot")
    with refused("wrong_state"):
        delegated.claim(run.id, "bot")
    with refused("wrong_attempt"):
        delegated.report(run.id, "guess")
    assert claim.intent == run.brief.intent
    assert delegated.report(run.id, claim.attempt, result="done").result == "done"


def test_attempt_given_up_on_cannot_overwrite_the_settled_outcome(office):
    box = office(kind="delegated")
    run = ask(box, 1)
    claim = box.gate.delegated.claim(run.id, "bot")
    box.clock.advance(seconds=30)
    assert box.gate.get(run.id).reason.code == "lease_lapsed"
    box.gate.decide(run.id, "erin", "settle_failed", box.signers["erin"])
    assert box.gate.delegated.report(run.id, claim.attempt).state is State.FAILED
    assert box.gate.events(run=run.id)[-1].type == "run.late_report"


def test_world_that_cannot_be_read_leaves_the_run_waiting(office, shop):
    box = office(observe=lambda *_: 1 / 0)
    run = ask(box, 1)
    assert (run.state, shop.paid) == (State.READY, [])
    assert run.progress.startswith("Not started")


@pytest.mark.parametrize("settler", ["carol", "erin"])
def test_unknown_run_can_be_settled_once_every_older_key_is_gone(box, shop, settler):
    shop.after_paying = raising(TimeoutError())
    run, people, newer = box.approve(ask(box, 100), "carol"), box.gate.people, SoftwareSigner.generate()
    box.clock.advance(days=1)
    people.add_key(settler, newer.public_key.public)
    with refused("key_too_new" if settler == "carol" else "not_asked"):
        box.gate.decide(run.id, settler, "settle_failed", newer)
    for person in ("carol", "dave", "erin"):
        people.revoke_key(box.signers[person].public_key.id)
    assert box.gate.decide(run.id, settler, "settle_failed", newer).state is State.FAILED
