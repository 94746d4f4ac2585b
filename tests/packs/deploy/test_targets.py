"""What holds on both kinds of target."""

import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from paraph import Conflict, Invalid, State, Unavailable
from tests.fixtures import finish
from tests.packs.deploy.rigs import sign
from tests.web.serving import eventually

pytestmark = pytest.mark.databases("sqlite")


def last_signature(paraph, rig):
    run = sign(rig.gate, rig.propose(), "carol")
    return run, [*paraph.signing("approve", run.model_dump(), "dave"), "--type", "2.0"]


def test_the_signed_digest_goes_live_and_a_rollback_returns(rig):
    run = rig.propose()
    assert run.brief.artifact == rig.digests["2.0"]
    assert run.brief.rows["artifact"].text == f"1.0 → 2.0 · {rig.digests['2.0'][:19]}…"
    assert run.brief.rows["impact"].text.startswith("2 replicas")
    assert sign(rig.gate, run, "carol").state is State.AWAIT_APPROVAL
    assert rig.switches == 0

    run = sign(rig.gate, run, "dave")
    assert run.state is State.SUCCEEDED, run.reason
    assert (rig.live, rig.switches) == (run.result["digest"], 1) == (rig.digests["2.0"], 1)

    back = sign(rig.gate, rig.propose(None, "rollback", proposer="carol"), "carol")
    assert (back.state, rig.live) == (State.SUCCEEDED, rig.digests["1.0"])


def test_an_unhealthy_version_is_rolled_back(rig):
    rig.sicken("2.0")
    run = rig.deploy()
    assert run.state is State.ROLLED_BACK, run.reason
    assert "2.0 is not healthy" in run.reason.message
    assert (rig.live, rig.switches) == (rig.digests["1.0"], 2)


def test_a_change_while_the_card_waits_makes_it_stale_and_shows_on_the_next(rig):
    run = rig.propose()
    rig.change_by_hand("1.1")
    run = sign(rig.gate, run)
    assert (run.state, run.reason.code) == (State.STALE, "precondition_failed")
    assert (rig.live, rig.switches) == (rig.digests["1.1"], 0)

    again = rig.propose().brief
    assert again.supersedes.run == run.id
    assert again.supersedes.rows["artifact"].startswith("1.0 → 2.0")
    assert again.rows["artifact"].text.startswith("1.1 → 2.0")


def test_when_one_deploy_goes_live_the_other_that_waits_goes_stale_at_once(rig):
    other = sign(rig.gate, rig.propose("1.1"), "carol")
    assert rig.deploy().state is State.SUCCEEDED
    other = rig.gate.get(other.id)
    assert (other.state, len(other.decisions)) == (State.STALE, 1)
    assert other.reason.message == "What is live on cart/production has changed: it is now 2.0."


def test_the_terminal_says_that_a_stale_card_took_no_signature(command, paraph):
    _, approve = last_signature(paraph, command)
    command.change_by_hand("1.1")
    done = paraph(*approve)
    assert (done.status, done.json["state"], len(done.json["decisions"])) == (1, "STALE", 1)
    assert "Your decision was not recorded" in done.err


def test_a_way_back_that_is_gone_voids_the_card_and_the_next_says_none(rig):
    run = rig.propose()
    rig.discard("1.0")
    run = sign(rig.gate, run)
    assert (run.state, rig.switches) == (State.STALE, 0)
    assert "The way back on the card, 1.0," in run.reason.message
    row = rig.propose().brief.rows["rollback"]
    assert (row.text, row.warning) == ("none: 1.0 is no longer obtainable", True)


def test_a_slow_deploy_is_not_started_again_and_holds_its_target(rig):
    rig._base = "lease_seconds = 3\n" + rig._base
    rig.configure(inline=False)
    first, second = rig.deploy("2.0"), rig.deploy("1.1")
    rig.hold()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(rig.gate.execute, first.id)
        try:
            eventually(lambda: rig.switches)
            outlasts_its_lease = rig.gate.now() + timedelta(seconds=3.5)
            eventually(lambda: rig.gate.now() > outlasts_its_lease)
            again = rig.gate.execute(first.id)
            assert again.state is State.EXECUTING
            assert "2.0" in again.progress
            assert "Another run is acting on cart/production" in rig.gate.execute(second.id).progress
        finally:
            rig.release()
    assert running.result().state is State.SUCCEEDED
    assert rig.gate.execute(second.id).state is State.STALE
    assert (rig.live, rig.switches) == (rig.digests["2.0"], 1)


def test_a_crash_after_the_effect_is_reconciled_without_a_second_one(rig, paraph):
    run, approve = last_signature(paraph, rig)
    assert paraph.process(*approve, PARAPH_CRASH_AT="after_effect").status == -signal.SIGKILL
    rig.ahead = timedelta(minutes=1)
    assert rig.gate.get(run.id).state is State.UNKNOWN
    run = rig.gate.execute(run.id)
    assert (run.state, run.result["digest"], rig.switches) == (State.SUCCEEDED, rig.live, 1)


def test_a_kill_during_the_health_check_blocks_the_target_until_it_is_healthy(rig, paraph):
    run, approve = last_signature(paraph, rig)
    rig.hold()
    process = paraph.start(*approve)
    try:
        eventually(lambda: (rig.gate.get(run.id).progress or "").startswith(("Checking", "Rolling out")), 120)
    finally:
        process.kill()
        finish(process)
    rig.ahead = timedelta(minutes=1)
    with pytest.raises(Conflict, match="unknown"):
        rig.propose("1.1")
    rig.release()
    eventually(lambda: rig.gate.execute(run.id).state is State.SUCCEEDED)
    assert (rig.live, rig.switches) == (rig.digests["2.0"], 1)


def test_an_unreachable_target_or_an_unknown_version_changes_nothing(rig):
    with pytest.raises(Invalid, match=r"9\.9") as unknown:
        rig.propose("9.9")
    assert unknown.value.code == "unknown_version"

    run = rig.propose()
    rig.cut_off()
    with pytest.raises(Unavailable, match=r"cart/production cannot be (reached|read)"):
        rig.propose("1.1")
    run = sign(rig.gate, run)
    assert (run.state, rig.switches) == (State.READY, 0)
    assert "cannot be" in run.progress

    rig.reconnect()
    assert rig.gate.execute(run.id).state is State.SUCCEEDED
