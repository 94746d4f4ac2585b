"""Splitting a Bash command line into the simple commands that it holds. Nothing is run or expanded."""

import re
from dataclasses import dataclass, field

UNKNOWN = "\0"
"""Stands in a word for an expansion, whose value only the shell will know."""
DEEPEST = 24

_BLANK = re.compile(r"(?:[ \t]|\\\n)+|#[^\n]*")
_REDIRECT = re.compile(r"\d*(<<<|<<-|<<|&>>|&>|>>|>&|<&|>\||<>|[<>](?!\())[ \t]*")
_OPERATOR = re.compile(r"&&|\|\||;;&?|;&|\|&|[;&|\n()]")
_PLAIN = re.compile(r"[^ \t\n;&|()<>'\"\\$`]+")
_ARITHMETIC = re.compile(r"\(\(((?:[^()]|\([^()]*+\))*+)\)\)")
_SINGLE = re.compile(r"'([^']*+)'")
_ESCAPED = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_HOME = re.compile(r"\$HOME\b|\$\{HOME\}")
_VARIABLE = re.compile(r"\$(?:[A-Za-z_]\w*|[\d@*#?$!-])")
_QUOTED_PLAIN = re.compile(r"[^\"'}\\$`]+")
_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "coproc"}


class Unreadable(ValueError):
    """The line is not Bash, or not Bash that is understood here."""


@dataclass
class Step:
    """One simple command."""

    scope: tuple[int, ...]
    """The subshells that it is in, outermost first."""
    after: str
    """The operator before it. Within `if`, a loop, `case` or braces it is "?"."""
    before: str = ";"
    words: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """What it redirects to or from."""
    input: str | None = None
    """Its here-document or here-string."""


def split(line: str, home: str) -> tuple[list[Step], bool]:
    """The steps in the order in which they start, and whether the whole line could be read."""
    steps: list[Step] = []
    try:
        _Reader(line, home, steps, ()).commands()
    except Unreadable:
        return steps, False
    return steps, True


