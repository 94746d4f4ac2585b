"""The hook's requests: before a tool call, after one that was allowed, and for its copy of the policy."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import Field

from paraph import Conflict, Gate, Intent, Run, State
from paraph.packs.claude_code.actions import bound
from paraph.packs.claude_code.contracts import ACTIONS, Call, Push, added_programs
from paraph.packs.claude_code.endings import After, lost_files, record
from paraph.packs.claude_code.hook_policy import hook_policy
from paraph.sdk.actions import WAITING, NotFound, explain, parse_intent
from paraph.sdk.hook import Assessment
from paraph.sdk.pages import TheGate, needs, run_url
from paraph.sdk.people import Principal

router = APIRouter(prefix="/api/v1/claude-code", tags=["claude-code"])

Proposer = Annotated[Principal, needs("propose")]
RunId = Annotated[str, Field(pattern=r"^\w{1,64}$")]
_AGAIN = "Give the user this link. Once they have signed, make exactly the same call again."
_JUST_RAN = "If it must run once more, wait a minute and call again."
_SEEN = ("pushes", "findings")


class Held(Intent):
    run: RunId
    attempt: str


class Before(Call):
    tool: str
    input: dict[str, Any]
    pushes: tuple[Push, ...] | None = None
    """Sent, like `findings`, once the server has answered "look"."""
    previous: RunId | None = None
    """The run for which the same call was last told to wait."""
    held: Held | None = None
    """A claim on the same call, which something else then blocked."""
    looks: bool = False
    """This hook can send `findings`. The first release could not."""
    observe: bool = False
    keeps_policy: bool = False


class Asked(Intent):
    directory: str
    arguments: tuple[str, ...]


class Reply(Intent):
    decision: Literal["pass", "look", "wait", "deny", "allow", "reuse"]
    reason: str = ""
    run: str | None = None
    link: str | None = None
    attempt: str | None = None
    pushes: tuple[Asked, ...] = ()
    programs: dict[str, Any] = {}  # noqa: RUF012
    files: tuple[str, ...] = ()
    """Those that an allowed call would lose, for the hook to check afterwards."""
    policy: str | None = None
    """The digest of the copy that the hook should have."""


@router.post("/before")
def before_tool_use(call: Before, gate: TheGate, caller: Proposer, request: Request) -> Reply:
    """Decide one of Claude Code's tool calls. "pass" leaves it to Claude Code's own permissions."""
    programs = added_programs(gate)
    assessment = Assessment.of_call(call.model_dump(mode="json"), programs)
    parse_intent(gate, assessment.action(ACTIONS), assessment.intent)
    pushes = tuple(Asked(**each._asdict()) for each in assessment.reading.pushes)
    if (pushes and call.pushes is None) or (
        call.looks and call.findings is None and assessment.evident is None
    ):
        return Reply(decision="look", pushes=pushes, programs=programs)
    reply = _decide(gate, caller.id, call, assessment, request)
    digest = hook_policy(gate, caller.id)["digest"] if call.keeps_policy else None
    return reply.model_copy(update={"policy": digest})


def _decide(gate: Gate, caller: str, call: Before, assessment: Assessment, request: Request) -> Reply:
    action, proposal = assessment.action(ACTIONS), assessment.intent
    if call.observe:
        gate.delegated.observe(action, proposal, caller, assessment.example)
        return Reply(decision="pass")
    if call.held and (held := _still_held(gate, caller, call.held, assessment)):
        reason = f"Signed: {run_url(request, held.id)}"
        return Reply(decision="reuse", reason=reason, run=held.id, files=tuple(lost_files(held)))
    previous = _same_call(gate, caller, call.previous, proposal)
    moved = (
        previous and previous.brief and any(previous.brief.intent.get(n) != proposal.get(n) for n in _SEEN)
    )
    if (previous is None or moved) and not gate.delegated.has_a_say(action, proposal, caller):
        if previous and previous.state in WAITING:
            with suppress(Conflict):
                gate.cancel(previous.id, caller)
        return Reply(decision="pass")
    if previous and not moved and previous.state in (State.CANCELLED, State.EXPIRED, State.STALE):
        run = previous  # It ended while the agent was away, which must hear why before it asks again.
    else:
        replaced = _withdrawn(gate, previous, assessment) if previous and moved else None
        run = gate.propose(action, proposal, proposer=caller, supersedes=replaced)
        # The agent has seen that failure, so this is another try. Its key keeps it from collecting the first.
        over, tried = {State.FAILED}, set()
        while run.state in over and run.id not in tried:
            tried.add(run.id)
            run = gate.propose(action, proposal, proposer=caller, key=f"after-{run.id}")
            over |= {State.STALE, State.EXPIRED, State.CANCELLED}
    return _reply(gate, run, run_url(request, run.id), assessment)


def _same_call(gate: Gate, caller: str, id: str | None, proposal: dict[str, Any]) -> Run | None:
    try:
        run = gate.get(id) if id else None
    except NotFound:
        return None
    fields = {name: value for name, value in proposal.items() if name not in _SEEN}
    same = run and run.brief and all(run.brief.intent.get(name) == value for name, value in fields.items())
    return run if run and same and run.proposer == caller else None


def _still_held(gate: Gate, caller: str, held: Held, assessment: Assessment) -> Run | None:
    """The run whose claim this call may use, since the call that it was made for never started."""
    run = _same_call(gate, caller, held.run, assessment.intent)
    if run is None or run.brief is None or run.state is not State.EXECUTING:
        return None
    same = all(run.brief.intent.get(name) == assessment.intent.get(name) for name in _SEEN)
    verdict = gate.delegated.verdict(run.action, assessment.intent, caller)
    signed = not verdict.denial and {r.rule for r in verdict.requirements} <= {
        r.rule for r in run.brief.requirements
    }
    if same and signed and gate.now() < run.brief.deadline and gate.delegated.renew(run.id, held.attempt):
        return run
    record(gate, After(**dict(held), failed=True, unfinished=False, output="", started=False))
    return None


def _withdrawn(gate: Gate, previous: Run, assessment: Assessment) -> str | None:
    """The run whose card is out of date, for the next card to replace. A signed one goes STALE."""
    shown = previous.brief.precondition if previous.brief else None
    if previous.state is State.READY and shown not in (None, bound(assessment)):
        with suppress(Conflict):
            gate.delegated.claim(previous.id, previous.proposer, observed=bound(assessment))
    elif previous.state in WAITING:
        with suppress(Conflict):
            gate.cancel(previous.id, previous.proposer)
    return previous.id if gate.get(previous.id).state.finished else None


def _reply(gate: Gate, run: Run, link: str, assessment: Assessment) -> Reply:
    if run.state is State.READY:
        try:
            claim = gate.delegated.claim(run.id, run.proposer, observed=bound(assessment))
        except Conflict:
            run = gate.get(run.id)
        else:
            files = tuple(lost_files(run))
            return Reply(
                decision="allow", reason=f"Signed: {link}", run=run.id, attempt=claim.attempt, files=files
            )
    reason = explain(run, link)
    if run.state in WAITING:
        return Reply(decision="wait", reason=f"{reason} {_AGAIN}", run=run.id, link=link)
    if run.state is State.DENIED and run.reason and assessment.unbound:
        reason = (
            f"Not executed: the push cannot be shown on a card, as {assessment.unbound}. {run.reason.message}"
        )
        if run.reason.rules == ("claude-code-unbound-push",) and (calls := assessment.as_two_calls()):
            reason = (
                "Nothing was run. A push is signed with its commits, so they must exist first. "
                f"Make these two calls, one after the other.\n\nFirst:\n{calls[0]}\n\n"
                f"Then, as a command of its own:\n{calls[1]}"
            )
    if run.state is State.SUCCEEDED:
        reason = f"{reason} {_JUST_RAN}"
    return Reply(decision="deny", reason=reason, run=run.id)


@router.post("/after")
def after_tool_use(told: After, gate: TheGate, caller: Proposer) -> Run:
    """Record how an allowed call ended. A command that failed may have done part of its work."""
    return record(gate, told)


@router.get("/policy")
def copy_of_policy(gate: TheGate, caller: Proposer) -> dict[str, Any]:
    """The rules for this agent's calls, by which its hook decides while the server is down."""
    return hook_policy(gate, caller.id)
