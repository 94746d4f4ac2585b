"""What the hook says of a call, what policy may test, and the table `[claude_code]` of paraph.toml."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field, field_validator

from paraph import Gate, Intent
from paraph.sdk.hook import Consequence

ACTIONS = RUN_COMMAND, USE_TOOL = "run_command", "use_tool"
Path = Annotated[str, Field(pattern=r"^/[^\x00]*$", max_length=4096)]
Count = Annotated[int, Field(ge=0)]
Meaning = Literal[
    Consequence, "pass", "migration", "console", "sql", "api", "task", "wrapper", "container", "remote"
]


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
    commits: tuple[tuple[str, str, str], ...] = ()
    """The hash, author and subject of each commit that the remote would gain."""
    dropped: tuple[tuple[str, str, str], ...] = ()
    """And of each that its branches would lose."""
    files: tuple[tuple[str, str], ...] = ()
    """Each changed file, with git's letter for the change."""
    counts: tuple[Count, Count, Count] = (0, 0, 0)
    """How long those three lists are when they are not cut."""
    problem: str | None = None


class Finding(Intent):
    consequence: Consequence
    subject: str
    command: str
    script: str
    lost: tuple[
        tuple[str, Literal["modified", "untracked", "ignored", "outside_git", "stash", "commit"]], ...
    ]
    count: Count
    more: bool
    """The hook stopped counting."""
    digest: str
    """Of the whole finding, which the fields above may cut."""


class Call(Intent):
    directory: Path
    home: Path
    hook_files: Annotated[tuple[Path, ...], Field(max_length=8)]
    """Where the hook keeps its token and its claims."""
    config: Path | None = None
    """CLAUDE_CONFIG_DIR."""
    findings: tuple[Finding, ...] | None = None
    """What the hook found in the agent's files, where the text of the call does not decide."""


class Command(Call):
    # Linux starts no program with a longer argument.
    command: Annotated[str, Field(max_length=128 * 2**10)]
    shell: Literal["bash", "powershell"] = "bash"
    unsandboxed: bool = False
    """The model asked to run it outside Claude Code's sandbox."""
    pushes: tuple[Push, ...] = ()


class ToolUse(Call):
    tool: Annotated[str, Field(max_length=200)]
    input: dict[str, Any]


class CommandFacts(BaseModel):
    consequences: list[str]
    lost: int
    kinds: list[str]
    programs: list[str]
    branches: list[str]
    forced_branch: str | None


class ToolFacts(BaseModel):
    consequences: list[str]
    kinds: list[str]
    path: str


class _Settings(BaseModel):
    programs: dict[str, dict[Literal[Meaning, "otherwise"], Any]] = {}

    @field_validator("programs")
    @classmethod
    def _has_patterns(cls, programs: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        for names, table in programs.items():
            for key, value in table.items():
                if key == "otherwise" and value not in get_args(Meaning):
                    raise ValueError(f"`otherwise` of {names} must be one of {', '.join(get_args(Meaning))}")
                if key != "otherwise" and not (
                    isinstance(value, list) and all(isinstance(v, str) for v in value)
                ):
                    raise ValueError(f'`{key}` of {names} must be a list of patterns, such as ["deploy"]')
        return programs


def added_programs(gate: Gate) -> dict[str, Any]:
    return gate.settings.section("claude_code", _Settings).programs