class _Reader:
    def __init__(self, text: str, home: str, steps: list[Step], scope: tuple[int, ...]) -> None:
        self._text, self._at = text, 0
        self._home, self._steps, self._scope = home, steps, scope
        self._documents: list[tuple[Step, str, bool, bool]] = []
        self._branching = False

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _skip(self, text: str) -> bool:
        found = self._text.startswith(text, self._at)
        self._at += len(text) * found
        return found

    def _deeper(self) -> tuple[int, ...]:
        if len(self._scope) >= DEEPEST:
            raise Unreadable
        return (*self._scope, len(self._steps))

    def _within(self, text: str) -> "_Reader":
        return _Reader(text, self._home, self._steps, self._deeper())

    def _subshell(self) -> None:
        outer, self._scope = self._scope, self._deeper()
        self.commands(closed=True)
        self._scope = outer

    def commands(self, closed: bool = False) -> None:
        """Read to the end, or to the `)` that closes a subshell."""
        step, cases = Step(self._scope, ";"), 0
        while self._at < len(self._text):
            testing = step.words[:1] == ["[["] and step.words[-1] != "]]"
            if self._take(_BLANK):
                continue
            if sums := self._take(_ARITHMETIC):
                self._within(sums[1]).quoted(None)
            elif redirect := self._take(_REDIRECT):
                self._redirect(step, redirect[1])
            elif not (operator := self._take(_OPERATOR)):
                cases += self._add(step, self._word())
            elif testing and operator[0] in ("&&", "||", "(", ")", "|"):
                continue
            elif operator[0] == ")" and cases > 0:
                step = Step(self._scope, "?")  # It was a pattern.
            elif operator[0] == ")":
                self._end(step, ";")
                if not closed:
                    raise Unreadable
                return
            else:
                step = self._end(step, operator[0])
                if operator[0] == "(":
                    self._subshell()
                elif operator[0] == "\n":
                    self._read_documents()
        self._end(step, ";")
        if closed:
            raise Unreadable

    def _add(self, step: Step, word: str) -> int:
        """Add a word, unless it is syntax. Says by how much it changes the number of open `case`s."""
        first = not step.words
        if step.words == ["function"]:
            step.words.clear()
        elif first and word in _KEYWORDS:
            self._branching = True
        else:
            step.words.append(word)
        self._branching |= first and word == "case"
        return {"case": 1, "esac": -1}.get(word, 0) * first

    def _end(self, step: Step, operator: str) -> Step:
        if step.words or step.files or step.input is not None:
            step.before, step.after = operator, "?" if self._branching else step.after
            self._steps.append(step)
        elif operator == "\n":
            return step  # A line may break after an operator.
        return Step(self._scope, operator)

    def _redirect(self, step: Step, operator: str) -> None:
        start = self._at
        word = self._word()
        if operator in ("<<", "<<-"):
            step.input = ""
            self._documents.append((step, word, operator == "<<-", word != self._text[start : self._at]))
        elif operator == "<<<":
            step.input = word
        else:
            step.files.append(word)

    def _read_documents(self) -> None:
        documents, self._documents = self._documents, []
        for step, mark, indented, literal in documents:
            line = re.compile(("(?m)^\t*" if indented else "(?m)^") + re.escape(mark) + r"(?:$|(?=\)))")
            end = line.search(self._text, self._at)
            if end is None:
                raise Unreadable
            body, self._at = self._text[self._at : end.start()], end.end()
            step.input = body if literal else self._within(body).quoted(None)

    def _word(self) -> str:
        start, parts = self._at, []
        while True:
            if found := self._take(_PLAIN):
                home = (found.start() == start and found[0].partition("/")[0] == "~") or "=~/" in found[0]
                parts.append(found[0].replace("~", self._home, 1) if home else found[0])
                if found[0].endswith("=") and self._skip("("):
                    parts.append(self.quoted(")"))  # An array.
            elif found := self._take(_SINGLE):
                parts.append(found[1])
            elif found := self._take(_ESCAPED):
                parts.append(UNKNOWN if "\\" in found[1] else found[1])
            elif self._skip('"') or self._skip('$"'):
                parts.append(self.quoted('"'))
            elif self._skip("\\"):
                parts.append(self._text[self._at : self._at + 1].strip("\n"))
                self._at += 1
            elif self._skip("<(") or self._skip(">("):
                self._subshell()
                parts.append(UNKNOWN)
            elif (expanded := self._expansion()) is not None:
                parts.append(expanded)
            elif self._at == start or self._skip("'"):
                raise Unreadable
            else:
                return "".join(parts)

    def quoted(self, end: str | None) -> str:
        """Text in which only expansions are special, up to `end`."""
        parts = []
        while not (end and self._skip(end)):
            if self._at >= len(self._text):
                if end:
                    raise Unreadable
                break
            if end != ")" and (found := self._take(_QUOTED_PLAIN)):
                parts.append(found[0])
            elif end in ("}", ")") and self._skip('"'):
                parts.append(self._nested('"'))
            elif (expanded := self._expansion()) is not None:
                parts.append(expanded)
            else:
                escaped = self._skip("\\")
                char = self._text[self._at : self._at + 1]
                parts.append(("\\" * (char not in '"\\$`\n') + char.strip("\n")) if escaped else char)
                self._at += 1
        return "".join(parts)

    def _nested(self, end: str) -> str:
        outer, self._scope = self._scope, self._deeper()
        text = self.quoted(end)
        self._scope = outer
        return text

    def _expansion(self) -> str | None:
        if self._take(_HOME):
            return self._home
        if found := self._take(_BACKTICKS):
            self._within(re.sub(r"\\([`$\\])", r"\1", found[1])).commands()
        elif self._skip("`"):
            raise Unreadable
        elif self._take(_VARIABLE):
            pass
        elif not self._skip("$"):
            return None
        elif sums := self._take(_ARITHMETIC):
            self._within(sums[1]).quoted(None)
        elif self._skip("("):
            self._subshell()
        elif self._skip("{"):
            self._nested("}")
        else:
            return "$"
        return UNKNOWN
