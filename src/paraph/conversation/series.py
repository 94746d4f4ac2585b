"""Reading a series: how it repeats, on which weekdays, and when it ends."""

from collections.abc import Sequence
from typing import Any

from paraph.conversation.day_rules import MONTH, NO_UNIT, count_of
from paraph.conversation.parts import Amount, Calendar, Day, Lasting, Length
from paraph.conversation.tokens import Found, Rule, Token
from paraph.conversation.vocabulary import language, listed

_WORKDAYS = (1, 2, 3, 4, 5)
_PACES = {
    "DAILY": ("DAILY", 1),
    "WEEKLY": ("WEEKLY", 1),
    "FORTNIGHTLY": ("WEEKLY", 2),
    "MONTHLY": ("MONTHLY", 1),
}
_UNITS = {"days": "DAILY", "daymark": "DAILY", "weeks": "WEEKLY", "months": "MONTHLY", "monthmark": "MONTHLY"}
_UP_TO = "(until | to) the?"


def _run_of_days(found: Found) -> tuple[int, ...] | None:
    first, last = found.first.value, found.last.value
    if found.last.kind == "num" and not (found.last.language == "zh" and first < last <= 6):
        return None
    return tuple(sorted((first + step - 1) % 7 + 1 for step in range((last - first) % 7 + 1)))


def _listed_days(found: Found) -> tuple[int, ...] | None:
    """With no "every" and no "and", "Tue/Wed" may offer a choice."""
    days = tuple(sorted({each.value for each in found.tokens if each.kind == "weekday"}))
    both = found.every or len(days) > 2 or any(each.kind == "and" for each in found.tokens)
    return days if both else None


def _numbered_days(found: Found) -> tuple[int, ...] | None:
    """As in 每週一三五."""
    named = [each for each in found.tokens if each.kind in ("weekday", "num")]
    days = [each.value for each in named]
    rising = days == sorted(set(days)) and days[-1] <= 6
    return (
        tuple(days) if rising and all(each.language == "zh" and each.text != "兩" for each in named) else None
    )


def _pace(found: Found) -> tuple[str, int] | None:
    count = int(count_of(found.count))
    # "Every other two weeks" has no one meaning.
    if not 1 <= count <= 52 or (found.other and count > 1):
        return None
    return _UNITS[found.unit.kind] if found.unit else "WEEKLY", 2 if found.other else count


def _month_end(found: Found) -> Day | None:
    if found.month is None:
        return Day(words=found.words, day=-1, months_ahead=0, calendars=language(found.language)["calendars"])
    calendar: Calendar = "solar" if found.month.kind == "solarmonth" else "gregorian"
    return Day(words=found.words, day=-1, month=found.month.value, calendars=(calendar,))


def _lasting(found: Found) -> Lasting | None:
    count = int(count_of(found.count))
    unit: Any = "months" if found.unit.kind == "monthmark" else found.unit.kind
    return Lasting(count=count, unit=unit) if 1 <= count <= 3660 else None


SERIES_RULES = (
    Rule("nth", "the? which:(ord | final) (?= weekday)", lambda found: found.which.value or -1),
    Rule("WEEKDAYS", "first:weekday (dash | to | until) last:weekday", _run_of_days),
    Rule("WEEKDAYS", "first:weekday to last:num (?! dash | to) " + NO_UNIT, _run_of_days),
    Rule(
        "WEEKDAYS",
        "((?<= every:every) | (?<= alternate) | (?<! every)) weekday ((comma | and){0,2} every? weekday)+",
        _listed_days,
    ),
    Rule(
        "WEEKDAYS",
        "(?<= every | ahead | alternate) weekday ((comma | and)? num)+ (?! dash | to) " + NO_UNIT,
        _numbered_days,
    ),
    Rule("WEEKDAYS", "workdays", lambda _: _WORKDAYS),
    Rule("WEEKDAYS", "(?<= every | alternate | nth) day:weekday", lambda found: (found.day.value,)),
    Rule("COUNT", "for? the? next count:num (?= every WEEKDAYS)", lambda found: found.count.value),
    Rule(
        "REPEAT",
        "(every | other:alternate) count:num? counter? unit:(days | daymark | weeks | months | monthmark)",
        _pace,
    ),
    Rule("REPEAT", "(?<= nth WEEKDAYS) (of | in) the months", lambda _: ("MONTHLY", 1)),
    Rule("REPEAT", "every (?= WEEKDAYS) | other:alternate", _pace),
)
"""They run before the rules for days, which would take each weekday for one date."""

