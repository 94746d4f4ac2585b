"""Saying where a run stands and what comes next."""

import json
from collections.abc import Iterator

import typer

from paraph.domain.card import excerpt
from paraph.domain.run import Run
from paraph.domain.states import State
from paraph.terminal.console import Terminal


def standing(run: Run) -> Iterator[str]:
    yield f"{run.id}  {run.state}" + (f"  {run.progress}" if run.progress else "")
    if run.reason:
        yield run.reason.message
    if run.result is not None:
        yield "Result: " + excerpt(json.dumps(run.result, ensure_ascii=False), 600)
    if run.attachments:
        yield "Output: " + ", ".join(each.name for each in run.attachments)
    steps = {
        State.AWAIT_CONFIRMATION: f"paraph confirm {run.id} --as {run.requester}",
        State.AWAIT_APPROVAL: f"paraph approve {run.id} --as ID --ssh-key FILE",
        State.UNKNOWN: f"check, then paraph settle {run.id} done|not-done --as ID --ssh-key FILE",
    }
    if run.state in steps:
        yield f"Next: {steps[run.state]}"


def report(out: Terminal, run: Run, *wanted: State) -> None:
    """Print the run. The exit status is 1 unless it is done, waits, or is in a state that was `wanted`."""
    out.answer(run, *standing(run))
    if (run.state.finished or run.state is State.UNKNOWN) and run.state not in (State.SUCCEEDED, *wanted):
        raise typer.Exit(1)
