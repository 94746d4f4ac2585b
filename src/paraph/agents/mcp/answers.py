"""What a model is told. Anything but a success is a tool error, in words that it can act on."""

import json
from typing import Any

from mcp import types

from paraph.agents.mcp.actions import ANSWER, PACK
from paraph.agents.wording import explain
from paraph.domain.authority import PLAN
from paraph.domain.errors import ParaphError
from paraph.domain.run import Run
from paraph.domain.states import ASKING, State
from paraph.facade import Gate

RUN = "paraph/run"
"""The key of a result's `_meta` under which a program finds the run."""
_COLLECT = "repeat this call with the same arguments to get the outcome. It will not run twice."


def success(gate: Gate, run: Run) -> types.CallToolResult | None:
    """The result, where the run holds it. An upstream's is passed on as it came."""
    if run.state is not State.SUCCEEDED or run.result is None:
        return None
    if gate.actions[run.action].pack == PACK:
        return _result(run.result, run)
    return _own(run)


def account(gate: Gate, run: Run, link: str) -> types.CallToolResult:
    """The answer for any other run."""
    fronted = gate.actions[run.action].pack == PACK
    if fronted and (kept := next((each for each in run.attachments if each.name == ANSWER), None)):
        return _result(json.loads(gate.attachment(run.id, kept.digest)), run, link)
    if run.state is State.SUCCEEDED and not fronted:
        return _own(run)
    lines = [explain(run, link)]
    if run.state in ASKING:
        lines.append(f"Give the user that link. When they have decided, {_COLLECT}")
    elif run.state in (State.READY, State.EXECUTING):
        lines += [*filter(None, [run.progress]), f"Later, {_COLLECT}"]
    elif run.action == PLAN and run.result and run.reason:
        lines = [f"The plan stopped. {run.reason.message}", json.dumps(run.result, ensure_ascii=False), link]
    elif run.state is State.CANCELLED and run.progress:
        lines = [f"Not executed. {run.progress} Try again."]
    elif fronted and run.reason and run.reason.code == "not_permitted":
        lines.append("The operator can write a starting policy for this server with `paraph mcp-init`.")
    return _error("\n".join(lines), run, link)


def refusal(error: ParaphError) -> types.CallToolResult:
    # The database may have failed as the outcome was to be recorded.
    what = "It is not known whether it ran." if error.code == "database_unavailable" else "Not executed."
    return types.CallToolResult(content=[types.TextContent(text=f"{what} {error}")], is_error=True)


def lost_sight(run: Run, error: ParaphError) -> types.CallToolResult:
    """The gate failed after it had stored the run, which may therefore have been executed."""
    return _error(f"The state of {run.id} could not be read, and it may have run. {error}", run)


def _own(run: Run) -> types.CallToolResult:
    done = {"run": run.id, "state": run.state.value, "result": run.result}
    text = json.dumps(done, ensure_ascii=False)
    return _result({"content": [{"type": "text", "text": text}], "structuredContent": done}, run)


def _error(text: str, run: Run, link: str | None = None) -> types.CallToolResult:
    return _result({"content": [{"type": "text", "text": text}], "isError": True}, run, link)


def _result(answer: dict[str, Any], run: Run, link: str | None = None) -> types.CallToolResult:
    about = {"id": run.id, "state": run.state.value} | ({"url": link} if link else {})
    return types.CallToolResult.model_validate(answer | {"_meta": {RUN: about}})
