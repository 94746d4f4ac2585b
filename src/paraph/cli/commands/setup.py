"""Everything that one developer needs to put Paraph in front of Claude Code."""

import getpass
import json
import os
import re
import shlex
import shutil
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from paraph.agents.hook import SPARE_SECONDS, WAIT_SECONDS
from paraph.domain.errors import Conflict, Invalid, Refused
from paraph.terminal import terminal

if TYPE_CHECKING:
    from paraph.facade import Gate

app = typer.Typer()

_PACK = "claude_code"
_AGENT = "claude-code"
_TOOLS = "Bash|Monitor|Read|Edit|Write|NotebookEdit|Glob|Grep"
_TAKES_PASSKEYS = re.compile(r"(?i)(http://localhost|https://(?![\d.]+(:|/|$))[\w.-]+)(:|/|$)")
_MCP_POLICY = """\
// Until you accept a tool of an MCP server, you sign each call of it. See docs/mcp.md.
@id("agent-calls-mcp-tools")
permit (principal, action, resource) when { context.pack == "mcp" };
"""


@app.command()
def setup(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="The workspace. Default: that of -w, or ~/.paraph.")
    ] = None,
    person: Annotated[str | None, typer.Option(metavar="ID", help="You. Default: your login name.")] = None,
    origin: Annotated[str | None, typer.Option(metavar="URL", help="The server's address.")] = None,
) -> None:
    """Make a workspace for you and Claude Code, and print its settings.

    Run it again for a new invitation, or to replace a token that has expired.
    """
    from paraph.identity.invitations import invite

    out = terminal(context)
    folder = folder or (out.workspace if out.workspace_named else Path("~/.paraph"))
    gate = out.cleanup.enter_context(_workspace(folder.expanduser(), person, origin))
    invited = invite(gate, _person(gate, person, origin))
    paraph = [_script("paraph"), "-w", str(gate.workspace)]
    command = shlex.join(
        [_script("paraph-hook"), "--url", gate.settings.origin, "--token-file", str(_token_file(gate))]
    )
    claude = _claude_settings(command)
    mcp = {"mcpServers": {"paraph": {"command": paraph[0], "args": [*paraph[1:], "mcp", "--as", _AGENT]}}}
    out.answer(
        {
            "workspace": str(gate.workspace),
            "person": invited.person,
            "agent": _AGENT,
            "invitation": invited.url,
            "hook_command": command,
            "claude_settings": claude,
            "mcp_settings": mcp,
        },
        f"The workspace is {gate.workspace}. The agent {_AGENT} acts for {invited.person}.",
        "",
        "1. Start the server, and leave it running:",
        f"   {shlex.join(paraph)} serve",
        "2. Enrol your passkey. Whoever opens this link can sign as you, so keep it from agents:",
        f"   {invited.url}",
        "3. Add the hook to ~/.claude/settings.json:",
        *_lines(claude),
        "4. To gate MCP servers too, add each with `paraph mcp-init`, and put this in .mcp.json:",
        *_lines(mcp),
    )


def _workspace(folder: Path, person: str | None, origin: str | None) -> "Gate":
    from paraph.facade import Gate
    from paraph.gate.settings import FILE

    if (folder / FILE).exists():
        return Gate.open(folder)
    if origin and not _TAKES_PASSKEYS.match(origin):
        raise Invalid(
            "invalid_origin",
            f"Browsers make no passkey for {origin[:80]!r}.",
            "Use http://localhost:PORT, or https:// and a host's name.",
        )
    person = person or re.sub(r"[^A-Za-z0-9._-]", "", getpass.getuser()).lstrip("._-") or "me"
    if person == _AGENT:
        raise Conflict("id_taken", f"{_AGENT} is the agent's id.", "Choose another with --person.")
    gate = Gate.create(folder, packs=[_PACK], admin=person, settings={"origin": origin} if origin else {})
    gate.people.add_agent(_AGENT, acts_for=[person])
    (gate.workspace / "policies" / "mcp.cedar").write_text(_MCP_POLICY, encoding="utf-8")
    return gate


def _person(gate: "Gate", person: str | None, origin: str | None) -> str:
    """Whom the agent acts for, if the workspace is one that this command made with these options."""
    people = gate.people.acts_for(_AGENT) if _PACK in gate.settings.packs else []
    if len(people) != 1:
        raise Conflict(
            "not_set_up",
            f"{gate.workspace} is a workspace that `paraph setup` did not make.",
            "Name a new folder.",
        )
    if person not in (None, *people) or (origin or gate.settings.origin).rstrip("/") != gate.settings.origin:
        raise Conflict(
            "already_set_up",
            f"{gate.workspace} is set up for {people[0]} at {gate.settings.origin}.",
            "Leave out --person and --origin, or name a new folder.",
        )
    return people[0]


def _token_file(gate: "Gate") -> Path:
    from paraph.identity import tokens

    file = gate.workspace / f"{_AGENT}.token"
    try:
        tokens.authenticate(gate, file.read_text(encoding="utf-8-sig").strip(), "propose")
    except (FileNotFoundError, UnicodeError, Refused):
        secret, _ = tokens.create(gate, _AGENT, label="paraph-hook")
        with open(
            file, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)
        ) as opened:
            opened.write(f"{secret}\n")
    return file


def _script(name: str) -> str:
    """Its whole path, because Claude Code may not have this environment on its PATH."""
    return shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name) or name


def _claude_settings(command: str) -> dict[str, Any]:
    # Without `onFailure`, a hook that cannot start or that times out lets the tool run.
    hook = {"type": "command", "command": command, "timeout": WAIT_SECONDS + 2 * SPARE_SECONDS}
    events = {"PreToolUse": hook | {"onFailure": "block"}, "PostToolUse": hook, "PostToolUseFailure": hook}
    return {"hooks": {event: [{"matcher": _TOOLS, "hooks": [each]}] for event, each in events.items()}}


def _lines(settings: dict[str, Any]) -> list[str]:
    """JSON with one line for each event or server."""
    [(section, entries)] = settings.items()
    listed = ",\n".join(f"     {json.dumps(name)}: {json.dumps(each)}" for name, each in entries.items())
    return [f'   {{"{section}": {{', *listed.split("\n"), "   }}"]
