"""Events as a table."""

from collections.abc import Sequence

from paraph.domain.run import Event
from paraph.terminal.console import Terminal

_TELLING = ("state", "action", "code", "rules", "role", "person")


def list_events(out: Terminal, events: Sequence[Event], *, with_run: bool = True) -> None:
    rows = [
        (f"{event.at:%Y-%m-%d %H:%M:%S}", event.type, event.actor or "-", " ".join(_about(event, with_run)))
        for event in events
    ]
    out.table(events, ("time (UTC)", "event", "actor", "about"), rows, "No event matches.")


def _about(event: Event, with_run: bool) -> list[str]:
    parts = [with_run and event.run, event.subject and event.subject[:24], *map(event.data.get, _TELLING)]
    return [",".join(part) if isinstance(part, list) else str(part) for part in parts if part]
