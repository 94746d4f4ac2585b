"""People's signing keys."""

from pathlib import Path
from typing import Annotated

import typer

from paraph.cli.commands.people import By, warn
from paraph.terminal import terminal

app = typer.Typer()
keys = typer.Typer(help="People's signing keys.")
app.add_typer(keys, name="keys")


@keys.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_(context)


@keys.command("list")
def list_(context: typer.Context, person: Annotated[str | None, typer.Argument()] = None) -> None:
    """List everyone's keys, or one person's."""
    out = terminal(context)
    found = out.gate.people.keys(person)
    rows = [
        (key.person, key.id, key.kind, key.assurance, "revoked" if key.revoked_at else "active", key.label)
        for key in found
    ]
    out.table(found, ("person", "key", "kind", "assurance", "status", "label"), rows, "No key is enrolled.")


@keys.command()
def add(
    context: typer.Context,
    person: str,
    file: Annotated[Path, typer.Argument(help="An SSH .pub file.")],
    label: str = "",
    by: By = None,
) -> None:
    """Enrol a person's public key. It can sign runs proposed from now on."""
    from paraph.signing.signers import read_key_file

    out = terminal(context)
    key = out.gate.people.add_key(person, read_key_file(file), label=label, by=by)
    out.answer(key, f"Enrolled {key.id} for {person}.")


# A passkey's id may begin with a dash.
@keys.command(context_settings={"ignore_unknown_options": True})
def revoke(
    context: typer.Context, key: Annotated[str, typer.Argument(help="Its id, from the list.")], by: By = None
) -> None:
    """Revoke a key. Its signatures on runs that have not started stop counting."""
    out = terminal(context)
    live = [each for each in out.gate.people.keys() if not each.revoked_at]  # noqa: SIM118
    for owner in (each.person for each in live if each.id == key):
        if sum(each.person == owner for each in live) == 1:
            warn(out, f"That is the last key of {owner}, who cannot sign until an admin issues another.")
    out.gate.people.revoke_key(key, by=by)
    enrolled = out.gate.people.keys()
    out.answer(next(each for each in enrolled if each.id == key), f"Revoked {key}.")
