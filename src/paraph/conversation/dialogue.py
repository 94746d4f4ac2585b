"""A dialogue: what was said, what is known from it, and the one question that is open."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from paraph.conversation.hours import DAY
from paraph.conversation.parts import Amount, Clock, Day, Length, Parts
from paraph.conversation.reader import read
from paraph.conversation.tokens import scan
from paraph.conversation.verbs import orders
from paraph.conversation.vocabulary import Meaning, folded, listed
from paraph.conversation.when import lengths_until
from paraph.domain.value import Value


class Choice(Value):
    label: str
    sets: dict[str, Any]
    """What becomes known if it is picked."""


class Question(Value):
    about: str
    text: str
    choices: tuple[Choice, ...] = ()
    optional: bool = False
    """The text answers what was asked, and the person need not go on."""

    @property
    def lettered(self) -> dict[str, Choice]:
        """The choices by letter. A number would be mistaken for an hour or a head count."""
        return dict(zip("abcdefghijkl", self.choices, strict=False))


class Dialogue(Value):
    id: str
    action: str | None
    """The action whose contract it fills. None if a pack reads it, and the words say which."""
    requester: str
    said: tuple[str, ...]
    reader: str
    known: dict[str, Any]
    question: Question | None = None


@dataclass(frozen=True)
class Step:
    """Where what is known leads: to a question, or else to a proposal."""

    question: Question | None = None
    proposal: dict[str, Any] = field(default_factory=dict)
    understood: dict[str, Any] = field(default_factory=dict)


def exactly(day: date | None = None, minute: int | None = None) -> dict[str, Any]:
    """The parts that name this day, this minute of it, or both."""
    sets: dict[str, Any] = {"minutes_ahead": None}
    if day:
        sets["days"] = [Day(year=day.year, month=day.month, day=day.day).model_dump(mode="json")]
    if minute is not None:
        sets |= {"clock": Clock(minutes=(minute,)).model_dump(mode="json"), "unread": [], "all_day": False}
    return sets


def heard(parts: Parts, about: str, answer: str, names: dict[str, Meaning], now: datetime) -> Parts:
    """`parts`, with what a typed answer adds or corrects."""
    tokens = [each for each in scan(answer, names) if each.kind != "stop"]
    if len(tokens) == 1:
        [only] = tokens
        amount = only.kind == "num" and Amount(words=answer, value=only.value)
        if amount and about in ("people", "count"):
            return parts.model_copy(update={about: (amount,) if about == "people" else amount})
        if amount and about == "length" and amount.value >= 15:
            return parts.model_copy(update={"lengths": (Length(**vars(amount)),), "until": None})
        if amount and about == "change_minutes":
            return parts.model_copy(update={about: amount.value})
        if only.kind == "place" and about == "zone":
            return parts.model_copy(update={"zone": only.value})
        if amount and about == "clock":
            answer = f"at {answer}"
    new = read(answer, names)
    if about == "change_minutes" and len(new.lengths) == 1:
        return parts.model_copy(update={about: new.lengths[0].value})
    if new.change and parts.verbs != ("move",):
        return _adjusted(parts, new)
    told = {name: getattr(new, name) for name in new.model_dump(exclude_defaults=True)}
    # An answer adds to what was asked for. Only a yes, or a choice of resource, lets unplaced words go.
    agreed = folded(answer).strip(".!。") in listed("yes")
    dropped = about == "passed_over" and (agreed or new.resources)
    if about == "availability" and (agreed or orders(tokens)):
        told["verbs"] = ("book",)
    told["title"] = parts.title or new.title
    if parts.types and about != "resource_type" and not any(each.kind == "type" for each in tokens):
        told["types"] = parts.types  # A topic implies a room only if nothing else was named.
    told["passed_over"] = () if dropped else tuple(dict.fromkeys(parts.passed_over + new.passed_over))
    told["features"] = tuple(dict.fromkeys(parts.features + new.features))
    if new.days or new.clock or new.minutes_ahead:
        if parts.unread:  # What stood beside the unread words was never settled.
            told = {"days": (), "clock": None, "until": None} | told
        told = {"minutes_ahead": None, "fold": None, "unread": ()} | told
    if new.clock or new.all_day:
        told = {"all_day": False, "clock": None} | told
    if new.all_day:
        told = {"lengths": (), "until": None} | told
    if new.days or new.minutes_ahead:
        told["as_of"] = now
    if new.lengths or new.until:
        told = {"lengths": (), "until": None} | told
    elif new.clock and parts.until:  # After "2 to 4", the answer "at 5" still means two hours.
        told |= {"lengths": parts.lengths or _length_of_range(parts), "until": None}
    if new.clock and parts.window and not new.window:
        # "At 4" answers "when in the afternoon?".
        near = [
            each for each in new.clock.minutes if parts.window.start - 180 <= each <= parts.window.end + 120
        ]
        told["clock"] = new.clock.model_copy(update={"minutes": tuple(near) or new.clock.minutes})
    return parts.model_copy(update=told)


def _length_of_range(parts: Parts) -> tuple[Length, ...]:
    starts = parts.clock.minutes if parts.clock else ()
    found = {length for start in starts for length in lengths_until(parts.until, start)[:1]}
    return tuple(Length(value=each) for each in found) if len(found) == 1 else ()


def _adjusted(parts: Parts, new: Parts) -> Parts:
    """The answer "an hour later", to a question about a booking that is not made yet."""
    minutes = (new.change_minutes or 0) * (1 if new.change in ("later", "longer") else -1)
    lengths = parts.lengths or _length_of_range(parts)
    if new.change in ("longer", "shorter"):
        changed = tuple(Length(value=each.value + minutes) for each in lengths)
        return parts.model_copy(update={"lengths": changed, "until": None})
    if parts.clock is None:
        return parts
    starts = tuple(each + minutes for each in parts.clock.minutes if 0 <= each + minutes <= DAY)
    clock = parts.clock.model_copy(update={"minutes": starts})
    return parts.model_copy(update={"clock": clock, "lengths": lengths, "until": None})
