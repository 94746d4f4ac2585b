"""A dialogue: what was said, what is known from it, and the one question that is open."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from paraph.conversation.parts import Amount, Clock, Day, Parts
from paraph.conversation.reader import read
from paraph.conversation.tokens import scan
from paraph.conversation.vocabulary import Meaning, folded, listed
from paraph.domain.value import Value


class Choice(Value):
    label: str
    sets: dict[str, Any]
    """What becomes known if it is picked."""


class Question(Value):
    about: str
    text: str
    choices: tuple[Choice, ...] = ()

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
        sets |= {"clock": Clock(minutes=(minute,)).model_dump(mode="json"), "unread": []}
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
            return parts.model_copy(update={"lengths": (amount,), "until": None})
        if only.kind == "place" and about == "zone":
            return parts.model_copy(update={"zone": only.value})
        if amount and about == "clock":
            answer = f"at {answer}"
    new = read(answer, names)
    told = {name: getattr(new, name) for name in new.model_dump(exclude_defaults=True)}
    # An answer adds to what was asked for. Only a yes, or a choice of resource, lets unplaced words go.
    dropped = about == "passed_over" and (folded(answer).strip(".!。") in listed("yes") or new.resources)
    told["passed_over"] = () if dropped else tuple(dict.fromkeys(parts.passed_over + new.passed_over))
    told["features"] = tuple(dict.fromkeys(parts.features + new.features))
    if new.days or new.clock or new.minutes_ahead:
        if parts.unread:  # What stood beside the unread words was never settled.
            told = {"days": (), "clock": None, "until": None} | told
        told = {"minutes_ahead": None, "fold": None, "unread": ()} | told
    if new.days or new.minutes_ahead:
        told["as_of"] = now
    if new.lengths or new.until:
        told = {"lengths": (), "until": None} | told
    if new.clock and parts.window and not new.window:
        # "At 4" answers "when in the afternoon?".
        near = [
            each for each in new.clock.minutes if parts.window.start - 180 <= each <= parts.window.end + 120
        ]
        told["clock"] = new.clock.model_copy(update={"minutes": tuple(near) or new.clock.minutes})
    return parts.model_copy(update=told)
