"""How the gate finds this pack."""

from pathlib import Path

from paraph import Gate, Pack

# Importing `staff` registers its change, which a locked workspace may hold for a signature.
from paraph.packs.booking import staff, tables  # noqa: F401
from paraph.packs.booking.actions import actions
from paraph.packs.booking.resources import Resource

_EXAMPLE_ROOMS = (
    ("jade", 12, ("projector",), "Asia/Taipei"),
    ("maple", 6, (), "Asia/Taipei"),
    ("hall", 60, ("projector",), "Asia/Taipei"),
    ("lake", 8, (), "America/Chicago"),
)


def _example_data(gate: Gate) -> None:
    rooms = [
        Resource(
            id=id,
            type="room",
            capacity=seats,
            features=features,
            timezone=zone,
            opens="07:00",
            closes="22:00",
        )
        for id, seats, features, zone in _EXAMPLE_ROOMS
    ]
    with gate.transaction(write=True) as tx:
        tx.db.execute(tables.resources.insert(), [room.model_dump() for room in rooms])


pack = Pack(
    name="booking",
    actions=actions,
    migrations=Path(__file__).parent / "migrations",
    policies=Path(__file__).parent / "policies",
    pages="paraph.packs.booking.web:pages",
    example_data=_example_data,
)
