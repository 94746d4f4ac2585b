"""One grammar for every language. The rules run in order, and each turns some tokens into one phrase.

The surest shapes come first, so that a number goes to the words that explain it best. Kinds in lower case
come from the vocabulary, and those in upper case from earlier rules.
"""

from typing import Any

from paraph.conversation.hours import NOON, Hour, between, hour
from paraph.conversation.parts import Day
from paraph.conversation.tokens import Found, Rule, Token
from paraph.conversation.vocabulary import is_plain, language, words


def _count(token: Token | None) -> float:
    """A number, where "a" or nothing at all counts as one."""
    if token is None or token.kind == "a":
        return 1
    return float(token.text) if token.kind == "decimal" else int(token.value)


def _fraction(found: Found) -> int:
    """The minutes that follow or precede an hour."""
    if found.quarter:
        return 15 * int(_count(found.quarters))
    return 30 if found.half else int(found.value("minutes", 0))


def _hour(token: Token, minutes: int = 0) -> Hour | None:
    if token.kind == "HOUR":
        return token.value.shifted(minutes) if minutes else token.value  # type: ignore[no-any-return]
    if token.kind in ("hm", "decimal"):
        whole, _, rest = token.text.replace(".", ":").partition(":")
        return hour(*token.value[:2], two_digits=len(whole) == 2) if len(rest) > 1 and not minutes else None
    read = hour(token.value, two_digits=token.text.startswith("0"))
    return read and read.shifted(minutes) if minutes else read


def _clock(found: Found) -> Hour | None:
    # Without a word for minutes, a small number after the hour is something else: "three one-on-ones".
    bare = not found.unit and found.minutes
    if bare and bare.kind == "num" and len(bare.text) == 1 and bare.value < 10:
        return None
    read = _hour(found.hour, -_fraction(found) if found.before else _fraction(found))
    return read.within(found.period.value) if read and found.period else read


def _spoken(found: Found) -> Hour | None:
    """As in "three thirty". In digits, or with a small second number, these are two things."""
    minutes = found.minutes
    plausible = minutes.kind == "padded" or (minutes.value >= 15 and minutes.value % 5 == 0)
    return (
        _clock(found) if plausible and not found.hour.text.isdigit() and not minutes.text.isdigit() else None
    )


def _before_or_after(found: Found) -> Hour | None:
    read = _clock(found)
    # "A quarter to twelve pm" is said of both noon and midnight.
    if read and found.before and found.hour.kind == "HOUR" and found.hour.value.readings == (NOON,):
        return Hour((*read.readings, read.readings[0] + NOON)) if found.hour.value.written is None else read
    return read


def _twelve(found: Found) -> Hour | None:
    read = found.hour and _hour(found.hour)
    if read is None or NOON in read.readings:
        return Hour((NOON,), NOON, True) if found.noon.value == NOON else Hour((0, 2 * NOON), placed=True)
    return None


def _length(found: Found) -> int | None:
    minutes = 60 * _count(found.hours) + _fraction(found)
    return int(minutes) if minutes == int(minutes) else None


def _day(found: Found, **fields: Any) -> Day:
    return Day(words=found.words, week_starts=language(found.language)["week_starts"], **fields)


def _numeric(found: Found) -> Day:
    data, numbers = language(found.language), found.date.value
    if found.date.kind == "ymd":
        year, month, day = numbers
        return _day(
            found, year=year, month=month, day=day, calendars=["solar" if year < 1600 else "gregorian"]
        )
    year = numbers[2] if numbers[2:] else None
    either = len(data["month_first"]) > 1 or year is not None
    return _day(
        found, year=year, month=numbers[0], day=numbers[1], either_order=either, calendars=data["calendars"]
    )


def _date(found: Found) -> Day | None:
    solar, year = found.month.kind == "solarmonth", found.value("year")
    if not 1 <= found.day.value <= 31 or (year is not None and year < 1000):
        return None
    fields = {"month": found.month.value, "day": found.day.value, "years_ahead": found.value("ahead")}
    return _day(found, **fields, year=year, calendars=["solar" if solar else "gregorian"])


def _of_a_month(found: Found) -> Day | None:
    if not 1 <= found.day.value <= 31:
        return None
    ahead = _ahead(found) if found.ahead else None
    return _day(
        found, day=found.day.value, months_ahead=ahead, calendars=language(found.language)["calendars"]
    )


def _ahead(found: Found) -> int:
    return int(found.ahead.value if found.ahead.kind == "ahead" else found.ahead.kind != "this")


