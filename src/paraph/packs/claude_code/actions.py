"""The two actions: a command line, and a call of any other tool. Claude Code runs both itself."""

import json
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BaseModel, Field

from paraph import Action, Attachment, Facts, Gate, Intent, Row
from paraph.agents.shell.places import kinds_of_paths, resolved
from paraph.agents.shell.kinds import Kind
from paraph.agents.shell.reading import Reading, read

COMMAND = "run_command"
TOOL = "use_tool"
READERS = ("Read", "Grep", "Glob")
# Claude Code ends a foreground command after ten minutes, and a hook cannot renew a lease.
_ACTS_WITHIN = timedelta(minutes=15)
_EFFECTS: dict[Kind, str] = {
    "push": "pushes",
    "publish": "publishes",
    "delete": "deletes",
    "infrastructure": "changes infrastructure",
    "unreadable": "runs something that cannot be read beforehand",
}

Path = Annotated[str, Field(pattern=r"^/[^\x00]*$", max_length=4096)]


class Ref(Intent):
    name: str
    """Its full name on the remote."""
    commit: str | None
    """None deletes it."""
    forced: bool


class Push(Intent):
    """A push as the hook found it in the repository, or the `problem` that kept it from finding out."""

    remote: str = ""
    urls: tuple[str, ...] = ()
    refs: tuple[Ref, ...] = ()
    subject: str = ""
    problem: str | None = None


class Call(Intent):
    directory: Path
    home: Path
    hook_files: Annotated[tuple[Path, ...], Field(max_length=8)]
    """Where the hook keeps its token and its claims."""


class Command(Call):
    # Linux starts no program with a longer argument.
    command: Annotated[str, Field(max_length=128 * 2**10)]
    unsandboxed: bool = False
    """The model asked to run it outside Claude Code's sandbox."""
    pushes: tuple[Push, ...] = ()


class ToolUse(Call):
    tool: Annotated[str, Field(max_length=200)]
    input: dict[str, Any]


class CommandFacts(BaseModel):
    kinds: list[str]
    programs: list[str]
    branches: list[str]
    forced_branch: str | None


class ToolFacts(BaseModel):
    kinds: list[str]
    path: str


def why_unbound(reading: Reading, pushes: tuple[Push, ...]) -> str | None:
    missing = "the hook did not look it up" if len(pushes) != len(reading.pushes) else None
    return reading.unbound or missing or next((push.problem for push in pushes if push.problem), None)


def bound(pushes: tuple[Push, ...]) -> dict[str, Any]:
    """A command's precondition."""
    return {
        "remote": [list(push.urls) for push in pushes],
        "branch": [[ref.name for ref in push.refs] for push in pushes],
        "commit": [[ref.commit for ref in push.refs] for push in pushes],
    }


def _short(ref: Ref) -> str:
    return ref.name.removeprefix("refs/heads/").replace("refs/tags/", "tag ", 1)


def _command_facts(intent: Command, workspace: str) -> Facts:
    reading = read(intent.command, intent.directory, intent.home)
    paths = {path for start, word in reading.paths for path in resolved(start, word)}
    kinds = reading.kinds.union(kinds_of_paths(paths, (workspace, *intent.hook_files), writing=True))
    if why_unbound(reading, intent.pushes):
        kinds.add("unbound_push")
    refs = [ref for push in intent.pushes for ref in push.refs]
    lost = [ref for ref in refs if ref.forced or ref.commit is None]
    effects = [
        *(text for kind, text in _EFFECTS.items() if kind in kinds),
        *(f"{'overwrites' if ref.commit else 'removes'} {_short(ref)}" for ref in lost),
        *(["an earlier step could still move the branch"] if reading.runs_first else []),
        *(["runs outside Claude Code's sandbox"] if intent.unsandboxed else []),
    ]
    alarming = bool(lost) or reading.runs_first or intent.unsandboxed or "unreadable" in kinds
    commits = ", ".join(dict.fromkeys(ref.commit[:12] for ref in refs if ref.commit))
    subject = intent.pushes[0].subject if len(refs) == 1 else ""
    places = "; ".join(
        f"{', '.join(map(_short, push.refs))} on {push.remote} ({', '.join(push.urls)})"
        for push in intent.pushes
    )
    return Facts(
        what=Row.claimed(intent.command, "Run"),
        target=Row.claimed(places, "Push to") if refs else Row.claimed(intent.directory, "In"),
        artifact=Row.claimed(f"{commits} {subject}".strip(), "Commit") if commits else None,
        impact=Row(text="; ".join(effects), warning=alarming, source="read from the command")
        if effects
        else None,
        values=CommandFacts(
            kinds=sorted(kinds),
            programs=sorted(reading.programs),
            branches=sorted(set(map(_short, refs))),
            forced_branch=_short(lost[0]) if lost else None,
        ),
        precondition=bound(intent.pushes) if intent.pushes else None,
        artifact_digest=refs[0].commit if len(refs) == 1 else None,
    )


def _tool_facts(intent: ToolUse, workspace: str) -> Facts:
    given = {name: value for name, value in intent.input.items() if isinstance(value, str)}
    path = given.get("file_path") or given.get("notebook_path") or given.get("path") or ""
    pattern = given.get("pattern" if intent.tool == "Glob" else "glob", "")
    path, pattern = (intent.home + each[1:] if each[:2] in ("~", "~/") else each for each in (path, pattern))
    paths = resolved(intent.directory, path)
    named = paths.union(*(resolved(each, pattern) for each in paths))
    kinds = kinds_of_paths(named, (workspace, *intent.hook_files), writing=intent.tool not in READERS)
    shown = min(paths)
    return Facts(
        what=Row.claimed(f"{intent.tool} {shown}", "Use"),
        values=ToolFacts(kinds=sorted(set(kinds)), path=shown),
        attachments=[Attachment("Input", json.dumps(intent.input, ensure_ascii=False, indent=1).encode())],
    )


def actions(gate: Gate) -> list[Action[Any]]:
    workspace = str(gate.workspace)
    common: dict[str, Any] = {"kind": "delegated", "acts_within": _ACTS_WITHIN}
    return [
        Action(
            COMMAND,
            Command,
            description="A command line that Claude Code is about to run.",
            gather=lambda intent, _: _command_facts(intent, workspace),
            facts=CommandFacts,
            decisive="forced_branch",
            **common,
        ),
        Action(
            TOOL,
            ToolUse,
            description="A call that Claude Code is about to make to another of its tools.",
            gather=lambda intent, _: _tool_facts(intent, workspace),
            facts=ToolFacts,
            **common,
        ),
    ]
