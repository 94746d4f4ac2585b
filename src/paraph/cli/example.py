"""The example workspace. Every account in it is synthetic."""

from collections.abc import Mapping
from pathlib import Path

from paraph.facade import Gate
from paraph.gate import workspace
from paraph.gate.catalog import POLICIES
from paraph.signing.signers import SoftwareSigner
from paraph.store.database import Clock

KEYS = "example-keys"
ZONE = "Asia/Taipei"
_PACKS = ("booking", "deploy")
_ADMIN = "erin"
_ROLES = {
    "alice": ("member", "developer"),
    "bob": ("member", "developer"),
    "carol": ("member", "manager", "release-manager"),
    "dave": ("member", "manager", "release-manager"),
}
_MCP_POLICY = """// A tool that the operator has not accepted asks the requester to sign each call.
@id("assistant-calls-mcp-tools")
permit (principal, action, resource)
when { context.pack == "mcp" && context.proposer == "assistant" && context.requester == Person::"alice" };
"""
_POLICY_EXAMPLES = """# For `paraph policy test`.
[[example]]
name = "Bob cannot cancel Alice's booking"
as = "bob"
action = "cancel_booking"
input = { booking = "bk_1" }
facts = { owner = "alice" }
expect = "deny"
rules = ["own-booking"]
"""


def make_example(
    folder: Path, settings: Mapping[str, str] | None = None, clock: Clock = workspace.system_clock
) -> Gate:
    values: dict[str, str | bool] = {"example": True, "zone": ZONE, **(settings or {})}
    gate = Gate.create(folder, packs=_PACKS, admin=_ADMIN, settings=values, clock=clock)
    gate.people.update(_ADMIN, zone=ZONE)
    gate.people.grant(_ADMIN, "auditor")
    for id, roles in _ROLES.items():
        gate.people.add_person(id, roles=roles, zone=ZONE, synthetic=True)
    (gate.workspace / KEYS).mkdir(mode=0o700)
    for id in (*_ROLES, _ADMIN):
        signer = SoftwareSigner.generate()
        signer.save(gate.workspace / KEYS / id)
        gate.people.add_key(id, signer.public_key.public, label="example key")
    gate.people.add_agent("assistant", acts_for=["alice"], synthetic=True)
    (gate.workspace / POLICIES / "mcp.cedar").write_text(_MCP_POLICY, encoding="utf-8")
    (gate.workspace / POLICIES / "examples.toml").write_text(_POLICY_EXAMPLES, encoding="utf-8")
    for pack in gate.packs:
        if pack.example_data:
            pack.example_data(gate)
    gate.catalog.policy()
    return gate
