"""What a command line would do: its programs, the paths that it names, and its pushes."""

import posixpath
import re
from dataclasses import dataclass, field, replace

from paraph.domain.value import Value
from paraph.packs.claude_code.programs import GIT_STEADY, KNOWN, Kind, kinds_of, kinds_of_git, names
from paraph.packs.claude_code.shell import DEEPEST, UNKNOWN, Step, split

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_PATTERN = re.compile(r"[*?\0]|\[[^\[\]]++\]|\{[^{},.]*+[,.][^{}]*+\}")
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "su"}
_SCRIPTS = {"eval", "watch", "trap"}
_WRAPPERS = names(
    "sudo doas env command builtin exec nohup nice ionice time timeout stdbuf setsid caffeinate xargs "
    "parallel busybox npx pnpx bunx uvx"
)
_RUNNERS = {
    "uv",
    "poetry",
    "pipx",
    "pdm",
    "hatch",
    "pipenv",
    "npm",
    "pnpm",
    "yarn",
    "bundle",
    "conda",
    "mise",
}
_ELSEWHERE = {"sudo", "doas", "xargs", "parallel", "find", "ssh", "su", "watch", "trap"}
_NOTABLE = KNOWN | _SHELLS | _SCRIPTS | _WRAPPERS | _RUNNERS | {"python", "ssh"}
_IDLE = {"echo", "ls", "pwd", "true", "set", "test", "[", "[["}
_GIT_VALUES = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}
_GIT_PLACES = re.compile(r"(GIT_(?!TRACE|TERMINAL_PROMPT|PAGER)\w+|HOME|XDG_CONFIG_HOME|PATH|CDPATH)\+?=")
_MOST_PUSHES = 8


