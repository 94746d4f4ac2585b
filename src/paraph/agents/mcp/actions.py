"""An upstream tool as an action: its contract, its card, its precondition and its one call."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from mcp import types
from pydantic import BaseModel
from pydantic_core import to_json

from paraph.agents.mcp import cards
from paraph.agents.mcp.settings import ToolSettings
from paraph.agents.mcp.upstream import Listed, NoAnswer, Upstream
from paraph.agents.schema import SchemaContract
from paraph.domain.brief import Row
from paraph.domain.canonical import plain, sha256
from paraph.domain.definition import Risk
from paraph.domain.errors import Conflict, Failed, Invalid, Unavailable
from paraph.domain.facts import Attachment, Facts
from paraph.gate.action import Action, Context, Grant

PACK = "mcp"
ANSWER = "answer.json"
"""The attachment that holds the server's answer wherever that is not the run's result."""
FRESH_SECONDS = 2
"""How old a listing may be for a tool that only reads. Before any other call, the server is asked again."""
Arguments = dict[str, Any]


class Origin(BaseModel):
    upstream: str
    tool: str


class _Unwatched(Action[Arguments]):
    @property
    def looks_outside(self) -> bool:
        """Its card is drawn from the intent alone, which saves each call a transaction."""
        return False


class UpstreamTool:
    """Raises `Invalid` where the definition, or the operator's table for it, cannot be used."""

    def __init__(self, upstream: Upstream, name: str, listing: Mapping[str, Listed], most_bytes: int) -> None:
        self.upstream = upstream
        self.listed = listing[name]
        self._name = name
        self._most_bytes = most_bytes
        entry = upstream.settings.tools.get(name)
        pinned = entry if entry and entry.pin == self.listed.pin else None
        self._entry = pinned or ToolSettings(pin=self.listed.pin)
        self._risk = self._entry.risk if self._entry.accepted else Risk()
        # With these in the definition, a run goes STALE if the tool or its server is no longer the same.
        identity = {"x-mcp": {"pin": self.listed.pin, "server": upstream.settings.address}}
        self._contract = SchemaContract(self.listed.tool.input_schema | identity)
        self._check = self._checker(listing)
        # Whether a tool that only reads is still there is found out by calling it.
        self._watched = bool(self._risk.score or self._check)
        arguments = self._contract.schema.get("properties", {})
        if unknown := cards.arguments_in(self._entry.card) - arguments.keys():
            raise self._wrong(f"its card names {', '.join(sorted(unknown))}, and it has no such argument")
        unaccepted = "has changed since it was pinned" if entry and not pinned else "has not been accepted"
        self.action: Action[Arguments] = (Action if self._watched else _Unwatched)(
            f"{upstream.name}.{name}",
            self._contract,
            self._call,
            risk=self._risk,
            description=self.listed.tool.description or "",
            gather=self._gather,
            facts=Origin,
            observe=lambda intent, *_: self._observe(intent, self.max_age)[0],
            # A read that a crash cut off has done nothing, and must not block the next one.
            reconcile=None if self._risk.score else _did_nothing,
            acts_within=None if self._risk.score else timedelta(),
            decisive=self._entry.decisive,
            always_ask=None if self._entry.accepted else f"This tool {unaccepted}",
            pack=PACK,
        )

    @property
    def max_age(self) -> float:
        return 0 if self._risk.score else FRESH_SECONDS

    def _checker(self, listing: Mapping[str, Listed]) -> tuple[Listed, SchemaContract] | None:
        if (name := self._entry.check) is None or not self._entry.accepted:
            return None
        entry, listed = self.upstream.settings.tools.get(name), listing.get(name)
        if not (entry and listed and entry.accepted and entry.pin == listed.pin and not entry.risk.score):
            raise self._wrong(f"its check, {name}, must be an accepted tool with `yes = []`")
        needed = set(listed.tool.input_schema.get("required", ()))
        if missing := needed - set(self._contract.schema.get("required", ())):
            raise self._wrong(f"its check, {name}, needs {', '.join(sorted(missing))}, and it does not")
        return listed, SchemaContract(listed.tool.input_schema)

    def _wrong(self, fault: str) -> Invalid:
        table = f"[mcp.upstreams.{self.upstream.name}.tools.{self._name}]"
        return Invalid("invalid_settings", f"In {table}, {fault}.", "Correct paraph.toml.")

    def _gather(self, intent: Arguments, _: Context) -> Facts:
        schema, title = self._contract.schema, f"{self._name} on {self.upstream.name}"
        card = cards.draw(self._entry.card, title, schema, intent)
        precondition, seen = self._observe(intent, FRESH_SECONDS) if self._watched else (None, None)
        checks = None
        if seen:
            checks = Row(text=f"Runs only if {self._entry.check} still gives the attached", label="Checks")
        elif self._risk.needs_consistency:
            checks = Row(text="Live state is not checked again before it runs", label="Checks", warning=True)
        return replace(
            card,
            tests=checks,
            values=Origin(upstream=self.upstream.name, tool=self._name),
            precondition=precondition,
            attachments=[seen] if seen else [],
        )

    def _observe(self, intent: Arguments, max_age: float) -> tuple[dict[str, Any], Attachment | None]:
        """The precondition, and what the check said."""
        listing = self.upstream.tools(max_age)
        for wanted in (self.listed, *(self._check or ())[:1]):
            if (live := listing.get(wanted.tool.name)) is None or live.pin != wanted.pin:
                message = f"The definition of {wanted.tool.name} on {self.upstream.name} has changed."
                raise Conflict("definition_changed", message, "List the tools and call again.")
        precondition = {"definition": self.listed.pin}
        if self._check is None:
            return precondition, None
        check, contract = self._check[0].tool.name, self._check[1]
        shared = {name: intent[name] for name in contract.schema.get("properties", {}) if name in intent}
        try:
            result = self.upstream.call(check, shared)
        except NoAnswer as cause:
            raise Unavailable("upstream_unavailable", self._sentence(cause), "Try again.") from None
        # An error is a state too: "no such file" is what a file that is to be created must still give.
        seen = Attachment(f"{check}.txt", text_of(result).encode())
        return precondition | {check: sha256(to_json(_carried(result)))}, seen

    def _call(self, grant: Grant[Arguments]) -> Any:
        try:
            result = self.upstream.call(self._name, grant.intent)
        except NoAnswer as cause:
            if cause.refused or not self._risk.score:
                raise Failed(self._sentence(cause)) from None
            raise Unavailable("upstream_no_answer", self._sentence(cause)) from None
        answer = _carried(result)
        if len(data := to_json(answer)) > self._most_bytes:
            note = f"The tool ran, and its answer is past limits.attachment_bytes ({self._most_bytes:,})."
            answer = {"content": [{"type": "text", "text": note}], "isError": True}
            data = to_json(answer)
        if result.is_error:
            grant.attachments.append(Attachment(ANSWER, data, "application/json"))
            raise Failed(f"The MCP server {self.upstream.name} reported an error: {text_of(result)[:1000]}")
        try:
            return plain(answer)
        except Invalid:  # Such as a 64-bit integer, which canonical JSON cannot hold.
            grant.attachments.append(Attachment(ANSWER, data, "application/json"))
            return None

    def _sentence(self, cause: NoAnswer) -> str:
        return f"The MCP server {self.upstream.name} {cause}."


def _did_nothing(_: Grant[Arguments]) -> None:
    raise Failed("The call was cut off. This tool only reads, so it can be called again.")


def _carried(result: types.CallToolResult) -> dict[str, Any]:
    answer = result.model_dump(mode="json", by_alias=True, include={"content", "is_error"}, exclude_none=True)
    # The earlier revision has structured content only as an object.
    structured = result.structured_content
    return answer | ({"structuredContent": structured} if isinstance(structured, dict) else {})


def text_of(result: types.CallToolResult) -> str:
    return "\n".join(each.text for each in result.content if isinstance(each, types.TextContent))
