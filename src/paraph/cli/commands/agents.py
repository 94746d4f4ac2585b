"""Agents, and whom they act for."""

from typing import Annotated, Any

import typer

from paraph.cli.commands.people import By, disable, question_roles
from paraph.terminal import Terminal, terminal

app = typer.Typer()
agents = typer.Typer(help="Agents, and whom they act for.")
app.add_typer(agents, name="agents")


def _described(out: Terminal, id: str) -> dict[str, Any]:
    fields = out.gate.people.get(id).model_dump(include={"id", "roles", "active", "synthetic"})
    return fields | {"acts_for": out.gate.people.acts_for(id)}


@agents.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_(context)


@agents.command("list")
def list_(context: typer.Context) -> None:
    """List the agents."""
    out = terminal(context)
    found = [_described(out, each.id) for each in out.gate.people.everyone() if not each.is_person]
    rows = [
        (
            each["id"],
            ", ".join(each["acts_for"]),
            ", ".join(each["roles"]),
            "" if each["active"] else "disabled",
        )
        for each in found
    ]
    out.table(
        found, ("id", "acts for", "roles", "note"), rows, "There is no agent. Add one: paraph agents add"
    )


@agents.command()
def add(
    context: typer.Context,
    id: str,
    acts_for: Annotated[
        list[str] | None, typer.Option("--for", metavar="ID", help="May be repeated.")
    ] = None,
    role: Annotated[list[str] | None, typer.Option(help="May be repeated.")] = None,
    by: By = None,
) -> None:
    """Add an agent."""
    out = terminal(context)
    question_roles(out, role or ())
    out.gate.people.add_agent(id, acts_for=acts_for or (), roles=role or (), by=by)
    out.answer(_described(out, id), f"Added {id}.")


@agents.command()
def link(context: typer.Context, agent: str, person: str, by: By = None) -> None:
    """Let an agent act for a person."""
    out = terminal(context)
    out.gate.people.link(agent, person, by=by)
    out.answer(_described(out, agent), f"{agent} acts for {person}.")


@agents.command()
def unlink(context: typer.Context, agent: str, person: str, by: By = None) -> None:
    """Stop an agent acting for a person. Its waiting runs for them will not execute."""
    out = terminal(context)
    out.gate.people.unlink(agent, person, by=by)
    out.answer(_described(out, agent), f"{agent} no longer acts for {person}.")


agents.command()(disable)
