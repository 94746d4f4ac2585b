"""The hook's two requests: before a tool call, and after one that was allowed."""

import re
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import Field

from paraph import Conflict, Gate, Intent, Run, State
from paraph.packs.claude_code.actions import COMMAND, TOOL, Call, Push, bound, why_unbound
from paraph.agents.shell.reading import Asked, read
from paraph.sdk.actions import WAITING, NotFound, explain
from paraph.sdk.pages import TheGate, needs, run_url
from paraph.sdk.people import Principal

router = APIRouter(prefix="/api/v1/claude-code", tags=["claude-code"])

Proposer = Annotated[Principal, needs("propose")]
_AGAIN = "Give the user this link. Once they have signed, make exactly the same call again."
_JUST_RAN = "If it must run once more, wait a minute and call again."
_PUSH_REFUSED = re.compile(
    r"^ ! \[(remote )?rejected\]|^fatal: (Could not read from remote|Authentication failed)", re.MULTILINE
)


class Before(Call):
    tool: str
    input: dict[str, Any]
    pushes: tuple[Push, ...] | None = None
    """Sent once the server has answered "look"."""
    previous: Annotated[str, Field(pattern=r"^\w{1,64}$")] | None = None
    """The run for which the same call was last told to wait."""


class Reply(Intent):
    decision: Literal["pass", "look", "wait", "deny", "allow"]
    reason: str = ""
    run: str | None = None
    link: str | None = None
    attempt: str | None = None
    pushes: tuple[Asked, ...] = ()


class After(Intent):
    run: str
    attempt: str
    failed: bool
    unfinished: bool
    output: str


@router.post("/before")
def before_tool_use(call: Before, gate: TheGate, caller: Proposer, request: Request) -> Reply:
    """Decide one of Claude Code's tool calls. "pass" leaves it to Claude Code's own permissions."""
    fields = call.model_dump(mode="json", include=set(Call.model_fields))
    pushes, unbound = call.pushes or (), None
    if isinstance(command := call.input.get("command"), str):
        unsandboxed = bool(call.input.get("dangerouslyDisableSandbox"))
        action, fields = COMMAND, fields | {"command": command, "unsandboxed": unsandboxed}
        reading = read(command, call.directory, call.home)
        if reading.pushes and call.pushes is None:
            return Reply(decision="look", pushes=tuple(reading.pushes))
        unbound = why_unbound(reading, pushes)
    else:
        action, fields = TOOL, fields | {"tool": call.tool, "input": call.input}
    proposal = fields | ({"pushes": [push.model_dump(mode="json") for push in pushes]} if pushes else {})
    previous = _previous(gate, caller.id, call.previous, fields)
    if previous is None and not gate.delegated.has_a_say(action, proposal, caller.id):
        return Reply(decision="pass")
    moved = (
        previous and previous.brief and previous.brief.intent.get("pushes", []) != proposal.get("pushes", [])
    )
    if previous and not moved and previous.state in (State.CANCELLED, State.EXPIRED, State.STALE):
        run = previous  # It ended while the agent was away, which must hear why before it asks again.
    else:
        replaced = _withdrawn(gate, previous, pushes) if previous and moved else None
        run = gate.propose(action, proposal, proposer=caller.id, supersedes=replaced)
    return _reply(gate, run, run_url(request, run.id), pushes, unbound)


def _previous(gate: Gate, caller: str, id: str | None, fields: dict[str, Any]) -> Run | None:
    try:
        run = gate.get(id) if id else None
    except NotFound:
        return None
    same = run and run.brief and all(run.brief.intent.get(name) == value for name, value in fields.items())
    return run if run and same and run.proposer == caller else None


def _withdrawn(gate: Gate, previous: Run, pushes: tuple[Push, ...]) -> str | None:
    """The run whose card shows another commit, for the next card to replace. A signed one goes STALE."""
    if previous.state is State.READY and previous.brief and previous.brief.precondition != bound(pushes):
        with suppress(Conflict):
            gate.delegated.claim(previous.id, previous.proposer, observed=bound(pushes))
        previous = gate.get(previous.id)
    return previous.id if previous.state in WAITING or previous.state.finished else None


def _reply(gate: Gate, run: Run, link: str, pushes: tuple[Push, ...], unbound: str | None) -> Reply:
    if run.state is State.READY:
        try:
            claim = gate.delegated.claim(run.id, run.proposer, observed=bound(pushes))
        except Conflict:
            run = gate.get(run.id)
        else:
            return Reply(decision="allow", reason=f"Signed: {link}", run=run.id, attempt=claim.attempt)
    reason = explain(run, link)
    if run.state in WAITING:
        return Reply(decision="wait", reason=f"{reason} {_AGAIN}", run=run.id, link=link)
    if run.state is State.DENIED and run.reason and unbound:
        reason = f"Not executed: the push cannot be shown on a card, as {unbound}. {run.reason.message}"
    if run.state in (State.SUCCEEDED, State.FAILED):
        reason = f"{reason} {_JUST_RAN}"
    return Reply(decision="deny", reason=reason, run=run.id)


@router.post("/after")
def after_tool_use(told: After, gate: TheGate, caller: Proposer) -> Run:
    """Record how an allowed call ended. A command that failed may have done part of its work."""
    report = partial(gate.delegated.report, told.run, told.attempt)
    if told.unfinished:
        run = report("UNKNOWN", message="It was interrupted, or went on in the background.")
    elif not told.failed:
        run = report(result={"output": told.output})
    elif _PUSH_REFUSED.search(told.output) and _lone_push(gate.get(told.run)):
        run = report("FAILED", message=told.output[-1500:])
    else:
        run = report(
            "UNKNOWN", message=f"It ended with an error, perhaps part of the way. {told.output[-1500:]}"
        )
    # The agent has seen this outcome, so the same command later is a new run.
    return gate.wait(run.id, 0)


def _lone_push(run: Run) -> bool:
    """Whether the command does nothing but send one ref to one place."""
    if (
        run.brief is None
        or run.brief.facts.get("programs") != ["git"]
        or run.brief.facts["kinds"] != ["push"]
    ):
        return False
    return [len(push["refs"]) * len(push["urls"]) for push in run.brief.intent["pushes"]] == [1]
