"""The built-in reader. It never guesses: what it cannot place, it hands back as unread."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from itertools import pairwise, takewhile
from typing import Any

from paraph.conversation.grammar import RULES, joined
from paraph.conversation.hours import PERIODS, Hour, between
from paraph.conversation.leftovers import head_counts, passed_over
from paraph.conversation.parts import Amount, Clock, Day, Parts, Window
from paraph.conversation.tokens import Token, scan
from paraph.conversation.vocabulary import Meaning, locale_of, words

NAME = "the built-in reader"
_TIMES = {"DAY", "HOUR", "RANGE", "WINDOW", "SOON", "EITHER", "period"}
# Left over, these are words about time that no rule could place.
_ABOUT_TIME = {
    *("num", "ord", "padded", "decimal", "hm", "half", "quarter", "oclock", "clockword", "meridiem", "noon"),
    *("hours", "minutes", "days", "weeks", "months", "years", "minutemark", "daymark", "monthmark", "month"),
    *("solarmonth", "yearsahead", "next", "ahead", "coming", "hence", "every", "between", "past", "vague"),
}
_REACH = 24
_BESIDE_TIME = {"hedge", "short", "until"}
_JOINING = {"comma", "at", "about", "on", "the", "in", "of", "from", "DAY", "ZONE", "shade"}


def read(sentence: str, names: Mapping[str, Meaning] | None = None) -> Parts:
    """`names` are the workspace's own words: its resources and their features."""
    tag = locale_of(sentence)[:2]
    tokens = [each for token in scan(sentence, names or {}) for each in _expanded(token)]
    verbs = {each.value for each in tokens if each.kind == "verb"}
    stretched = tuple(sentence[each.start : each.end] for each in tokens if each.value == "stretch")
    told: dict[str, Any] = {"verbs": tuple(sorted({"move" if each == "stretch" else each for each in verbs}))}
    denials = (index for index, each in enumerate(tokens) if each.kind in ("not", "unneeded"))
    if any(each.kind == "verb" for index in denials for each in _clause(tokens, index)):
        told["verbs"] = ("book", "move", "cancel")
    elif any(first.kind == "type" and second.kind == "unneeded" for first, second in pairwise(tokens)):
        told["verbs"] = ("book", "cancel")
    if "move" in told["verbs"] and (turns := _turns(tokens)):
        told["old"] = _Reading(sentence, tokens[: turns[0]], tag).parts()
        # With a second "to" in the clause, there is no telling where the old time ends.
        if turns[1:] and not any(each.kind == "stop" for each in tokens[turns[0] : turns[1]]):
            stretched += (sentence[tokens[turns[0]].start : tokens[turns[1]].end],)
        tokens = [each for index, each in enumerate(tokens) if index > turns[0] and index not in turns]
    parts = _Reading(sentence, tokens, tag).parts()
    if "old" in told:
        told["passed_over"] = told["old"].passed_over + parts.passed_over
    return parts.model_copy(
        update=told | {"verbs": told["verbs"] or ("book",), "unread": parts.unread + stretched}
    )


def _expanded(token: Token) -> Iterator[Token]:
    """One word may do the work of two: "tonight" is today and the night."""
    if token.kind == "dayperiod":
        ahead, period = token.value.split()
        yield from (
            replace(token, kind="relative", value=int(ahead)),
            replace(token, kind="period", value=period),
        )
    elif token.kind == "weekly":
        yield from (replace(token, kind="every"), replace(token, kind="weekday"))
    elif token.kind == "onto":
        yield from (replace(token, kind="verb"), replace(token, kind="to"))
    else:
        yield token


def _turns(tokens: list[Token]) -> list[int]:
    """Where a "to" leads to a new time or place."""
    leads = {
        "num",
        "hm",
        "ord",
        "ymd",
        "slashed",
        "relative",
        "weekday",
        "month",
        "period",
        "noon",
        "resource",
    }
    leads |= {
        "clockword",
        "next",
        "this",
        "ahead",
        "the",
        "half",
        "quarter",
        "a",
        "weeks",
        "days",
        "type",
        "shade",
    }
    return [
        index
        for index, each in enumerate(tokens[:-1])
        if each.kind == "to"
        and tokens[index + 1].kind in leads
        and (index == 0 or tokens[index - 1].kind != "quarter")
        # In 改到三點到四點 only the first is a verb's.
        and (each.language != "zh" or (index > 0 and tokens[index - 1].kind == "verb"))
    ]


def _clause(tokens: list[Token], index: int) -> Iterator[Token]:
    """The tokens on either side, as far as the next punctuation or a couple of dozen."""
    for side in (reversed(tokens[max(0, index - _REACH) : index]), tokens[index + 1 : index + _REACH]):
        yield from takewhile(lambda each: each.kind not in ("stop", "comma"), side)


