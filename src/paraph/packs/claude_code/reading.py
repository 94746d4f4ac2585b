"""What a command line would do: its programs, the paths that it names, and its pushes."""

import posixpath
import re
from dataclasses import dataclass, field, replace
from itertools import dropwhile

from pydantic import BaseModel

from paraph.packs.claude_code.programs import GIT_STEADY, Kind, kinds_of, kinds_of_git
from paraph.packs.claude_code.shell import DEEPEST, Step, split
from paraph.packs.claude_code.wrappers import (
    ASSIGNMENT,
    PATTERN,
    RUNNERS,
    after_dashes,
    git_scripts,
    inner_commands,
    name_of,
    script_of,
)

_ELSEWHERE = {"sudo", "doas", "xargs", "parallel", "find", "ssh", "su", "watch", "trap", *RUNNERS}
_IDLE = {"echo", "ls", "pwd", "true", "set", "test", "[", "[["}
_GIT_VALUES = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}
_GIT_PLACES = re.compile(r"(GIT_(?!TRACE|TERMINAL_PROMPT|PAGER)\w+|HOME|XDG_CONFIG_HOME|PATH|CDPATH)\+?=")
_MOVES_A_BRANCH = re.compile(r"(npm|pnpm|yarn|lerna) version|gh pr checkout|cz bump")
_MOST_PUSHES = 8


class Asked(BaseModel, frozen=True, extra="forbid"):
    """A `git push`, for the hook to look up in the repository."""

    directory: str
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class _Place:
    directory: str
    sure: bool = True
    chained: bool = False
    """It was entered after `&&`, so it is sure only for as long as the chain goes on."""


@dataclass
class Reading:
    home: str
    kinds: set[Kind] = field(default_factory=set)
    programs: set[str] = field(default_factory=set)
    paths: set[tuple[str, str]] = field(default_factory=set)
    """Each word that could be a path, with the directory that it would start from."""
    pushes: list[Asked] = field(default_factory=list)
    unbound: str | None = None
    """Why the commit of some push cannot be known beforehand."""
    runs_first: bool = False
    """Some program that could move a branch runs before a push."""
    _moved: str | None = None
    _busy: bool = False
    _overtakable: bool = False

    def line(self, line: str, place: _Place, depth: int) -> None:
        steps, whole = split(line, self.home) if depth < DEEPEST else ([], False)
        if not whole:
            self.kinds.add("unreadable")
        places: dict[tuple[int, ...], _Place] = {(): place}
        for step in steps:
            scopes = (step.scope[:length] for length in range(len(step.scope), -1, -1))
            here = next(places[scope] for scope in scopes if scope in places)
            if here.chained and step.scope in places and step.after not in ("&&", "|"):
                here = replace(here, sure=False)
            named = (*step.words, *step.files, *(each.partition("=")[2] for each in step.words))
            self.paths.update((here.directory, each) for each in named if each)
            if any(map(_GIT_PLACES.match, step.words)):
                self._moved = "it sets a variable that changes what git does"
            words = list(dropwhile(ASSIGNMENT.match, step.words))
            if words[:1] in (["cd"], ["pushd"], ["popd"]):
                here = self._enter(words, step, here)
            elif words and words[0] not in ("for", "select", "case", "esac"):
                self._run(words, step, here, depth)
            elif words[:1] == ["for"] and words[2:3] == ["do"] and words[3:]:
                self._run(words[3:], step, replace(here, sure=False), depth)
            places[step.scope] = here

    def _enter(self, words: list[str], step: Step, here: _Place) -> _Place:
        target = words[1] if len(words) > 1 else self.home
        plain = words[0] != "popd" and not target.startswith(("-", "+", "~")) and not PATTERN.search(target)
        always = step.after in (";", "\n", "&&", "(") and step.before in (";", "\n", "&&")
        directory = posixpath.normpath(posixpath.join(here.directory, target))[:4096]
        return _Place(directory, here.sure and plain and always, here.chained or step.after == "&&")

    def _run(self, words: list[str], step: Step, here: _Place, depth: int) -> None:
        program, arguments = name_of(words[0]), words[1:]
        if PATTERN.search(program) or depth >= DEEPEST:
            self.kinds.add("unreadable")
            return
        self.programs.add(program[:100])
        if program in _ELSEWHERE or (program == "env" and "".join(arguments[:1]).startswith("-")):
            here = replace(here, sure=False)
        if program == "git":
            self._git(arguments, here, depth)
            self._overtakable |= "push" in arguments and (step.before == "&" or step.after == "?")
            return
        self.kinds.update(kinds_of(program, arguments))
        if _MOVES_A_BRANCH.fullmatch(doing := " ".join([program, *arguments[: 1 + (program == "gh")]])):
            self._moved = f"`{doing}` may first change what is pushed"
        if (script := script_of(program, arguments, step)) is not None:
            self.line(script, here, depth + 1)
        elif inner := inner_commands(program, arguments):
            for each in inner:
                self._run(each, step, here, depth + 1)
        else:
            self._busy |= program not in _IDLE or bool(step.files)
            if handed := after_dashes(program, arguments):
                self._run(handed, step, replace(here, sure=False), depth + 1)
        if program in ("eval", "source", ".", "cd", "pushd"):
            self._moved = f"`{program}` may change the directory first"

    def _git(self, arguments: list[str], here: _Place, depth: int) -> None:
        at = 0
        while at < len(arguments) and (option := arguments[at]).startswith("-"):
            value = "".join(arguments[at + 1 : at + 2])
            if option == "-C":
                sure = here.sure and not PATTERN.search(value)
                here = _Place(posixpath.join(here.directory, value)[:4096], sure)
            elif option not in ("--no-pager", "-P"):
                here = replace(here, sure=False)
            at += 1 + (option in _GIT_VALUES)
        verb, rest = arguments[at] if at < len(arguments) else "help", arguments[at + 1 :]
        if verb == "push":
            self._push(rest, here)
            return
        self.kinds.update(kinds_of_git(verb, rest))
        for script in git_scripts(verb, rest):
            self.line(script, replace(here, sure=False), depth + 1)
        if verb not in GIT_STEADY and (verb, *rest) not in (("branch", "--show-current"), ("remote", "-v")):
            self._moved = f"`git {verb[:40]}` may first change what is pushed"
            self.unbound = self._moved if self._overtakable else self.unbound

    def _push(self, arguments: list[str], here: _Place) -> None:
        self.kinds.add("push")
        self.runs_first |= self._busy
        if self._moved:
            self.unbound = self._moved
        elif any(map(PATTERN.search, arguments)):
            self.unbound = "an argument is a variable, a pattern or another command's output"
        elif not here.sure:
            self.unbound = "the repository or the settings that it would use are not certain"
        elif len(self.pushes) == _MOST_PUSHES:
            self.unbound = f"it holds more than {_MOST_PUSHES} pushes"
        else:
            self.pushes.append(Asked(directory=here.directory, arguments=tuple(arguments)))


def read(line: str, directory: str, home: str) -> Reading:
    reading = Reading(home)
    reading.line(line, _Place(directory), 0)
    return reading
