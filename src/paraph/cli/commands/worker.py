"""Executing runs that were decided elsewhere."""

import signal
from typing import Annotated

import typer

from paraph.terminal import terminal

app = typer.Typer()


@app.command()
def worker(
    context: typer.Context,
    once: Annotated[bool, typer.Option("--once", help="Do what is due now, then stop.")] = False,
) -> None:
    """Execute READY runs, reconcile UNKNOWN ones and expire what is overdue."""
    from paraph.gate.runner import Runner

    out = terminal(context)
    runner = Runner(out.gate)
    if once:
        runner.run_once()
    else:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: runner.stop())
        out.say(f"Working on {', '.join(out.gate.actions) or 'no action'}. Ctrl-C stops.")
        runner.run()
    out.answer({"stopped": True})
