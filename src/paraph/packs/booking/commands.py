"""The pack's commands."""

from typing import Annotated

import typer

from paraph.sdk.commands import As, terminal

app = typer.Typer()
bookings = typer.Typer(help="Bookings.")
resources = typer.Typer(help="What can be booked.")
app.add_typer(bookings, name="bookings")
app.add_typer(resources, name="resources")

File = Annotated[str, typer.Argument(metavar="FILE|-", help="A CSV file.")]
Encoding = Annotated[str, typer.Option(help="The file's encoding, such as big5 or cp1252.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")]
By = Annotated[str | None, typer.Option("--as", metavar="ID", help="An admin, if the workspace is locked.")]
Resource = Annotated[str | None, typer.Option(metavar="ID", help="One resource.")]


@bookings.command("list")
def list_bookings(
    context: typer.Context,
    owner: Annotated[str | None, typer.Option(metavar="ID", help="One person's.")] = None,
    resource: Resource = None,
) -> None:
    """List bookings by their start."""
    from paraph.packs.booking import tables
    from paraph.packs.booking.bookings import find

    out = terminal(context)
    asked = {"owner": owner, "resource": resource}
    with out.gate_with("booking").transaction() as tx:
        found = find(tx.db, *(tables.bookings.c[name] == each for name, each in asked.items() if each))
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


@bookings.command()
def ics(context: typer.Context, booking: Annotated[str, typer.Argument(help="A booking's id.")]) -> None:
    """Print a booking as an iCalendar file."""
    from paraph.packs.booking.ical import booking_file

    out = terminal(context)
    out.write_file(booking_file(out.gate_with("booking"), booking))


@bookings.command()
def feed(
    context: typer.Context,
    actor: As,
    resource: Resource = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="End the feed.")] = False,
) -> None:
    """Make a private calendar link to a person's bookings or a resource's. It replaces the earlier one."""
    from paraph.packs.booking.ical import new_feed, revoke_feed

    out = terminal(context)
    gate = out.gate_with("booking")
    if revoke:
        revoke_feed(gate, actor, resource)
        out.answer({"url": None}, "The link no longer works.")
    else:
        url = gate.settings.origin + new_feed(gate, actor, resource)
        out.answer({"url": url}, url, "Whoever has this link can read the calendar. It is shown only once.")


@resources.command("list")
def list_resources(context: typer.Context) -> None:
    """List resources."""
    from paraph.packs.booking.resources import all_resources

    out = terminal(context)
    with out.gate_with("booking").transaction() as tx:
        found = all_resources(tx.db)
    rows = [
        (
            each.id,
            each.type,
            each.capacity,
            ", ".join(each.features),
            each.timezone,
            each.hours if each.active else "out of use",
        )
        for each in found
    ]
    empty = "There is no resource. Add some with `paraph resources import FILE`."
    out.table(found, ("id", "type", "capacity", "features", "timezone", "open"), rows, empty)


@resources.command("import")
def import_resources(
    context: typer.Context, file: File, dry_run: DryRun = False, encoding: Encoding = "utf-8", by: By = None
) -> None:
    """Add or update resources from CSV: id, type, capacity, features, timezone and optional columns."""
    from paraph.packs.booking import catalogue, closures

    out = terminal(context)
    data = out.read(file, out.gate_with("booking").settings.limits.attachment_bytes, "attachment_bytes")
    done, new = catalogue.read_resources(out.gate, data, encoding, dry_run=dry_run)
    with out.gate.transaction() as tx:
        hit = closures.affected(tx.db, new, tx.now)
    if hit and not out.json:
        out.say("These bookings can no longer take place as booked. Their owners are offered a move.")
        out.say(*(f"  {each.booking.owner} · {each.when} · {each.why}" for each in hit))
        if out.interactive and not dry_run:
            typer.confirm("Import anyway?", abort=True, err=True)
    if new and not dry_run:
        catalogue.store(out.gate, new, by)
    listed = [{"booking": each.booking.id, "owner": each.booking.owner, "why": each.why} for each in hit]
    out.answer(vars(done) | {"affected": listed}, *done.lines())


@resources.command("export")
def export_resources(context: typer.Context) -> None:
    """Print the resources as CSV."""
    from paraph.packs.booking import catalogue

    out = terminal(context)
    out.write_file(catalogue.export_resources(out.gate_with("booking")))
