"""What a gateway offers: its upstreams' tools, kept registered with the gate as they change, and its own."""

import re
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from anyio.from_thread import start_blocking_portal
from mcp import types

from paraph.agents.mcp.actions import FRESH_SECONDS, PACK, UpstreamTool
from paraph.agents.mcp.settings import McpSettings, UpstreamSettings
from paraph.agents.mcp.upstream import Listed, Upstream
from paraph.domain.authority import CHANGE, PLAN, STANDING
from paraph.domain.errors import Invalid, NotFound, ParaphError, Unavailable
from paraph.facade import Gate
from paraph.gate.action import Action
from paraph.gate.base import logger
from paraph.policy.policy import Policy

# People ask for these themselves. An operator can still name them in `actions`.
_NOT_FOR_AGENTS = (STANDING, CHANGE)
# One server that hangs must not keep the others' tools from a client until that gives up.
_PATIENCE_SECONDS = 20


@dataclass(frozen=True)
class Shelf:
    """One upstream's tools, as of one listing."""

    listing: Mapping[str, Listed] = field(default_factory=dict)
    tools: Mapping[str, UpstreamTool] = field(default_factory=dict)
    withheld: Mapping[str, ParaphError] = field(default_factory=dict)


class Toolbox:
    def __init__(self, gate: Gate, upstreams: Collection[Upstream]) -> None:
        self._gate = gate
        self._upstreams = {each.name: each for each in upstreams}
        self._shelves = {each.name: Shelf() for each in upstreams}
        self._stocking = threading.Lock()
        self._own = {
            re.sub(r"[^\w-]", "_", action.name): action for action in _own_actions(gate) if action.tool
        }

    def refresh(self, upstream: str, max_age: float = 0) -> Shelf:
        """Read an upstream's tools again, and register those that changed. Raises `Unavailable`."""
        source = self._upstreams[upstream]
        source.tools(max_age)
        with self._stocking:
            if (listing := source.last_tools) != self._shelves[upstream].listing:
                self._shelves[upstream] = self._stock(source, listing)
            return self._shelves[upstream]

    def refresh_all(self, max_age: float = 0, patience: float = _PATIENCE_SECONDS) -> list[str]:
        """Gives what is wrong with each upstream that has not answered. Such a one keeps its last tools."""
        faults = {name: f"The MCP server {name} has not answered yet." for name in self._upstreams}

        def attempt(upstream: str) -> None:
            try:
                self.refresh(upstream, max_age)
                faults[upstream] = ""
            except Unavailable as error:
                logger.warning("%s", error.message)
                faults[upstream] = error.message

        threads = [threading.Thread(target=attempt, args=(name,), daemon=True) for name in faults]
        until = time.monotonic() + patience
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0, until - time.monotonic()))
        return list(filter(None, faults.values()))

    def _stock(self, upstream: Upstream, listing: Mapping[str, Listed]) -> Shelf:
        tools, withheld = {}, {}
        for name in listing:
            try:
                tools[name] = UpstreamTool(
                    upstream, name, listing, self._gate.settings.limits.attachment_bytes
                )
            except Invalid as error:
                withheld[name] = error
        withheld |= self._breaking_policy(tools)
        tools = {name: tool for name, tool in tools.items() if name not in withheld}
        for name, fault in withheld.items():
            logger.warning("%s on %s is not offered. %s", name[:128], upstream.name, fault)
        self._gate.register(*(tool.action for tool in tools.values()))
        return Shelf(listing, tools, withheld)

    def _breaking_policy(self, tools: Mapping[str, UpstreamTool]) -> dict[str, Invalid]:
        """A policy that no longer fits one contract stops every action, and no upstream gets to do that."""
        stored = {each.name: each for each in self._gate.catalog.definitions()}
        changed = {
            name: new
            for name, tool in tools.items()
            if (old := stored.get(tool.action.name)) and old.digest != (new := tool.action.definition).digest
        }

        def fault(*names: str) -> Invalid | None:
            definitions = stored | {changed[name].name: changed[name] for name in names}
            try:
                Policy(self._gate.catalog.policy().files, definitions.values())
            except Invalid as error:
                return error
            return None

        if not changed or not fault(*changed) or fault():
            return {}
        hint = "Take out those rules, run `paraph mcp-init`, and write them again for its new arguments."
        return {
            name: Invalid("policy_mismatch", f"Its definition has changed. {error.message}", hint)
            for name in changed
            if (error := fault(name))
        }

    def _named(self) -> Iterator[tuple[str, str, str]]:
        """Each upstream tool's name for clients, its upstream, and its name there."""
        for upstream, shelf in self._shelves.items():
            for name in shelf.listing:
                ambiguous = len(self._shelves) > 1 or name in self._own
                yield f"{upstream}__{name}" if ambiguous else name, upstream, name

    def tools(self) -> list[types.Tool]:
        self.refresh_all()
        fronted = [
            tool.listed.tool.model_copy(update={"name": shown})
            for shown, upstream, name in self._named()
            if (tool := self._shelves[upstream].tools.get(name))
        ]
        return fronted + [_as_tool(shown, action) for shown, action in self._own.items()]

    def action(self, shown: str) -> Action[Any]:
        """The action behind a tool's name, with its definition as the upstream has it now."""
        if shown in self._own:
            return self._own[shown]
        down = [] if self._find(shown) else self.refresh_all(FRESH_SECONDS)
        if found := self._find(shown):
            upstream, name = found
            known = self._shelves[upstream].tools.get(name)
            # An outcome can be collected while its server is down. A new call fails when its card is drawn.
            with suppress(Unavailable):
                self.refresh(upstream, known.max_age if known else 0)
            shelf = self._shelves[upstream]
            if name in shelf.withheld:
                raise shelf.withheld[name].with_traceback(None)
            if name in shelf.tools:
                return shelf.tools[name].action
        causes = "".join(f" {fault}" for fault in down)
        raise NotFound("unknown_tool", f"There is no tool {shown[:80]!r}.{causes}", "List the tools again.")

    def with_action_names(self, plan: dict[str, Any]) -> dict[str, Any]:
        """A model knows a plan's steps by their tools' names, and may plan only what it is offered."""
        steps = plan.get("steps")
        if not isinstance(steps, list) or len(steps) > self._gate.settings.limits.plan_steps:
            return plan  # Its contract says what is wrong.
        tools = [step.get("action") if isinstance(step, dict) else None for step in steps]
        names = {tool: self.action(tool).name for tool in {each for each in tools if isinstance(each, str)}}
        renamed = [
            step | {"action": names[tool]} if isinstance(tool, str) else step
            for step, tool in zip(steps, tools, strict=True)
        ]
        return plan | {"steps": renamed}

    def _find(self, shown: str) -> tuple[str, str] | None:
        return next(((upstream, name) for each, upstream, name in self._named() if each == shown), None)