def _days_hence(found: Found) -> Day | None:
    days = int(_count(found.count)) * (7 if found.unit.kind == "weeks" else 1)
    return _day(found, days_ahead=days) if days <= 3660 else None


def joined(first: Day, second: Day, words: str) -> Day | None:
    """One day said in two ways, or in two halves: "Monday the 4th", "next week, on Tuesday"."""
    weekly, other = (first, second) if first.weekday else (second, first)
    if other.weekday or not weekly.weekday or weekly.day or weekly.days_ahead is not None:
        return None
    if other.weeks_ahead is not None and (weekly.weeks_ahead is not None or weekly.loosely):
        return None
    told = weekly.model_dump(include={"weekday", "loosely", "weeks_ahead"}, exclude_none=True)
    return other.model_copy(update=told | {"words": words})


def _offset(found: Found) -> str | None:
    text, numbers = found.offset.text, found.offset.value or [0]
    hours, minutes = divmod(numbers[0], 100) if numbers[0] > 24 else (numbers[0], sum(numbers[1:]))
    if minutes or hours > (12 if "-" in text else 14):
        return None
    return f"Etc/GMT{'+' if '-' in text else '-'}{hours}" if hours else "UTC"


def _range(found: Found) -> tuple[Hour, Hour] | None:
    start, end = _hour(found.first), _hour(found.last)
    if not (start and end):
        return None
    # "Ten to five" is also a time of its own.
    bare = found.to and found.to.language == "en" and not found.opening and found.first.value in (5, 10, 20)
    if bare and (other := end.shifted(-found.first.value)):
        return Hour(tuple(sorted({*between(start, end)[0], *other.readings})), placed=True), end
    return start, end


def _city(found: Found) -> str | None:
    """Where a room is called Berlin, "Berlin time" is still a zone."""
    meaning = words().get((found.city or found.other).text)
    return meaning.value if meaning and meaning.kind == "place" else None


def _unwanted(found: Found) -> str | None:
    """In "no stairs with a projector", the "no" is not the projector's."""
    return "" if all(is_plain(each.text) for each in found.tokens if each.kind == "word") else None


def _crowd(found: Found) -> tuple[int, int] | None:
    """As in "6-8 people", or 五六個人."""
    least, most = found.least.value, found.most.value
    return (least, most) if least < most and (found.joint or least + 1 == most) else None


_PART = "(and a? (half:half | quarters:num? quarter:quarter))"
_UNIT = "(?! hours | clockword | minutes | days | weeks | months | people | counter | label | times)"
_ALONE = "(?! word | type | label | feature | implies | counter | times | days | weeks | months | num)"
_MONTH = "month:(month | solarmonth)"
_THIS = "ahead:(this | next | ahead)"

