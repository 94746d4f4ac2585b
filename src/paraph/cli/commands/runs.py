"""Proposing, and following a run."""

import json
import sys
from datetime import UTC, datetime
from typing import Annotated

import typer

from paraph.domain.errors import NotFound
from paraph.domain.states import State
from paraph.domain.text import span
from paraph.terminal import As, RunId, terminal

app = typer.Typer()


@app.command()
def propose(
    context: typer.Context,
    action: str,
    actor: As,
    input: Annotated[str, typer.Option(metavar="FILE|-", help="The proposal, as a JSON object.")],
    key: Annotated[str | None, typer.Option(help="An idempotency key, scoped to the proposer.")] = None,
    raw_request: Annotated[str | None, typer.Option(help="The words that led to the proposal.")] = None,
    requester: Annotated[str | None, typer.Option("--for", metavar="ID", help="Whom it is for.")] = None,
    supersedes: Annotated[str | None, typer.Option(metavar="RUN", help="The run that it replaces.")] = None,
) -> None:
    """Send a proposal through contract and policy."""
    from paraph.domain.canonical import parse_json
    from paraph.terminal import card, outcome

    out = terminal(context)
    fields = parse_json(out.read(input, out.gate.settings.limits.proposal_bytes, "proposal_bytes"))
    run = out.gate.propose(
        action,
        fields,
        proposer=actor,
        requester=requester,
        key=key,
        raw_request=raw_request,
        supersedes=supersedes,
    )
    if not out.json:
        card.show(out, run)
    outcome.report(out, run)


@app.command()
def inbox(context: typer.Context, actor: As, limit: Annotated[int, typer.Option(min=1)] = 1000) -> None:
    """List the runs that wait for a person, by risk and then deadline."""
    from paraph.domain.card import excerpt

    out = terminal(context)
    runs, now = out.gate.inbox(actor, limit), datetime.now(UTC)
    rows = [
        (
            run.id,
            run.state,
            run.expires_at and span(run.expires_at - now),
            excerpt((run.brief and run.brief.rows["what"].text) or run.action, 60),
        )
        for run in runs
    ]
    out.table(runs, ("run", "state", "expires", "what"), rows, f"Nothing waits for {actor}.")


@app.command()
def show(
    context: typer.Context,
    run: RunId,
    full: Annotated[bool, typer.Option("--full", help="Add cut values and the exact intent.")] = False,
    attachment: Annotated[str | None, typer.Option(metavar="NAME", help="Print this attachment.")] = None,
) -> None:
    """Show a run's card and where it stands."""
    from paraph.domain.text import visible
    from paraph.terminal import card, outcome

    out = terminal(context)
    found = out.gate.get(run)
    if attachment is not None:
        cited = {
            each.name: each
            for each in (*(found.brief.attachments if found.brief else ()), *found.attachments)
        }
        if attachment not in cited:
            hint = f"Its attachments are: {', '.join(cited) or 'none'}."
            raise NotFound("unknown_attachment", f"{found.id} has no such attachment.", hint)
        data = out.gate.attachment(found.id, cited[attachment].digest)
        text = data.decode(errors="replace")
        if out.json:
            out.answer({"name": attachment, "text": text})
        else:
            sys.stdout.buffer.write(visible(text, keep="\n\t").encode() if sys.stdout.isatty() else data)
        return
    if not out.json:
        card.show(out, found)
        if full and found.brief:
            card.open_cut_values(out, found.brief)
            out.say(*json.dumps(found.brief.intent, ensure_ascii=False, indent=2).split("\n"))
    out.answer(found, *outcome.standing(found))


@app.command()
def trace(context: typer.Context, run: RunId) -> None:
    """List a run's events, from its proposal to its outcome."""
    from paraph.terminal.events import list_events

    out = terminal(context)
    list_events(out, out.gate.events(run=run), with_run=False)


@app.command()
def cancel(context: typer.Context, run: RunId, actor: As) -> None:
    """Withdraw a run that has not started."""
    from paraph.terminal import outcome

    out = terminal(context)
    outcome.report(out, out.gate.cancel(run, actor), State.CANCELLED)
