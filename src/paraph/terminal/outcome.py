"""Saying where a run stands and what comes next."""

import json
from collections.abc import Iterator

import typer

from paraph.agents.wording import told
from paraph.domain import wording
from paraph.domain.authority import STANDING
from paraph.domain.card import excerpt
from paraph.domain.messages import _
from paraph.domain.run import Run
from paraph.domain.states import State
from paraph.terminal.console import Terminal


def standing(out: Terminal, run: Run) -> Iterator[str]:
    more = _who_can(out, run) if run.state in (State.AWAIT_APPROVAL, State.UNKNOWN) else run.progress
    yield f"{run.id}  {run.state}" + (f"  {more}" if more else "")
    if run.held_by:
        yield _("%(words)s.", words=wording.held_up(run.held_by))
        yield (
            f"Open {out.client.link(run.held_by)}"
            if out.remote
            else f"See it with: paraph show {run.held_by}"
        )
    if run.reason and not run.edit:
        yield run.reason.message
    if run.action == STANDING and not out.remote and (ended := out.gate.standing.why_ended(run.id)):
        yield _("It covers no more calls: %(why)s", why=ended)
    if run.edit:
        yield told(run.edit)
        yield (
            f"It goes on as {run.edit.run}."
            if run.edit.run
            else f"{run.proposer} is told to ask again with those."
        )
    if run.result is not None:
        yield "Result: " + excerpt(json.dumps(run.result, ensure_ascii=False), 600)
    if run.attachments:
        yield "Output: " + ", ".join(each.name for each in run.attachments)
    signing = "--ssh-key FILE" if out.remote else "--as ID --ssh-key FILE"
    confirming = signing if out.remote else f"--as {run.requester}"
    steps = {
        State.AWAIT_CONFIRMATION: f"paraph confirm {run.id} {confirming}",
        State.AWAIT_APPROVAL: f"they run paraph approve {run.id} {signing}",
        State.UNKNOWN: f"check, then paraph settle {run.id} done|not-done|went-wrong {signing}",
    }
    if run.reason and run.reason.code == "changes_requested" and run.brief and run.brief.kind != "delegated":
        acting = "" if out.remote else f" --as {run.requester}"
        yield f"Changes requested. To revise it: paraph edit {run.id}{acting} --input FILE"
    if run.state in steps:
        yield f"Next: {steps[run.state]}"
        if out.remote:
            yield f"Or open {out.client.link(run.id)}"


def _who_can(out: Terminal, run: Run) -> str:
    if out.remote:
        awaited = out.client.awaiting(run.id)
    else:
        from paraph.store import runs
        from paraph.store.people import awaiting

        with out.gate.database.read() as tx:
            awaited = awaiting(tx, runs.load(tx, run.id))
    people = {id + " (away)" * (id in each.away) for each in awaited for id in each.people}
    return f"{excerpt(', '.join(sorted(people)), 200) or 'nobody'} can sign"


def describe(out: Terminal, run: Run) -> None:
    out.answer(run, *(() if out.json else standing(out, run)))


def report(out: Terminal, run: Run, *wanted: State) -> None:
    """Print the run. The exit status is 1 unless it is done, waits, or is in a state that was `wanted`."""
    describe(out, run)
    if (run.state.finished or run.state is State.UNKNOWN) and run.state not in (State.SUCCEEDED, *wanted):
        raise typer.Exit(1)