RULES = (
    Rule("ZONE", "offset:offset", _offset),
    Rule("ZONE", "place:place zoneword", lambda found: found.place.value),
    Rule("ZONE", "zonemark place:place", lambda found: found.place.value),
    Rule("ZONE", "city:resource zoneword | zonemark other:resource", _city),
    Rule("ZONE", "zone:zone zoneword?", lambda found: found.zone.value),
    Rule(
        "UNWANTED",
        "(without | not) (filler | word | a | the){0,2} feature (hedge feature)* | feature unneeded",
        _unwanted,
    ),
    # No resource has such a name, so the person is asked which one.
    Rule(
        "NAMED",
        "(without | not | but | wish) (filler | word | a | the | in){0,2} resource | resource unneeded",
        lambda found: found.words,
    ),
    Rule("REFUSED", "(without | not) a type", lambda found: "" if len(found.tokens[0].text) <= 3 else None),
    Rule("PEOPLE", "count:num dash? people", lambda found: found.count.value),
    Rule("PEOPLE", f"party count:num (?! meridiem | oclock) {_UNIT}", lambda found: found.count.value),
    Rule("LABEL", "(?<! clockword) (num | ord) label", lambda found: None if found.language == "fa" else ""),
    Rule(
        "LABEL",
        "label (num | ord) (?! oclock | meridiem | hours | minutes | daymark | monthmark)",
        lambda _: "",
    ),
    Rule("COUNT", "count:num times", lambda found: found.count.value),
    # Clocks that say that they are clocks.
    Rule("HOUR", "hour:num minutes:(num | padded) period:meridiem", _spoken),
    Rule("HOUR", "(?<= at) hour:num minutes:(num | padded)" + _UNIT, _spoken),
    Rule("HOUR", "hour:num minutes:(num | padded) (?= (in the | at)? period)", _spoken),
    Rule(
        "HOUR",
        "before:short (minutes:num unit:minutemark | quarters:num quarter:quarter) hour:num oclock",
        _clock,
    ),
    Rule(
        "HOUR",
        "hour:num oclock before:short (minutes:num unit:minutemark | quarters:num quarter:quarter)",
        _clock,
    ),
    Rule("HOUR", "hour:num oclock (half:half (?! counter? hours) | quarters:num quarter:quarter)", _clock),
    Rule(
        "HOUR",
        f"hour:num oclock minutes:(num | padded) "
        f"(unit:minutemark | {_UNIT} (?! oclock | monthmark | daymark))",
        _clock,
    ),
    Rule("HOUR", "hour:(num | hm) oclock", _clock),
    Rule("HOUR", "clockword? hour:hm", _clock),
    Rule("HOUR", f"clockword hour:num {_PART} (?! clockword (?! num))", _clock),
    Rule("HOUR", f"clockword hour:num and minutes:num (unit:minutes | {_UNIT})", _clock),
    Rule("HOUR", "clockword quarters:num? quarter:quarter before:to hour:num", _clock),
    Rule("HOUR", "clockword minutes:num unit:minutes before:to hour:num", _clock),
    Rule("HOUR", "clockword hour:(num | decimal) (?! month | solarmonth | minutes | hours)", _clock),
    Rule("HOUR", "hour:(num | decimal | HOUR) period:meridiem", _clock),
    Rule("HOUR", "hour:(num | HOUR)? noon:noon", _twelve),
    Rule(
        "HOUR",
        "(a | quarters:num (?= quarter to))? quarter:quarter before:to hour:(num | HOUR)",
        _before_or_after,
    ),
    Rule(
        "HOUR",
        "(a? quarter:quarter | half:half | minutes:num unit:minutes?) past hour:(num | HOUR)",
        lambda found: _hour(found.hour, _fraction(found)),
    ),
    # Lengths. "2h30" is one, and "15h30" may as well be a time of day.
    Rule(
        "vague",
        "hours:num unit:hours num?",
        lambda found: "" if found.unit.text == "h" and found.hours.value > 6 else None,
    ),
    Rule("LENGTH", "hours:num (counter | and a?) half:half counter? (hours | clockword)", _length),
    Rule(
        "LENGTH",
        "(?<! HOUR) num? quarter of? a? (hours | clockword)",
        lambda found: None if found.tokens[0].kind == "num" and found.tokens[0].value != 1 else 15,
    ),
    Rule("LENGTH", "a? half dash? (a | counter)? (hours | clockword)", lambda _: 30),
    Rule(
        "LENGTH",
        f"hours:(num | a) counter? dash? (hours | clockword) ({_PART} | and? minutes:num minutes)",
        _length,
    ),
    Rule(
        "LENGTH",
        "hours:num hours minutes:num" + _UNIT,
        lambda found: (
            _length(found)
            if found.tokens[1].end == found.minutes.start and found.minutes.text.isdigit()
            else None
        ),
    ),
    Rule("LENGTH", "hours:(num | a | decimal) counter? dash? (hours | clockword)", _length),
    Rule("LENGTH", "count:num dash? minutes", lambda found: found.count.value),
    Rule("SOON", "in length:LENGTH hence? | now", lambda found: found.value("length", 0)),
    Rule("SOON", "length:LENGTH (hence | coming)", lambda found: found.length.value),
    # Days.
    Rule("DAY", "date:(ymd | slashed) daymark?", _numeric),
    Rule(
        "DAY", "(year:num years | ahead:yearsahead)? month:num monthmark day:num (daymark | (?! word))", _date
    ),
    Rule("DAY", "ahead:ahead monthmark of? day:num daymark", _of_a_month),
    Rule("DAY", "day:num daymark (?! type)", _of_a_month),
    *(
        Rule("DAY", shape + year, _date)
        for shape in (
            f"the? day:ord days? of? {_MONTH} months?",
            f"{_MONTH} the? day:(ord | num)",
            f"the? day:num of? {_MONTH} months?",
        )
        for year in (" comma? year:num", "")
    ),
    Rule("DAY", f"the? day:(ord | num) (of | days of)? {_THIS} months", _of_a_month),
    Rule("DAY", f"{_THIS} months comma? on? the day:ord", _of_a_month),
    Rule("DAY", "day:(ord | num) months ahead:(coming | hence)", _of_a_month),
    Rule("DAY", "in count:(num | a) unit:(days | weeks) hence?", _days_hence),
    Rule("DAY", "count:(num | a) counter? unit:(days | weeks | daymark) (hence | coming)", _days_hence),
    Rule("DAY", "the? day:relative", lambda found: _day(found, days_ahead=found.day.value)),
    Rule("REPEAT", "every weeks of? on? (?= weekday) | every (?= weekday) | every weeks", lambda _: "WEEKLY"),
    Rule("REPEAT", "every (days | daymark)", lambda _: "DAILY"),
    Rule("DAY", "weeks (coming | hence)", lambda found: _day(found, weeks_ahead=1)),
    Rule("DAY", f"{_THIS} weeks", lambda found: _day(found, weeks_ahead=_ahead(found))),
    Rule(
        "DAY",
        "ahead:ahead day:weekday",
        lambda found: _day(found, weekday=found.day.value, weeks_ahead=_ahead(found)),
    ),
    Rule("DAY", "this? next day:weekday", lambda found: _day(found, weekday=found.day.value, loosely="next")),
    Rule(
        "DAY",
        "days? day:weekday (coming | hence)",
        lambda found: _day(found, weekday=found.day.value, loosely="next"),
    ),
    Rule(
        "DAY",
        "(days | this:this)? day:weekday",
        lambda found: _day(found, weekday=found.day.value, loosely=found.this and "this"),
    ),
    Rule("DAY", f"(the | days | (?<= on) | (?<= DAY)) day:ord {_ALONE}", _of_a_month),
    Rule(
        "DAY",
        "first:DAY (comma | of | on)? second:DAY",
        lambda found: joined(found.first.value, found.second.value, found.words),
    ),
    Rule(
        "SPAN",
        "for count:(num | a) unit:(days | weeks)",
        lambda found: (int(_count(found.count)), found.unit.kind),
    ),
    Rule("LAST", "(?<! DAY) until day:DAY", lambda found: found.day.value),
    # Bare numbers that their neighbours show to be clocks.
    Rule("HOUR", "period:period comma? (at | about){0,2} hour:HOUR", _clock),
    Rule("PEOPLE", "(?<= type) for count:num (?= (in the | at)? period)", lambda found: found.count.value),
    Rule(
        "EITHER", "for hour:num (in the | at)? period:period", lambda found: (found.hour.value, _clock(found))
    ),
    Rule("HOUR", f"hour:num {_PART} period:period", _clock),
    Rule("HOUR", "hour:(num | decimal | HOUR) (in the | at)? period:period", _clock),
    Rule("HOUR", f"period:period (at | about){{0,2}} hour:(num | decimal) {_ALONE}", _clock),
    Rule("HOUR", f"(?<= until) hour:num {_PART}", _clock),
    Rule("HOUR", f"at about? hour:(num | decimal) {_ALONE}", _clock),
    Rule("WINDOW", "between first:(num | HOUR) (and | until) last:(num | HOUR)", _range),
    Rule("RANGE", "opening:from? first:(num | decimal | HOUR) (to:to | until | dash) last:HOUR", _range),
    Rule("RANGE", f"opening:from? first:HOUR (to:to | until | dash) last:(num | decimal) {_ALONE}", _range),
    Rule(
        "RANGE",
        f"opening:from first:(num | decimal) (to | until | dash) last:(num | decimal) {_ALONE}",
        _range,
    ),
    Rule(
        "RANGE",
        "opening:from first:HOUR (to | until | dash) last:num (?= then:word)",
        lambda found: _range(found) if is_plain(found.then.text) else None,
    ),
    Rule("RANGE", f"(?<= DAY) first:num (until | dash) last:num {_ALONE}", _range),
    Rule("WINDOW", "range:RANGE of? between", lambda found: found.range.value),
    Rule(
        "PEOPLE",
        f"for about? count:num (?! dash | to num | until | hedge) {_UNIT}",
        lambda found: found.count.value if found.count.value < 1000 else None,  # Not "for 2027 planning".
    ),
    Rule("CROWD", "least:num joint:(dash | to | until | hedge)? most:PEOPLE", _crowd),
    Rule(
        "NAMED",
        "(?<= type) name:num | other:num daymark (?= type)",
        lambda found: (found.name or found.other).text,
    ),
)
