"""What making and changing a booking share: the hold on a slot, and the rows that describe it."""

import secrets
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam

from paraph import Context, Row
from paraph.packs.booking.resources import Resource
from paraph.packs.booking.spans import GRID
from paraph.packs.booking.tables import bookings

HELD = (bookings.c.run == bindparam("holder")) & (bookings.c.status == "held")
_HOLD = bookings.insert()
_RELEASE = bookings.delete().where(HELD)


def hold(context: Context, rows: list[dict[str, Any]]) -> None:
    if rows:
        held = {"status": "held", "run": context.run}
        context.db.execute(_HOLD, [row | held | {"id": f"bk_{secrets.token_hex(6)}"} for row in rows])


def release(run: str, db: Connection) -> None:
    db.execute(_RELEASE, {"holder": run})


def deadline(start: datetime, now: datetime) -> datetime:
    return start if start > now else start + GRID


def described(chosen: Resource, people: int) -> Row:
    text = " · ".join([chosen.id, f"for {people} of {chosen.capacity}", *chosen.features])
    return Row(label=chosen.type.title(), text=text)


def checks(chosen: Resource, context: Context) -> Row:
    if chosen.restricts(context.requester):
        text = f"restricted to {', '.join(chosen.restricted_to)} · free · held while this waits"
        return Row(label="Checks", text=text, warning=True)
    return Row(label="Checks", text="free · within opening hours · held while this waits")


def why(title: str | None, context: Context) -> Row | None:
    """The title, unless there are words to quote: whoever confirms must see what was read."""
    if title and context.raw_request and title not in context.raw_request:
        return Row.claimed(f"{context.raw_request} · {title}", "Request · title")
    return Row.claimed(title, "Title") if title and not context.raw_request else None
