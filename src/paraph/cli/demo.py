"""`paraph demo`: proposals that are refused, signed, executed and proved, in a new example workspace."""

import shlex
import shutil
import sys
from pathlib import Path

from paraph.cli.example import demos, make_example
from paraph.sdk.demo import Demo
from paraph.terminal import Terminal


def play(out: Terminal, folder: Path) -> None:
    demo = Demo(out, out.cleanup.enter_context(make_example(folder)))
    out.say(f"Made {folder}. Its people and data are synthetic.")
    for each in demos().values():
        each.tour(demo)
    demo.heading("What to try next")
    if sys.prefix != sys.base_prefix and not shutil.which("paraph"):
        out.say(f"  . {shlex.quote(str(Path(sys.prefix, 'bin', 'activate')))}")
    out.answer(
        {"workspace": str(demo.gate.workspace), "runs": demo.runs},
        *(f"  paraph -w {shlex.quote(str(folder))} {command}" for command in demo.try_next),
        "  paraph demo --web    (sign a card with a passkey, in your browser)",
    )
