"""Bookings in `paraph demo`."""

from datetime import timedelta
from zoneinfo import ZoneInfo

from paraph import Gate, Invalid, State
from paraph.sdk.demo import ZONE, Demo


def tour(demo: Demo) -> None:
    gate = demo.gate
    day = gate.now().astimezone(ZoneInfo(ZONE)).date() + timedelta(days=7)
    room = {"resource_type": "room", "capacity": 10, "features": ["projector"]}
    demo.step("An agent proposes a booking that breaks its contract")
    try:
        demo.propose("create_booking", room | {"start": f"{day}T16:00", "duration_minutes": 17})
    except Invalid as refusal:
        problems = (f"Refused: {each['field']}: {each['message']}" for each in refusal.details["problems"])
        demo.out.say(*problems, refusal.hint)

    demo.step("It proposes three hours. Alice confirms, and a manager signs")
    room |= {"start": f"{day}T16:00+08:00", "duration_minutes": 180}
    run = demo.propose("create_booking", room, "A room for ten with a projector, three hours from 4 pm")
    run = demo.report(demo.sign(gate.confirm(run.id, "alice"), "carol", ask=True))
    demo.show_events(run)

    if run.state is State.SUCCEEDED:
        demo.step("Bob tries to cancel Alice's booking")
        demo.report(gate.propose("cancel_booking", {"booking": run.result["booking"]}, proposer="bob"))
    demo.try_next.append('ask "a room for four tomorrow at 3pm for an hour" --as alice')


def fill_inbox(gate: Gate) -> None:
    """A long booking that waits for a manager."""
    day = gate.now().astimezone(ZoneInfo(ZONE)) + timedelta(days=2)
    start = day.replace(hour=13, minute=0, second=0, microsecond=0)
    room = {"resource_type": "room", "start": start.isoformat(), "duration_minutes": 240, "capacity": 10}
    booking = gate.propose("create_booking", room | {"title": "Quarterly planning"}, proposer="bob")
    gate.confirm(booking.id, "bob")
