"""What the pages share: proposing what a form says, and offering alternatives if that is not free."""

import json
import secrets
from collections.abc import Callable
from datetime import datetime
from hashlib import sha256
from typing import Annotated, Any

from fastapi import Form, Response

from paraph import Conflict, Invalid, Run, State
from paraph.packs.booking.bookings import upcoming
from paraph.packs.booking.contracts import OFF_THE_GRID, PAST
from paraph.packs.booking.resources import all_resources, resource
from paraph.packs.booking.words import _
from paraph.sdk.pages import Visit
from paraph.sdk.people import roles_needed

Text = Annotated[str, Form()]
Number = Annotated[int, Form()]
LENGTHS = (15, 30, 45, 60, 90, 120, 180, 240, 480)
_PROBLEMS = {PAST: _("That time has passed."), OFF_THE_GRID: _("Bookings start on a quarter-hour.")}


def new_key() -> str:
    return secrets.token_hex(12)


def filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: each for name, each in fields.items() if each != ""}


def propose(
    visit: Visit, action: str, fields: dict[str, Any], key: str, then: Callable[[Run], str] | None = None
) -> Response:
    """Lead to the card, or to the page that `then` names if it was done without one.

    `key` is drawn with the page, so that a form sent twice is one run. One page may offer many requests.
    """
    key = sha256(json.dumps([key, action, fields]).encode()).hexdigest()
    try:
        run = visit.gate.propose(action, fields, proposer=visit.person.id, key=key)
    except Conflict as conflict:
        if not conflict.details.get("alternatives"):
            raise
        return _instead(visit, action, fields, conflict)
    except Invalid as error:
        for problem in error.details.get("problems", ()):
            if words := _PROBLEMS.get(problem["message"]):
                raise Invalid(error.code, words, _("Choose another time.")) from None
        raise
    if then and run.state is State.READY:
        run = visit.gate.execute(run.id)
    return visit.redirect(then(run) if then and run.state is State.SUCCEEDED else f"/runs/{run.id}")


def _instead(visit: Visit, action: str, fields: dict[str, Any], conflict: Conflict) -> Response:
    offers = []
    with visit.gate.transaction() as tx:
        for each in conflict.details["alternatives"]:
            place, times = resource(tx.db, each["resource"]), (each["start"], each["end"])
            changed = fields | {"resource": place.id, "start": each["start"]}
            offers.append((place, place.when(*map(datetime.fromisoformat, times)), json.dumps(changed)))
    return page(visit, "instead", cause=conflict.message, action=action, offers=offers)


def page(visit: Visit, name: str, **values: Any) -> Response:
    """A booking page, with what its frame tells: bookings that need to move, and a role that is missing."""
    with visit.gate.transaction() as tx:
        places = {each.id: each for each in all_resources(tx.db)}
        own = upcoming(tx.db, visit.person.id, tx.now)
        troubled = sum(bool(each.trouble(places[each.resource], tx.now)) for each in own)
        sample = {"action": "create_booking", "start": f"{tx.now:%FT%H}:00:00Z", "duration_minutes": 30}
    sample |= {"capacity": 1, "features": []}
    needed = [
        roles_needed(visit.gate, visit.person, "create_booking", sample | {"resource_type": type})
        for type in sorted({each.type for each in places.values()})
    ]
    roles = None if None in needed else next(iter(needed), None)
    return visit.render(
        f"booking/{name}.html", troubled=troubled, roles_needed=roles, key=new_key(), **values
    )
