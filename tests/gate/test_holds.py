"""A hold is released although the process that ends its run lacks the action."""

import pytest

from paraph import Gate
from paraph.testing import FakeClock
from tests.gate.refunds import POLICY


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