class _Reading:
    """The phrases of a sentence, gathered into parts."""

    def __init__(self, sentence: str, tokens: list[Token], tag: str) -> None:
        self._sentence, self._tag = sentence, tag
        for rule in RULES:
            tokens = rule.apply(tokens, sentence, tag)
        self._tokens = tokens
        self._unread = [self._words(each) for index, each in enumerate(tokens) if self._is_unread(index)]

    def _words(self, token: Token) -> str:
        return self._sentence[token.start : token.end]

    def _all(self, *kinds: str) -> list[Token]:
        return [each for each in self._tokens if each.kind in kinds]

    def _values(self, *kinds: str) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(each.value for each in self._all(*kinds)))

    def _amounts(self, kind: str) -> tuple[Amount, ...]:
        return tuple(
            {
                each.value: Amount(words=self._words(each), value=each.value) for each in self._all(kind)
            }.values()
        )

    def _kind(self, index: int) -> str:
        return self._tokens[index].kind if 0 <= index < len(self._tokens) else ""

    def _beside(self, index: int, kinds: set[str]) -> bool:
        after = index + 1 + (self._kind(index + 1) in ("the", "about", "at"))
        return self._kind(index - 1) in kinds or self._kind(after) in kinds

    def _is_unread(self, index: int) -> bool:
        token = self._tokens[index]
        beside = self._beside(index, _TIMES | {"LENGTH"})
        if token.kind in ("not", "unneeded", "aside"):
            return any(each.kind in _TIMES for each in _clause(self._tokens, index))
        if token.kind == "but":  # "Any time but tomorrow".
            return self._kind(index + 1) in _TIMES
        if token.kind == "DAY" and self._kind(index - 1) == "for":  # "For Friday's board meeting".
            return self._sentence[token.end : token.end + 1] in ("'", "’")
        if token.kind == "num" and token.value == 1 and token.weak:
            return beside and self._kind(index + 1) not in ("type", "counter", "implies", "feature")
        if token.kind == "ahead" and token.value == 0:
            return False
        if token.kind in _ABOUT_TIME:
            return beside or not token.weak
        if token.kind in ("to", "dash"):
            return self._kind(index + 1) == "HOUR" and (
                token.kind == "to" or self._kind(index - 1) == "LENGTH"
            )
        if token.kind == "shade":
            return self._beside(index, {"LENGTH", "SOON"}) or (
                self._kind(index - 1) == "HOUR" and not token.weak
            )
        if token.kind == "word" and beside and len(token.text) > 2:
            return bool(get_close_matches(token.text, _modifiers(), 1, 0.8))
        return token.kind in _BESIDE_TIME and beside

    def parts(self) -> Parts:
        quoted = [self._words(each)[1:-1].strip() for each in self._all("title")]
        told: dict[str, Any] = {
            "people": head_counts(self._sentence, self._tokens),
            "lengths": self._amounts("LENGTH"),
        }
        told |= self._times() | self._zone() | self._repeats()
        unread = dict.fromkeys(self._unread)
        passed = passed_over(self._sentence, self._tokens, told.get("zones_in_doubt", ()))
        return Parts(
            **told,
            passed_over=tuple(each for each in dict.fromkeys(passed) if each not in unread),
            days=self._days(),
            features=self._values("feature"),
            types=self._values("type") or self._values("implies"),
            resources=self._values("resource", "NAMED"),
            title=quoted[0] if quoted else None,
            booking=next((each.text for each in self._all("id")), None),
            whole_series=bool(self._all("all")) or None,
            unread=tuple(unread)[:5],
        )

    def _days(self) -> tuple[Day, ...]:
        days: tuple[Day, ...] = self._values("DAY")
        if len(days) == 2 and any(each.weekday is None and each.weeks_ahead is not None for each in days):
            return (both,) if (both := joined(*days, f"{days[0].words} {days[1].words}")) else days
        return days

    def _placed(self, index: int, hour: Hour) -> Hour:
        """A clock, narrowed by a part of the day that only joining words keep from it."""
        for step in (-1, 1):
            at = index + step
            while self._kind(at) in _JOINING and abs(at - index) < 6:
                at += step
            if self._kind(at) == "period" and not hour.placed:
                return hour.within(self._tokens[at].value)
        return hour

    def _times(self) -> dict[str, Any]:
        told: dict[str, Any] = {}
        clocks, periods = [], self._all("period")
        for index, token in enumerate(self._tokens):
            said = self._words(token)
            if token.kind == "HOUR":
                clocks.append(Clock(words=said, minutes=self._placed(index, token.value).settled))
            elif token.kind in ("RANGE", "WINDOW"):
                starts, ends = between(self._placed(index, token.value[0]), token.value[1])
                if token.kind == "RANGE":
                    clocks.append(Clock(words=said, minutes=starts))
                    if "until" in told and told["until"].minutes != ends:
                        self._unread.append(said)
                    told["until"] = Clock(words=said, minutes=ends)
                elif starts and ends and starts[-1] < ends[-1]:
                    told["window"] = Window(words=said, start=starts[0], end=ends[-1])
        for token in self._all("EITHER"):  # "For four in the afternoon": four people, or four o'clock.
            count, hour = token.value
            if clocks or hour is None or not hour.readings:
                told["people"] = (
                    *head_counts(self._sentence, self._tokens),
                    Amount(words=self._words(token), value=count),
                )
            else:
                clocks.append(Clock(words=self._words(token), minutes=hour.readings))
                self._unread += [] if self._all("PEOPLE") else [self._words(token)]
        if clocks:
            minutes = {each for clock in clocks for each in clock.minutes}
            contradicted = not all(clock.minutes for clock in clocks)
            told["clock"] = Clock(
                words=clocks[0].words, minutes=() if contradicted else tuple(sorted(minutes))
            )
            self._unread += [
                self._words(each)
                for each in periods
                if minutes and not Hour(tuple(minutes)).within(each.value).readings
            ]
            self._unread += map(self._words, self._all("WINDOW"))
        if periods and "window" not in told:
            told["window"] = self._window(periods[0])
        if soon := self._amounts("SOON"):
            if not (clocks or periods or soon[1:] or self._all("DAY")):
                told["minutes_ahead"] = soon[0]
            else:
                self._unread += [each.words for each in soon if each.value]
        return told

    def _window(self, period: Token) -> Window:
        start, end = (60 * hour for hour in PERIODS[period.value][1])
        shades = self._values("shade")
        start, end = (
            (end - 120, end) if shades == ("late",) else (start, start + 120 if shades == ("early",) else end)
        )
        return Window(words=self._words(period), start=start, end=end)

    def _zone(self) -> dict[str, Any]:
        named, offered, doubt = self._values("ZONE"), list[str](), False
        for index, token in enumerate(self._tokens):
            before, follows_clock = self._kind(index - 1), self._kind(index - 1) in ("HOUR", "RANGE")
            if token.kind == "zones" and (
                len(token.text) <= 4 or follows_clock or self._kind(index + 1) == "zoneword"
            ):
                offered += token.value.split()
            elif token.kind == "place" and (
                before in ("in", "at") or self._beside(index, _TIMES) or token.language
            ):
                offered.append(token.value)
            elif token.kind == "word":
                initials = follows_clock and self._words(token).isupper() and token.text.endswith("t")
                doubt |= initials or (self._kind(index + 1) == "zoneword" and self._names_a_place(index))
            doubt |= token.kind in ("zonemark", "offset")
        if len(named) == 1 and not doubt:
            return {"zone": named[0]}
        return {"zones_in_doubt": (*named, *offered)} if named or offered or doubt else {}

    def _names_a_place(self, index: int) -> bool:
        """Whether the unknown word before "time" may be where that time is kept."""
        nearby = {self._kind(index + step) for step in (-3, -2, -1, 2, 3)}
        return self._words(self._tokens[index]).istitle() or bool(nearby & _TIMES)

    def _repeats(self) -> dict[str, Any]:
        frequencies = self._values("REPEAT") or (
            self._values("frequency") if self._all("COUNT", "SPAN", "LAST") else ()
        )
        ends = self._all("COUNT", "SPAN", "LAST")
        if len(frequencies) != 1 or ends[1:]:
            if len(ends) == 1 and ends[0].kind == "SPAN" and not (frequencies or self._all("LENGTH")):
                count, unit = ends[0].value
                return {
                    "lengths": (
                        Amount(
                            words=self._words(ends[0]), value=count * 1440 * (7 if unit == "weeks" else 1)
                        ),
                    )
                }
            self._unread += map(self._words, self._all("REPEAT", "frequency") + ends)
            return {}
        told: dict[str, Any] = {"frequency": frequencies[0]}
        for end in ends:
            if end.kind == "LAST":
                told["last_day"] = end.value
            elif end.kind == "COUNT" or (end.value[1] == "weeks") == (frequencies[0] == "WEEKLY"):
                told["count"] = Amount(
                    words=self._words(end), value=end.value if end.kind == "COUNT" else end.value[0]
                )
        return told


@cache
def _modifiers() -> list[str]:
    """Words that change a time's meaning, and so must not be lost to a slip of the finger."""
    kinds = ("next", "coming", "relative", "weekday", "weeks", "period", "vague")
    return [text for text, meaning in words().items() if meaning.kind in kinds and len(text) > 3]