@contextmanager
def open_toolbox(
    gate: Gate, upstreams: Mapping[str, UpstreamSettings], *, inherit: bool = False
) -> Iterator[Toolbox]:
    """Upstreams start on first use, and stop when this ends."""
    with start_blocking_portal(name="paraph-upstreams") as portal:
        try:
            yield Toolbox(
                gate,
                [Upstream(name, each, gate.workspace, portal, inherit) for name, each in upstreams.items()],
            )
        finally:
            portal.call(portal.stop, True)


def _own_actions(gate: Gate) -> list[Action[Any]]:
    if (named := gate.settings.section("mcp", McpSettings).actions) is not None:
        return [gate.catalog.action(name) for name in named]
    return [each for each in gate.actions.values() if each.pack != PACK and each.name not in _NOT_FOR_AGENTS]


def _as_tool(name: str, action: Action[Any]) -> types.Tool:
    risk = action.risk
    hints = types.ToolAnnotations(
        read_only_hint=not risk.score,
        destructive_hint=risk.hard_to_undo,
        idempotent_hint=not risk.unsafe_to_repeat,
    )
    schema = action.parser.schema | {"type": "object"}
    more = " A step's `action` is the name of another of these tools." * (action.name == PLAN)
    return types.Tool(
        name=name, description=action.description + more, input_schema=schema, annotations=hints
    )
