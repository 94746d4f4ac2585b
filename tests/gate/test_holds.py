"""A hold is released although the process that ends its run lacks the action."""

import pytest
from sqlalchemy import text

from paraph import Gate
from paraph.testing import FakeClock
from tests.gate.refunds import POLICY, ask
from tests.refusal import refused


@pytest.mark.parametrize("ending", ["cancel", "expiry"])
def test_hold_is_released_once_by_the_next_process_that_has_the_action(tmp_path, shop, ending):
    held, clock = [], FakeClock()
    action = shop.action(
        hold=lambda _, __, context: held.append(context.run), release=lambda run, _: held.remove(run)
    )
    with Gate.create(tmp_path / "w", [action], clock=clock) as gate:
        (gate.workspace / "policies" / "refunds.cedar").write_text(POLICY)
        gate.people.add_person("alice", roles=["member"])
        gate.people.add_agent("bot", acts_for=["alice"])
    with Gate.open(gate.workspace, [action], inline=False, clock=clock) as gate:
        run = gate.propose("refund", {"amount": 1}, proposer="bot")
    with Gate.open(gate.workspace, clock=clock) as bare:
        clock.advance(days=ending == "expiry")
        assert (bare.cancel(run.id, "alice") if ending == "cancel" else bare.get(run.id)).state.finished
    assert held == [run.id]
    for _ in range(2):
        with Gate.open(gate.workspace, [action], clock=clock) as gate:
            assert (held, gate.events(type="hold.stuck")) == ([], [])


def test_run_ends_and_lets_go_although_its_action_cannot_name_its_locks(office):
    released, names = [], [["order"]]
    box = office(release=lambda run, _: released.append(run), locks=lambda *_: names[0])
    run = ask(box, 100)
    names.clear()
    box.clock.advance(days=2)
    assert (box.gate.inbox("carol"), released) == ([], [run.id])


@pytest.mark.databases("sqlite", "postgres")
def test_step_that_is_denied_or_refused_undoes_the_holds_before_it(office):
    def hold(intent, _, context):
        context.db.execute(text("INSERT INTO meta VALUES (:name, 'held')"), {"name": intent.order})

    box = office(hold=hold)
    steps = [{"action": "refund", "input": {"amount": 1, "order": "o1"}}]
    assert (
        box.gate.propose(
            "plan", {"steps": [*steps, {"action": "refund", "input": {"amount": 6000}}]}, proposer="bot"
        ).state
        == "DENIED"
    )
    with refused("dependent_step"):
        box.gate.propose(
            "plan", {"steps": [*steps, {"action": "refund", "input": {"amount": 2}}]}, proposer="bot"
        )
    with box.gate.transaction(write=True) as tx:
        assert not tx.db.execute(text("SELECT * FROM meta WHERE value = 'held'")).all()
