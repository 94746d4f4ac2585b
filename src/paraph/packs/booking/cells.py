"""Values as people type them into a form or a spreadsheet. Each function leaves other types alone."""

import re
import unicodedata
from datetime import date, datetime, time, timedelta
from typing import Any

from paraph.sdk.sheets import listed

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_YES_OR_NO = {"是": True, "否": False, "بله": True, "خیر": False}


def word(value: Any) -> Any:
    return unicodedata.normalize("NFKC", value).strip().casefold() if isinstance(value, str) else value


def yes_or_no(value: Any) -> Any:
    return _YES_OR_NO.get(value, value) if isinstance(value, str) else value


def whole_number(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"\d(\.\d+)?E\+0\d", value.strip()) and float(value).is_integer():
        return int(float(value))
    # 1.000 and 1,000 are one in some places and a thousand in others.
    if not (found := re.fullmatch(r"\+?(\d{1,9})([.,]00?)?", value.strip())):
        raise ValueError("must be a whole number without separators, such as 12")
    return int(found[1])


def clock(value: Any) -> str:
    text = unicodedata.normalize("NFKC", str(value)).strip().lower()
    found = re.fullmatch(r"(\d\d?)(?::(\d\d)(?::00)?)? ?(?:([ap])\.?m\.?)?", text)
    if found and (found[2] or found[3]) and not (found[3] and int(found[1]) > 12):
        hour = int(found[1]) % 12 + 12 * (found[3] == "p") if found[3] else int(found[1])
        minute = int(found[2] or 0)
        if minute < 60 and (hour, minute) <= (24, 0):
            return f"{hour:02}:{minute:02}"
    raise ValueError("must be a time of day, such as 07:30")


def weekdays(value: Any) -> tuple[str, ...]:
    chosen = set()
    for item in listed(value):
        for part in re.sub(r"\s*[-–]\s*", "-", item.lower()).split():
            first, _, last = part.partition("-")
            start, end = _weekday(first), _weekday(last or first)
            chosen |= {(start + step) % 7 for step in range((end - start) % 7 + 1)}
    return tuple(DAYS[index] for index in sorted(chosen))


def _weekday(text: str) -> int:
    for index, name in enumerate(_DAY_NAMES):
        if len(text) >= 2 and name.startswith(text):
            return index
    raise ValueError("must be days of the week, such as mon-fri or mon, wed")


def blackout(text: str) -> str:
    """A period in its one spelling. A spreadsheet saves a lone day in its own country's order."""
    if found := re.fullmatch(r"(\d{4})[/.](\d\d?)[/.](\d\d?)", text):
        text = date(*map(int, found.groups())).isoformat()
    elif found := re.fullmatch(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})", text):
        month, day, year = *sorted(map(int, found.groups()[:2])), int(found[3])
        if month != day <= 12:
            raise ValueError("may be day or month first: write the year first, such as 2027-02-06")
        text = date(year, month, day).isoformat()
    period(text)
    return text


def period(text: str) -> tuple[datetime, datetime]:
    """A day, or FIRST/LAST, on the wall clock. A day with no time is included whole."""
    moment = r"([2-8]\d{3}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::00)?)?"
    found = re.fullmatch(rf"{moment}(?: ?/ ?{moment})?", text, re.ASCII)
    if found is None or (found[2] and not found[3]):
        raise ValueError(
            "must be like 2027-02-06, 2027-02-06/2027-02-10 or 2027-02-06T09:00/2027-02-06T12:00"
        )
    start = datetime.combine(date.fromisoformat(found[1]), time.fromisoformat(found[2] or "00:00"))
    end = datetime.combine(date.fromisoformat(found[3] or found[1]), time.fromisoformat(found[4] or "00:00"))
    end += timedelta(days=not found[4])
    if end <= start:
        raise ValueError("ends before it starts")
    return start, end
