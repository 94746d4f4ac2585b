"""Answering "Is Jade free at 3?": what is free, with choices that would book it."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from paraph import Conflict
from paraph.packs.booking.availability import Diary
from paraph.packs.booking.offers import USUAL_MINUTES, Unsettled
from paraph.packs.booking.resources import Resource
from paraph.packs.booking.spans import GRID_MINUTES
from paraph.packs.booking.timing import Timing
from paraph.sdk.sentences import Parts

_MINUTE = timedelta(minutes=1)
_MOST_LISTED = 12


def answer(timing: Timing, diary: Diary, candidates: Sequence[Resource], parts: Parts) -> Unsettled:
    """With a time, how long each resource is free from then. Without one, every gap of the day."""
    slots, day = timing.slots, timing.day()
    wording, zone, wanted = slots.wording, ZoneInfo(slots.zone), slots.candidates
    start = None if timing.when.minute is None else timing.start()
    needed = (timing.minutes or GRID_MINUTES) * _MINUTE
    minutes = (parts.window.start, parts.window.end) if parts.window and not parts.clock else (0, 24 * 60)
    first, last = ((datetime.combine(day, time(), zone) + each * _MINUTE).astimezone(UTC) for each in minutes)
    if start:
        first, last = start, max(last, start + needed)
    free = [
        (each, begins, ends)
        for each in wanted
        for begins, ends in diary.gaps(each, first, last)
        if ends - begins >= needed and start in (None, begins)
    ][:_MOST_LISTED]
    choices = dict(
        slots.choice(begins, day, each.id, timing.minutes or min(USUAL_MINUTES, (ends - begins) // _MINUTE))
        for each, begins, ends in free
    )
    cause = wording.say("full", day=wording.day(day))
    if start and not free:
        try:
            diary.choose(wanted, candidates, (start, start + (timing.minutes or USUAL_MINUTES) * _MINUTE))
        except Conflict as conflict:
            choices, cause = timing.instead(conflict), wording.translated(conflict.message)
    offers = {
        wording.say("book_it", what=label): sets | {"verbs": ["book"]} for label, sets in choices.items()
    }
    listed = "; ".join(
        f"{each.id} {begins.astimezone(zone):%H:%M}–{ends.astimezone(zone):%H:%M}"
        for each, begins, ends in free
    )
    key = "availability" if free else "unavailable"
    return wording.ask("availability", offers, key, day=wording.day(day), free=listed, cause=cause)
