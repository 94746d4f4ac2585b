"""The table `[mcp]` of paraph.toml."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from paraph.domain.canonical import canonical, sha256
from paraph.domain.definition import Risk
from paraph.domain.value import Value

NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,39}")
_SAYS_NOTHING = ("mcp", "server", "modelcontextprotocol")
Question = Literal["hard_to_undo", "sensitive", "unsafe_to_repeat", "needs_consistency", "needs_recovery"]
CardRow = Literal["what", "target", "artifact", "why", "impact", "rollback"]
Seconds = Annotated[float, Field(ge=0, le=86_400)]


class Labelled(Value):
    label: str
    text: str


class ToolSettings(Value):
    pin: str
    """The digest of the definition that the rest of this table was written for."""
    accepted: bool = False
    yes: tuple[Question, ...] | None = None
    """Which of the five questions are answered with yes. Left out, all are."""
    card: dict[CardRow, str | Labelled] = {}  # noqa: RUF012
    decisive: str | None = None
    check: str | None = None
    """A tool that only reads, whose answer must be the same at execution as it was for the card."""

    @property
    def risk(self) -> Risk:
        return Risk(**{name: self.yes is None or name in self.yes for name in Risk.model_fields})


class UpstreamSettings(Value):
    command: tuple[str, ...] = ()
    cwd: str = "."
    """Where the command runs, from the workspace."""
    env: tuple[str, ...] = ()
    """Variables of Paraph's own environment that the command gets."""
    url: Annotated[str, StringConstraints(pattern=r"^https?://[^\s@/]+(/\S*)?$")] | None = None
    token_env: str | None = None
    """The variable that holds the bearer token for `url`."""
    timeout: Annotated[Seconds, Field(gt=0)] = 45
    tools: dict[str, ToolSettings] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        return self

    @property
    def address(self) -> str:
        """A digest, because a command line may hold a password."""
        return sha256(canonical(self.url or [os.fsencode(each).hex() for each in (self.cwd, *self.command)]))


class McpSettings(Value):
    wait: Seconds = 15
    """How long a call waits for people before it answers "not executed"."""
    actions: tuple[str, ...] | None = None
    """Which of Paraph's own actions are offered. By default, all that an agent has use for."""
    upstreams: dict[Annotated[str, StringConstraints(pattern=f"^{NAME.pattern}$")], UpstreamSettings] = {}  # noqa: RUF012

    def running(self, command: Sequence[str]) -> str | None:
        """The upstream that has this command. Of several, the one that runs in this folder."""
        alike = [name for name, each in self.upstreams.items() if each.command == tuple(command)]
        here = [name for name in alike if Path(self.upstreams[name].cwd) == Path.cwd()]
        return next(iter(here or alike), None)

    def fronting(self, command: Sequence[str]) -> tuple[str, UpstreamSettings]:
        """The upstream for a command line. One that is not in the settings is named after all of it."""
        if name := self.running(command):
            return name, self.upstreams[name]
        upstream = UpstreamSettings(command=tuple(command), cwd=str(Path.cwd()))
        return f"{short_name(command)}-{upstream.address[:8]}", upstream


def short_name(words: Sequence[str]) -> str:
    """`git` for `uvx mcp-server-git --repository .`."""
    plain = (word.lower() for word in words if re.fullmatch(r"[\w@./][\w@./ -]*", word))
    bases = [word[1:] if word.startswith("@") else word.rpartition("/")[2] for word in plain]
    telling = [base for base in bases if re.search(r"mcp|server|\.(py|[mc]?js)$", base)]
    base = re.sub(r"@.*|\.(py|[mc]?js)$", "", next(iter(telling or bases), ""))
    parts = [part for part in re.findall(r"[a-z0-9]+", base) if part not in _SAYS_NOTHING]
    return "-".join(parts)[:24] or "server"
