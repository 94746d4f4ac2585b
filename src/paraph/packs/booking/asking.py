"""From what is known of a request to the next question, or to a proposal. Nothing is ever assumed."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, get_args
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from paraph import Conflict, Invalid
from paraph.packs.booking.availability import Diary, fitting
from paraph.packs.booking.bookings import Booking, upcoming
from paraph.packs.booking.contracts import LONGEST, CreateBooking, ResourceType
from paraph.packs.booking.offers import USUAL_MINUTES, Slots, Wording, amount
from paraph.packs.booking.resources import Resource, all_resources
from paraph.packs.booking.spans import GRID_MINUTES, quarter_hour
from paraph.sdk.actions import moments
from paraph.sdk.people import Principal
from paraph.sdk.sentences import Parts, Question, Step, When, exactly, say, settle


class _Open(Exception):
    """Ends the walk at the first thing that is not settled. Its argument is the question."""


class Asking:
    """With no `db`, as for a caller with no workspace, it goes by the words alone."""

    def __init__(
        self, parts: Parts, person: Principal, now: datetime, locale: str, db: Connection | None
    ) -> None:
        self._parts, self._person, self._now, self._db = parts, person, now, db
        self._wording = Wording(locale)
        self._resources = {each.id: each for each in all_resources(db)} if db else {}
        self._fields: dict[str, Any] = {}
        self._others: list[Resource] = []
        self._when = settle(parts, parts.zone or person.zone, now)

    def step(self) -> Step:
        question: Question | None = None
        try:
            if len(self._parts.verbs) != 1:
                raise self._ask(
                    "verb", {self._say(each): {"verbs": [each]} for each in ("book", "move", "cancel")}
                )
            {"book": self._book, "move": self._move, "cancel": self._cancel}[self._parts.verbs[0]]()
            self._nothing_dropped()
        except _Open as opened:
            [question] = opened.args
        when, fields = (
            self._when,
            {name: each for name, each in self._fields.items() if each not in (None, [])},
        )
        clock = None if when.minute is None else f"{when.minute // 60:02}:{when.minute % 60:02}"
        known = {"date": when.day and when.day.isoformat(), "time": clock, **fields}
        return Step(
            question, fields, {name: each for name, each in known.items() if each and name != "start"}
        )

    def _say(self, key: str) -> str:
        return say(self._wording.locale, key)

    def _ask(self, about: str, choices: dict[str, Any], key: str = "", **values: str) -> _Open:
        return _Open(self._wording.ask(about, choices, key, **values))

    def _nothing_dropped(self) -> None:
        """Last, so that the person sees what would be done without the words that found no place."""
        if not (words := self._parts.passed_over):
            return
        when, verb = self._when, self._parts.verbs[0]
        reading = [self._say(verb), self._fields.get("resource")]
        if verb != "cancel" and when.wall:
            reading.append(f"{self._wording.day(when.wall.date())} {when.wall:%H:%M}")
        label = f"{self._say('go_on')}: {' · '.join(filter(None, reading))}"
        choices: dict[str, Any] = {label: {"passed_over": []}}
        for each in self._others[:5]:
            choices[" · ".join([each.id, *each.features])] = {"passed_over": [], "resources": [each.id]}
        if verb != "cancel":
            choices[self._say("another_time")] = {"days": [], "clock": None, "minutes_ahead": None}
        raise self._ask("passed_over", choices, words=", ".join(each[:40] for each in words[:5]))

    def _book(self) -> None:
        parts, fields = self._parts, self._fields
        people = self._people()
        fields |= {
            "action": "create_booking",
            "capacity": people,
            "features": list(parts.features),
            "title": parts.title,
        }
        named = self._named()
        offered = sorted({each.type for each in self._resources.values() if each.active}) or get_args(
            ResourceType
        )
        types = [named.type] if named else parts.types or offered
        if len(types) != 1:
            raise self._ask("resource_type", {self._say(each): {"types": [each]} for each in types})
        fields |= {"resource_type": types[0], "resource": named and named.id}
        if self._db is None and parts.resources:  # The gate says whether there is one of that name.
            fields["resource"] = parts.resources[0]
        zone = self._zone(named)
        # A zone in which there is nothing to book says only how to read the time.
        local = named or not self._db or any(each.timezone == zone for each in self._resources.values())
        fields["timezone"] = zone if local or parts.frequency else None
        needs = CreateBooking.model_construct(
            None, **fields | {"capacity": people or 1, "features": parts.features}
        )
        candidates = fitting(self._db, needs, self._person) if self._db else []
        self._others = candidates[1:] if named else candidates
        self._slot(zone, candidates, candidates[:1] if named else candidates, None)
        fields["repeat"] = parts.frequency and f"FREQ={parts.frequency};{self._end_of_series()}"

    def _people(self) -> int | None:
        counts = sorted({each.value for each in self._parts.people})
        if len(counts) > 1 or not all(0 < each <= 10_000 for each in counts):
            raise self._ask("people", {str(each): {"people": [amount(each)]} for each in counts if each})
        return counts[0] if counts else None

    def _named(self) -> Resource | None:
        said = self._parts.resources
        if self._db is None or not said:
            return None
        if len(said) == 1 and said[0] in self._resources:
            return self._resources[said[0]]
        offered = [each for each in said if each in self._resources] or [
            id
            for id, each in self._resources.items()
            if each.active and not any(id in e.lower() for e in said)
        ][:6]
        anyone: dict[str, Any] = {self._say("any"): {"resources": []}}
        raise self._ask("resource", {each: {"resources": [each]} for each in offered} | anyone)

    def _zone(self, of: Resource | None) -> str:
        """The sentence's, or else the person's own, unless the sentence points to another as well."""
        parts, own = self._parts, self._person.zone
        if parts.zone:
            return parts.zone
        hinted = [*(parts.zones_in_doubt or ()), *([of.timezone] if of else [])]
        if own and set(hinted) <= {own} and parts.zones_in_doubt != ():
            return own
        self._when = settle(parts, None, self._now)
        zones = [*hinted, own, *(each.timezone for each in self._resources.values())]
        raise self._ask("zone", {each: {"zone": each} for each in zones if each})

    def _slot(
        self, zone: str, candidates: list[Resource], wanted: list[Resource], old: Booking | None
    ) -> None:
        parts = self._parts
        when = self._when = settle(parts, zone, self._now)
        lengths = when.lengths or ((old.minutes,) if old else ())
        valid = [each for each in lengths if 0 < each <= LONGEST.days * 1440 and each % GRID_MINUTES == 0]
        minutes = self._fields["duration_minutes"] = valid[0] if len(lengths) == len(valid) == 1 else None
        diary = Diary(self._db, self._now, old.id if old else "") if self._db else None
        slots = Slots(self._wording, zone, self._now, minutes, diary, wanted)
        start = self._start(when, slots)
        self._fields["start"] = start.astimezone(ZoneInfo(zone)).isoformat()
        if minutes is None:
            rounded = {
                each - each % GRID_MINUTES + more
                for each in lengths
                for more in (0, each % GRID_MINUTES and 15)
            }
            usual = sorted(each for each in rounded if 0 < each <= LONGEST.days * 1440) or [
                30,
                USUAL_MINUTES,
                90,
                120,
            ]
            raise self._ask(
                "length", {self._wording.length(m): {"lengths": [amount(m)], "until": None} for m in usual}
            )
        try:
            if diary and not parts.frequency:
                diary.choose(wanted, candidates, (start, start + timedelta(minutes=minutes)))
        except Conflict as conflict:
            others = conflict.details["alternatives"]
            choices = dict(
                slots.choice(datetime.fromisoformat(e["start"]), when.day, e["resource"]) for e in others
            )
            raise self._ask("clock", choices, "taken") from None

    def _start(self, when: When, slots: Slots) -> datetime:
        parts, today = self._parts, self._now.astimezone(ZoneInfo(slots.zone)).date()
        window = range(parts.window.start, parts.window.end - 29, 30) if parts.window else ()
        days = [each for each in when.days if each >= today] or [today + timedelta(days=n) for n in range(5)]
        by_day = {self._wording.day(each): exactly(each) for each in days}
        if parts.unread:
            as_read = [slots.on(day, when.times) for day in when.days[:2]]
            choices = {
                f"{self._wording.day(d)} {k}": v
                for d, on in zip(when.days, as_read, strict=False)
                for k, v in on.items()
            }
            afresh: dict[str, Any] = {
                label: sets | {"unread": [], "clock": None} for label, sets in by_day.items()
            }
            raise self._ask("when", choices or afresh, "unread", words=parts.unread[0][:60])
        if when.day is None or when.day < today:
            raise self._ask("day", by_day, "past" if when.day else "day")
        found = moments(when.wall, slots.zone) if when.wall else []
        found = found[parts.fold : parts.fold + 1] if len(found) > 1 and parts.fold is not None else found
        if when.minute is None:
            trouble = "clock"
        elif len(found) != 1:
            trouble = "skipped"
        else:
            trouble = (
                "past" if found[0] < quarter_hour(self._now) else "grid" if when.minute % GRID_MINUTES else ""
            )
        if not trouble:
            return found[0]
        choices = slots.on(
            when.day,
            when.times,
            window,
            *slots.around(when.day, (when.times or [9 * 60])[-1])[not when.times :],
        )
        raise self._ask("clock", choices, trouble, day=self._wording.day(when.day))

    def _end_of_series(self) -> str:
        parts = self._parts
        if parts.count and parts.count.value:
            return f"COUNT={parts.count.value}"
        if last := self._when.date_of(parts.last_day):
            return f"UNTIL={last:%Y%m%d}"
        raise self._ask("count", {str(each): {"count": amount(each)} for each in (4, 8, 12)})

    def _which(self, told: Parts | None) -> Booking:
        """The one booking of the person's own that the words describe."""
        if self._db is None:
            raise self._ask("booking", {})
        own = [each for each in upcoming(self._db, self._person.id, self._now) if each.status == "active"]
        id = self._parts.booking or (told and told.booking)
        # In "reschedule tomorrow's booking", the time that is said is the old one.
        timed = not id and told is None and (self._parts.days or self._parts.clock)
        if timed and (meant := [each for each in own if self._describes(self._parts, each)]):
            afresh: dict[str, Any] = {"days": [], "clock": None, "window": None, "resources": []}
            raise self._ask("booking", {self._label(each): afresh | {"booking": each.id} for each in meant})
        matching = [each for each in own if (each.id == id if id else self._describes(told, each))]
        if len(matching) == 1 and (id or not (told and told.unread)):
            return matching[0]
        if matching and told and told.whole_series and len({each.run for each in matching}) == 1:
            return matching[0]
        if not own:
            raise self._ask("booking", {self._say("book"): {"verbs": ["book"]}}, "nothing")
        raise self._ask("booking", {self._label(each): {"booking": each.id} for each in matching or own})

    def _label(self, booking: Booking) -> str:
        return f"{booking.resource} · {self._resources[booking.resource].when(booking.start, booking.end)}"

    def _describes(self, told: Parts | None, booking: Booking) -> bool:
        if told is None:
            return True
        place = self._resources[booking.resource]
        zone = told.zone or self._person.zone or place.timezone
        when = settle(told.model_copy(update={"as_of": self._parts.as_of}), zone, self._now)
        local = booking.start.astimezone(ZoneInfo(zone))
        minute = 60 * local.hour + local.minute
        return (
            (not told.days or local.date() in when.days)
            and (not told.clock or minute in when.times)
            and (not told.window or told.window.start - 180 <= minute < told.window.end + 60)
            and (not told.resources or place.id in told.resources)
            and (not told.types or place.type in told.types)
            and told.title in (None, booking.title)
        )

    def _cancel(self) -> None:
        parts = self._parts
        self._fields |= {"action": "cancel_booking", "booking": parts.booking}
        if parts.booking and self._db is None:
            return
        found = self._which(parts)
        self._fields |= {"booking": found.id, "whole_series": (found.repeats and parts.whole_series) or None}
        if found.repeats and parts.whole_series is None and not parts.days:
            choices = {self._say("one_date"): False, self._say("all_dates"): True}
            raise self._ask("series", {label: {"whole_series": each} for label, each in choices.items()})

    def _move(self) -> None:
        parts = self._parts
        self._fields["action"] = "change_booking"
        old = self._which(parts.old)
        assert self._db is not None
        place, named, people = self._resources[old.resource], self._named(), self._people()
        features = sorted({*old.features, *parts.features})
        self._fields |= {"booking": old.id, "resource": named and named.id, "capacity": people}
        self._fields["features"] = features if parts.features else None
        zone = self._zone(named or place)
        local = old.start.astimezone(ZoneInfo(zone))
        # What is not said stays as it is. With nothing said at all, the time is what is asked.
        said = parts.days or named or people or parts.lengths or parts.features
        kept = {} if parts.days or parts.minutes_ahead else exactly(day=local.date())
        if said and not (parts.clock or parts.window or parts.minutes_ahead):
            kept |= exactly(minute=60 * local.hour + local.minute) | {"unread": parts.unread}
        self._parts = Parts(**parts.model_dump() | kept)
        needs = {"resource_type": place.type, "timezone": place.timezone, "resource": named and named.id}
        candidates = [named or place]
        with suppress(Invalid):  # The gate says what does not fit.
            asked: Any = needs | {"capacity": people or old.capacity, "features": tuple(features)}
            candidates = fitting(self._db, CreateBooking.model_construct(**asked), self._person)
        self._slot(zone, candidates, [named or place] if named or place in candidates else candidates, old)
