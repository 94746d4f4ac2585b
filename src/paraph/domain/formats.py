"""How each language writes numbers, dates and lengths of time. English needs no locale data."""

import re
import unicodedata
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from paraph.domain import text

_PERSIAN_DIGITS = str.maketrans("0123456789,.", "۰۱۲۳۴۵۶۷۸۹٬٫")
_SOLAR_MONTHS = (
    *("فروردین", "اردیبهشت", "خرداد", "تیر", "مرداد", "شهریور"),
    *("مهر", "آبان", "آذر", "دی", "بهمن", "اسفند"),
)


def written(value: Any, language: str) -> str | None:
    """A number, a date, a time or a length of time in `language`. None for anything else."""
    match value:
        case bool():
            return None
        case int() | float() | Decimal():
            return number(value, language)
        case datetime():
            return f"{day(value.date(), language)} {clock(value.time(), language)}"
        case date():
            return day(value, language)
        case time():
            return clock(value, language)
        case timedelta():
            return span(value, language)
    return None


def number(value: float | Decimal, language: str) -> str:
    """With every digit that it has: an amount is never rounded."""
    english = f"{Decimal(str(value)):,f}"
    if language in ("en", "fa"):
        return digits(english, language)
    from babel import numbers

    locale = _locale(language)
    marks = {",": numbers.get_group_symbol(locale), ".": numbers.get_decimal_symbol(locale)}
    return english.translate(str.maketrans(marks))


def day(value: date, language: str, *, weekday: bool = True) -> str:
    if language == "en":
        return f"{value:%a} " * weekday + f"{value.day} {value:%b %Y}"
    from babel import dates

    gregorian = dates.format_skeleton("yMMMEd" if weekday else "yMMMd", value, locale=_locale(language))
    if language != "fa":
        return gregorian
    year, month, day_of_month = solar_date(value)
    return digits(f"{gregorian} ({day_of_month} {_SOLAR_MONTHS[month - 1]} {year})", language)


def clock(value: time, language: str) -> str:
    return digits(f"{value:%H:%M}", language)


def span(length: timedelta, language: str) -> str:
    """A length of time in its two largest units."""
    if language == "en":
        return text.span(length)
    from babel import units

    parts = (
        units.format_unit(count, f"duration-{unit}", "short", locale=_locale(language))
        for count, unit in text.largest_units(length)
    )
    return digits(" ".join(parts), language)


def digits(written: str, language: str) -> str:
    return written.translate(_PERSIAN_DIGITS) if language == "fa" else written


def punctuated(words: str, language: str) -> str:
    """With Chinese or Persian marks. Beside a Persian digit, a middle dot would pass for its zero."""
    if language == "zh-Hant":
        return re.sub(r"\.( |$)", "。", words).replace("; ", "；")
    if language != "fa":
        return words
    return words.replace(" · ", "؛ ").replace("; ", "؛ ").replace(", ", "، ")


def ascii_digits(typed: str) -> str:
    """`typed` with any script's digits, and the Arabic decimal mark, as ASCII."""
    return "".join(str(unicodedata.decimal(char, char)) for char in typed).replace("٫", ".")


def solar_new_year(year: int) -> date:
    """The first day of a Solar Hijri year, by the 33-year cycle, which matches Iran's calendar until 2123."""
    return date.fromordinal(226_895 + 365 * (year - 1) + (8 * year + 21) // 33)


def solar_date(value: date) -> tuple[int, int, int]:
    """The Solar Hijri year, month and day. The first six months have 31 days, and the rest 30."""
    year = value.year - 621 - (value < solar_new_year(value.year - 621))
    elapsed = (value - solar_new_year(year)).days
    month, day_of_month = divmod(elapsed, 31) if elapsed < 186 else divmod(elapsed - 6, 30)
    return year, month + 1, day_of_month + 1


def _locale(language: str) -> str:
    return language.replace("-", "_")
