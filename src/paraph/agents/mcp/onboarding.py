"""`paraph mcp-init`: from a server's tools to pins, suggested answers, card rows and a starting policy."""

from typing import Any

from paraph.agents.compact import as_json
from paraph.agents.mcp import pinning
from paraph.agents.mcp.actions import UpstreamTool
from paraph.agents.mcp.settings import UpstreamSettings
from paraph.agents.mcp.starting_policy import starting_policy
from paraph.agents.mcp.toolbox import open_toolbox
from paraph.domain.card import excerpt
from paraph.domain.value import Value
from paraph.facade import Gate
from paraph.gate.catalog import POLICIES


class Found(Value):
    name: str
    action: str
    status: pinning.Status
    pin: str
    yes: tuple[str, ...]
    definition: dict[str, Any]

    @property
    def summary(self) -> str:
        return excerpt(self.definition.get("description", ""), 50)

    def in_full(self) -> list[str]:
        parts = (f"  {part}: {as_json(value)}" for part, value in self.definition.items() if part != "name")
        return [f"{self.name} has changed. It is now:", *parts]


class Report(Value):
    upstream: str
    policy: str
    tools: list[Found]
    withheld: dict[str, str]


def onboard(gate: Gate, name: str, upstream: UpstreamSettings, *, accept: bool) -> Report:
    with open_toolbox(gate, {name: upstream}, inherit=True) as toolbox:
        shelf = toolbox.refresh(name)
    listing = {tool: each.listed for tool, each in shelf.tools.items()}
    pinning.pin(gate.workspace, name, upstream, listing)
    if accept and listing:
        pinning.accept(gate.workspace, name, listing)
    entries = pinning.on_disk(gate.workspace).upstreams[name].tools

    policy = f"{POLICIES}/mcp-{name}.cedar"
    if not (gate.workspace / policy).exists():
        actions = {tool: each.action for tool, each in shelf.tools.items()}
        text = starting_policy(name, actions, {tool for tool in actions if entries[tool].risk.score})
        (gate.workspace / policy).write_text(text, encoding="utf-8")

    def found(tool: str, each: UpstreamTool) -> Found:
        return Found(
            name=tool,
            action=each.action.name,
            status="accepted" if accept else pinning.status(upstream, each.listed),
            pin=each.listed.pin,
            yes=tuple(question for question, yes in entries[tool].risk if yes),
            definition=each.listed.tool.model_dump(mode="json", by_alias=True, exclude_none=True),
        )

    return Report(
        upstream=name,
        policy=policy,
        tools=[found(*each) for each in shelf.tools.items()],
        withheld={tool: str(error) for tool, error in shelf.withheld.items()},
    )
