"""One invocation of `paraph`: its workspace, its input files and its output."""

import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from paraph.domain.errors import Invalid
from paraph.domain.text import columns, visible

if TYPE_CHECKING:
    from paraph.gate.gate import Gate

As = Annotated[str, typer.Option("--as", metavar="ID", help="The person or agent who acts.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id.")]


@dataclass
class Terminal:
    json: bool = False
    workspace: Path = Path()
    cleanup: ExitStack = field(default_factory=ExitStack)

    @cached_property
    def gate(self) -> "Gate":
        from paraph.gate.gate import Gate

        return self.cleanup.enter_context(Gate.open(self.workspace))

    @property
    def interactive(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty()

    def answer(self, value: Any, *lines: str) -> None:
        """A command's result: `value` under --json, and otherwise `lines`."""
        if self.json:
            from pydantic_core import to_jsonable_python

            print(json.dumps(to_jsonable_python(value)))
        else:
            self.say(*lines)

    def say(self, *lines: str) -> None:
        """Text for a person. Under --json it goes to standard error, to leave the output one value."""
        for line in lines:
            print(visible(line), file=sys.stderr if self.json else sys.stdout)

    def table(self, value: Any, head: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
        cells = [[visible("" if cell is None else str(cell)) for cell in row] for row in rows]
        cells.insert(0, [name.upper() for name in head])
        widths = [max(map(columns, column)) for column in zip(*cells, strict=True)]
        lines = (
            "  ".join(cell + " " * (width - columns(cell)) for cell, width in zip(row, widths, strict=True))
            for row in cells
        )
        self.answer(value, *(map(str.rstrip, lines) if cells[1:] else [empty]))

    def read(self, name: str, limit: int, setting: str) -> bytes:
        """A file, or standard input for `-`, refused as soon as it passes `limit` bytes."""
        from paraph.domain.canonical import too_large

        try:
            with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
                data: bytes = file.read(limit + 1)
        except OSError as error:
            raise Invalid(
                "unreadable_file", f"{name} cannot be read: {error.strerror}.", "Check the path."
            ) from None
        if len(data) > limit:
            raise too_large("The input" if name == "-" else name, limit, setting)
        return data


def terminal(context: typer.Context) -> Terminal:
    found: Terminal = context.obj
    return found