ENDING_RULES = (
    Rule(
        "DAY",
        "ahead:ahead (?= WEEKDAYS)",
        lambda found: Day(words=found.words, weeks_ahead=found.ahead.value),
    ),
    Rule("LAST", f"{_UP_TO} endof ({MONTH} months? | months)", _month_end),
    Rule("LAST", f"{_UP_TO} month:num? monthend", _month_end),
    Rule("LAST", f"{_UP_TO} yearend", lambda found: Day(words=found.words, day=31, month=12, years_ahead=0)),
    Rule(
        "LAST",
        f"word:until {MONTH}",
        lambda found: _month_end(found) if found.word.text in listed("through") else None,
    ),
    Rule("LAST", "(until | to | (?<= DAY) dash) day:DAY", lambda found: found.day.value),
    Rule("MONTH", "(in | for) month:month", _month_end),
    Rule("SPAN", "for (the? next)? count:(num | a) counter? unit:(days | weeks | months)", _lasting),
    Rule("SPAN", "(the? next | (?<= comma | filler)) count:num counter? unit:(weeks | months)", _lasting),
    Rule("SPAN", "for? count:num counter unit:monthmark", _lasting),
)

KINDS = ("REPEAT", "frequency", "WEEKDAYS", "nth", "COUNT", "SPAN", "LAST", "MONTH")


def repeats(sentence: str, tokens: Sequence[Token]) -> dict[str, Any] | None:
    """The parts that the phrases of these `KINDS` give. None if they do not make one series."""
    found = {kind: [each.value for each in tokens if each.kind == kind] for kind in KINDS}
    ends = [each for each in tokens if each.kind in ("COUNT", "SPAN", "LAST", "MONTH")]
    paces = {*found["REPEAT"], *(_PACES[each] for each in found["frequency"])}
    weekdays = set(found["WEEKDAYS"])
    if weekdays:  # "Daily, Monday to Friday", and "every Tuesday, fortnightly".
        paces = paces - {("DAILY", 1), ("WEEKLY", 1)} or {("WEEKLY", 1)}
    if not paces:
        return _as_a_length(sentence, ends, tokens) if ends else None if found["nth"] else {}
    if len(paces) > 1 or len(weekdays) > 1 or ends[1:] or found["nth"][1:]:
        return None
    [(frequency, interval)], days = paces, next(iter(weekdays), ())
    nth = next(iter(found["nth"]), None)
    if (nth is not None) != bool(days and frequency == "MONTHLY") or (nth or 0) > 4:
        return None
    told = {"frequency": frequency, "interval": interval, "weekdays": days, "nth": nth}
    if ends:
        return told | _ending(ends[0])
    # "Tuesday and Thursday" are two dates, and "every weekday next week" are five.
    once = not (found["REPEAT"] or found["frequency"]) or (len(days) > 1 and _names_its_week(tokens))
    return told | ({"count": Amount(value=len(days))} if once else {})


def _ending(end: Token) -> dict[str, Any]:
    if end.kind == "MONTH":
        return {"days": (end.value.model_copy(update={"day": 1}),), "last_day": end.value}
    if end.kind == "COUNT":
        return {"count": Amount(value=end.value)}
    return {"lasting" if end.kind == "SPAN" else "last_day": end.value}


def _names_its_week(tokens: Sequence[Token]) -> bool:
    for index, each in enumerate(tokens):
        if each.kind == "DAY" and each.value.weeks_ahead is not None and not each.value.weekday:
            beside = [*tokens[max(0, index - 1) : index], *tokens[index + 1 : index + 2]]
            return not any(word in listed("starting") for near in beside for word in near.text.split())
    return False


def _as_a_length(sentence: str, ends: list[Token], tokens: Sequence[Token]) -> dict[str, Any] | None:
    """With nothing that repeats, "for two days" is one long booking."""
    [end, *others] = ends
    if others or end.kind != "SPAN" or end.value.unit == "months" or any(e.kind == "LENGTH" for e in tokens):
        return None
    minutes = end.value.count * 1440 * (7 if end.value.unit == "weeks" else 1)
    return {"lengths": (Length(words=sentence[end.start : end.end], value=minutes, on_the_clock=True),)}
