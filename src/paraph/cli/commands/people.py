"""People and their roles."""

from typing import Annotated

import typer

from paraph.terminal import terminal

app = typer.Typer()
people = typer.Typer(help="People and their roles.")
app.add_typer(people, name="people")

Name = Annotated[str | None, typer.Option(help="The printed name, which goes into what they sign.")]
Zone = Annotated[str | None, typer.Option(help="An IANA time zone, such as Asia/Taipei.")]
Language = Annotated[str | None, typer.Option(help="en, zh-Hant, fa, fr or tr.")]


@people.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_(context)


@people.command("list")
def list_(context: typer.Context) -> None:
    """List everyone."""
    out = terminal(context)
    found = [each for each in out.gate.people.everyone() if each.is_person]
    rows = [
        (each.id, each.name, ", ".join(each.roles), each.zone, "synthetic" if each.synthetic else "")
        for each in found
    ]
    out.table(found, ("id", "name", "roles", "zone", "note"), rows, "There is nobody.")


def _given(**details: str | None) -> dict[str, str]:
    return {name: value for name, value in details.items() if value is not None}


@people.command()
def add(
    context: typer.Context,
    id: str,
    role: Annotated[list[str] | None, typer.Option(help="May be repeated.")] = None,
    name: Name = None,
    zone: Zone = None,
    language: Language = None,
    email: str | None = None,
) -> None:
    """Add a person."""
    out = terminal(context)
    details = _given(zone=zone, language=language, email=email)
    person = out.gate.people.add_person(id, name=name, roles=role or (), by=None, **details)
    out.answer(person, f"Added {id}. To let them sign: paraph keys add {id} FILE.pub")


@people.command()
def update(
    context: typer.Context,
    id: str,
    name: Name = None,
    zone: Zone = None,
    language: Language = None,
    email: str | None = None,
) -> None:
    """Change a person's details."""
    out = terminal(context)
    details = _given(name=name, zone=zone, language=language, email=email)
    out.answer(out.gate.people.update(id, by=None, **details), f"Updated {id}.")


@people.command()
def grant(context: typer.Context, id: str, role: str) -> None:
    """Give a person or an agent a role."""
    out = terminal(context)
    out.gate.people.grant(id, role)
    out.answer(out.gate.people.get(id), f"{id} holds the role {role}.")


@people.command()
def revoke(context: typer.Context, id: str, role: str) -> None:
    """Take a role away. Signatures given under it stop counting."""
    out = terminal(context)
    out.gate.people.revoke(id, role)
    out.answer(out.gate.people.get(id), f"{id} no longer holds the role {role}.")