class Asked(Value):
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
            words = [*step.words]
            del words[
                : next((at for at, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
            ]
            if words[:1] in (["cd"], ["pushd"], ["popd"]):
                here = self._enter(words, step, here)
            elif words and words[0] not in ("for", "select", "case", "esac"):
                self._run(words, step, here, depth)
            places[step.scope] = here

    def _enter(self, words: list[str], step: Step, here: _Place) -> _Place:
        target = words[1] if len(words) > 1 else self.home
        plain = words[0] != "popd" and not target.startswith(("-", "+", "~")) and not _PATTERN.search(target)
        always = step.after in (";", "\n", "&&", "(") and step.before in (";", "\n", "&&")
        directory = posixpath.normpath(posixpath.join(here.directory, target))[:4096]
        return _Place(directory, here.sure and plain and always, here.chained or step.after == "&&")

    def _run(self, words: list[str], step: Step, here: _Place, depth: int) -> None:
        program, arguments = _name(words[0]), words[1:]
        if _PATTERN.search(program) or depth >= DEEPEST:
            self.kinds.add("unreadable")
            return
        self.programs.add(program[:100])
        if program in _ELSEWHERE or (program == "env" and arguments[:1] and arguments[0].startswith("-")):
            here = replace(here, sure=False)
        if program == "git":
            self._git(arguments, here)
            self._overtakable |= "push" in arguments and (step.before == "&" or step.after == "?")
            return
        self.kinds.update(kinds_of(program, arguments))
        if (script := _script(program, arguments, step)) is not None:
            self.line(script, here, depth + 1)
        elif inner := _inner(program, arguments):
            for each in inner:
                self._run(each, step, here, depth + 1)
        else:
            self._busy |= program not in _IDLE or bool(step.files)
        if program in ("eval", "source", ".", "cd", "pushd"):
            self._moved = f"`{program}` may change the directory first"

    def _git(self, arguments: list[str], here: _Place) -> None:
        at = 0
        while at < len(arguments) and (option := arguments[at]).startswith("-"):
            value = "".join(arguments[at + 1 : at + 2])
            if option == "-C":
                sure = here.sure and not _PATTERN.search(value)
                here = _Place(posixpath.join(here.directory, value)[:4096], sure)
            elif option not in ("--no-pager", "-P"):
                here = replace(here, sure=False)
            at += 1 + (option in _GIT_VALUES)
        verb, rest = arguments[at] if at < len(arguments) else "help", arguments[at + 1 :]
        if verb == "push":
            self._push(rest, here)
            return
        self.kinds.update(kinds_of_git(verb, rest))
        if verb not in GIT_STEADY and (verb, *rest) not in (("branch", "--show-current"), ("remote", "-v")):
            self._moved = f"`git {verb[:40]}` may first change what is pushed"
            self.unbound = self._moved if self._overtakable else self.unbound

    def _push(self, arguments: list[str], here: _Place) -> None:
        self.kinds.add("push")
        self.runs_first |= self._busy
        if self._moved:
            self.unbound = self._moved
        elif any(map(_PATTERN.search, arguments)):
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


def _name(word: str) -> str:
    """A program's name without its folder or version: `/usr/bin/python3.12` is `python`."""
    name = posixpath.basename(word).lower()
    return re.sub(r"^(python)[\d.]*$|^(mkfs)\..*|(?<=.)@.*", lambda found: found[1] or found[2] or "", name)


def _script(program: str, arguments: list[str], step: Step) -> str | None:
    """The command line that a program is given to run."""
    if program in _SCRIPTS:
        return " ".join(arguments[_first_operand(arguments) :])
    if program == "ssh":
        after_host = arguments[_first_operand(arguments) + 1 :]
        return " ".join(after_host) if after_host else step.input
    if program == "env" and "-S" in arguments:
        return " ".join(arguments[arguments.index("-S") + 1 :])
    if program in ("source", ".") and arguments[:1] in ([UNKNOWN], ["/dev/stdin"]):
        return UNKNOWN
    if program not in _SHELLS or arguments == ["--version"]:
        return None
    for at, each in enumerate(arguments):
        if re.fullmatch(r"-[a-z]*c[a-z]*", each):
            return next((word for word in arguments[at + 1 :] if not word.startswith("-")), UNKNOWN)
    file = next((each for each in arguments if not each.startswith("-")), None)
    if file is None or "-s" in arguments:
        return UNKNOWN if step.input is None else step.input
    return UNKNOWN if file == UNKNOWN else None


def _first_operand(arguments: list[str]) -> int:
    """For `ssh` and `watch`, whose options with a value are these."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 1 + bool(re.fullmatch(r"-[bcDFiJlLopR]", arguments[at]))
    return at + (at < len(arguments) and arguments[at].isdigit())


def _inner(program: str, arguments: list[str]) -> list[list[str]]:
    """The commands that a program is given to run."""
    if program == "find":
        commands: list[list[str]] = [[]]
        for each in arguments:
            if each in ("-exec", "-execdir", "-ok", "-okdir"):
                commands.append([])
            else:
                commands[-1].append(each)
        return [each for each in commands[1:] if each]
    if program == "python":
        return [arguments[arguments.index("-m") + 1 :]] if "-m" in arguments[:-1][:3] else []
    if program in _RUNNERS:
        at = next((at for at, each in enumerate(arguments[:4]) if each in ("run", "exec", "dlx", "x")), None)
        return [] if at is None else _after_options(arguments[at + 1 :])
    if program == "command" and arguments[:1] in (["-v"], ["-V"]):
        return []
    return _after_options(arguments) if program in _WRAPPERS else []


def _after_options(arguments: list[str]) -> list[list[str]]:
    """A word after an option may be its value or the command: one that matters is taken as the command."""
    doubts: list[list[str]] = []
    for at, word in enumerate(arguments):
        if word.startswith("-") or _ASSIGNMENT.match(word) or re.fullmatch(r"[\d.]+[smhd]?", word):
            continue
        valued = at > 0 and re.fullmatch(r"-[A-Za-z]|--[\w-]+", arguments[at - 1])
        if not valued or _name(word) in _NOTABLE:
            return [*doubts, arguments[at:]]
        if not _PATTERN.search(word):
            doubts.append([word])
    return doubts
