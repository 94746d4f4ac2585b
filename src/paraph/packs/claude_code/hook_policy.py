"""The copy of the policy that the hook keeps. `setup` and `explain` find this by its entry point."""

from typing import Any

from paraph import Gate
from paraph.packs.claude_code.contracts import ACTIONS, added_programs
from paraph.sdk.hook import policy_copy


def hook_policy(gate: Gate, agent: str) -> dict[str, Any]:
    return policy_copy(gate, agent, ACTIONS, added_programs(gate))
