"""What making and changing a booking share: the hold on a slot, and the rows that describe it."""

import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam

from paraph import Conflict, Context, Row
from paraph.packs.booking.resources import Resource
from paraph.packs.booking.spans import GRID, Span
from paraph.packs.booking.tables import bookings
from paraph.packs.booking.words import TYPES, _, sentence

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


def check_still_possible(
    chosen: Resource, slots: Iterable[Span], people: int, features: Iterable[str]
) -> None:
    """An admin may have changed the resource while the request waited. The error is the run's reason."""
    closed = next(filter(None, (chosen.closed(*slot) for slot in slots)), None)
    if cause := closed or chosen.lacks(people, features):
        raise Conflict(
            "closed" if closed else "nothing_fits", sentence(cause), _("Ask for another time or place.")
        )


def described(chosen: Resource, people: int) -> Row:
    seats = _("for %(people)s of %(capacity)s", people=people, capacity=chosen.capacity)
    return Row(label=TYPES[chosen.type], text=_.join(" · ", [chosen.id, seats, *chosen.features]))


def checks(chosen: Resource, context: Context, trouble: str | None = None) -> Row:
    """`trouble` is why a booking that stays where it is cannot take place there."""
    if trouble is None and chosen.restricts(context.requester):
        trouble = _("restricted to %(roles)s · free", roles=", ".join(chosen.restricted_to))
    return Row(label=_("Checks"), text=trouble or _("free · within opening hours"), warning=bool(trouble))


def why(title: str | None, context: Context) -> Row | None:
    """The title, unless there are words to quote: whoever confirms must see what was read."""
    if title and context.raw_request and title not in context.raw_request:
        return Row.claimed(f"{context.raw_request} · {title}", _("Request · title"))
    return Row.claimed(title, _("Title")) if title and not context.raw_request else None
