"""The pack's commands."""

from typing import TYPE_CHECKING

import typer

from paraph.domain.errors import Invalid
from paraph.terminal import Terminal, terminal

if TYPE_CHECKING:
    from paraph import Gate

app = typer.Typer()
bookings = typer.Typer(help="Bookings.")
resources = typer.Typer(help="What can be booked.")
app.add_typer(bookings, name="bookings")
app.add_typer(resources, name="resources")


def _gate(out: Terminal) -> "Gate":
    if "booking" not in out.gate.settings.packs:
        raise Invalid(
            "pack_off", "This workspace has no bookings.", 'Add "booking" to `packs` in paraph.toml.'
        )
    return out.gate


@bookings.command("list")
def list_bookings(context: typer.Context) -> None:
    """List bookings by their start."""
    from paraph.packs.booking.bookings import find

    out = terminal(context)
    with _gate(out).transaction() as tx:
        found = find(tx.db)
    rows = [
        (
            each.id,
            each.resource,
            f"{each.start:%Y-%m-%d %H:%M}",
            f"{each.end:%Y-%m-%d %H:%M}",
            each.status,
            each.owner,
        )
        for each in found
    ]
    out.table(found, ("id", "resource", "start (UTC)", "end", "status", "owner"), rows, "Nothing is booked.")


@resources.command("list")
def list_resources(context: typer.Context) -> None:
    """List resources."""
    from paraph.packs.booking.resources import all_resources

    out = terminal(context)
    with _gate(out).transaction() as tx:
        found = all_resources(tx.db)
    rows = [
        (
            each.id,
            each.type,
            each.capacity,
            ", ".join(each.features),
            each.timezone,
            f"{each.opens}–{each.closes}",
        )
        for each in found
    ]
    out.table(
        found, ("id", "type", "capacity", "features", "timezone", "open"), rows, "There is no resource."
    )
