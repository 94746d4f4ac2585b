"""The five languages: their catalogues, and how each writes numbers and times."""

import io
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from gettext import GNUTranslations
from pathlib import Path
from zoneinfo import ZoneInfo

from babel import Locale, dates, lists, numbers, units
from babel.messages import Catalog, mofile, pofile

NAMES = {"en": "English", "zh-Hant": "繁體中文", "fa": "فارسی", "fr": "Français", "tr": "Türkçe"}


def N_(message: str) -> str:
    """Marks a message for the catalogues, to be translated when it is shown."""
    return message


@dataclass(frozen=True)
class Language:
    tag: str
    locale: Locale
    catalogue: GNUTranslations

    def number(self, value: float) -> str:
        return numbers.format_decimal(value, locale=self.locale)

    def size(self, count: int) -> str:
        if count < 1000:
            return f"{count} B"
        value, unit = (count / 1e6, "megabyte") if count >= 1e6 else (count / 1e3, "kilobyte")
        return units.format_unit(round(value, 1), f"digital-{unit}", "short", locale=self.locale)

    def moment(self, at: datetime, zone: str) -> str:
        """A Gregorian date and a 24-hour time, in `zone`."""
        local = at.astimezone(ZoneInfo(zone))
        pattern = str(dates.get_datetime_format("medium", self.locale)).replace("'", "")
        return pattern.format(f"{local:%H:%M}", dates.format_date(local.date(), "medium", self.locale))

    def span(self, length: timedelta) -> str:
        """A length of time in its two largest units, to the minute."""
        hours, minutes = divmod(max(1, round(length / timedelta(minutes=1))), 60)
        days, hours = divmod(hours, 24)
        parts = {"day": days, "hour": hours} if days else {"hour": hours, "minute": minutes}
        return " ".join(
            units.format_unit(count, f"duration-{unit}", "short", locale=self.locale)
            for unit, count in parts.items()
            if count
        )

    def either(self, names: list[str]) -> str:
        return lists.format_list(names, "or", self.locale)


@cache
def language(folders: tuple[Path, ...], tag: str) -> Language:
    """A language with the .po files of each folder's `locale/`. The first to translate a message decides."""
    locale = Locale.parse(tag, sep="-")
    merged = Catalog(locale)
    for folder in folders:
        for path in sorted(folder.glob(f"locale/**/{locale}.po"), key=lambda each: (len(each.parts), each)):
            with path.open("rb") as file:
                for message in pofile.read_po(file, locale):
                    if message.id and message.string and merged.get(message.id, message.context) is None:
                        merged[message.id] = message
    compiled = io.BytesIO()
    mofile.write_mo(compiled, merged)
    compiled.seek(0)
    return Language(tag, locale, GNUTranslations(compiled))


def negotiate(accept_language: str) -> str:
    """The first of a browser's languages that the pages speak. Browsers list them in order of preference."""
    for entry in accept_language.lower().split(",")[:20]:
        primary = entry.partition(";")[0].strip().partition("-")[0]
        for tag in NAMES:
            if tag.partition("-")[0] == primary:
                return tag
    return "en"
