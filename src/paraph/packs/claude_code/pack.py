"""How the gate finds this pack."""

from pathlib import Path

from paraph import Pack
from paraph.packs.claude_code.actions import actions

pack = Pack(
    name="claude_code",
    actions=actions,
    policies=Path(__file__).parent / "policies",
    pages="paraph.packs.claude_code.routes:router",
)
