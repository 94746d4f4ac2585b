"""Reading the log."""

from typing import Annotated

import typer

from paraph.terminal import terminal

app = typer.Typer()
audit = typer.Typer(help="Read the log.")
app.add_typer(audit, name="audit")


@audit.command("list")
def list_(
    context: typer.Context,
    run: Annotated[str | None, typer.Option(help="Only this run's.")] = None,
    type: Annotated[str | None, typer.Option(help="Only this type, such as security.denied.")] = None,
    actor: Annotated[str | None, typer.Option(help="Only this person's or agent's.")] = None,
    last: Annotated[int | None, typer.Option(min=1, help="Only the latest so many.")] = None,
) -> None:
    """List events, oldest first."""
    from paraph.terminal.events import list_events

    out = terminal(context)
    list_events(out, out.gate.events(run=run, type=type, actor=actor, last=last))
