"""Text that is English to a program, and can be read in each of the five languages."""

import io
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from gettext import GNUTranslations, NullTranslations
from pathlib import Path
from typing import Any, Self

from paraph.domain import formats
from paraph.domain.text import Translation, isolate

LANGUAGES = {"en": "English", "zh-Hant": "繁體中文", "fa": "فارسی", "fr": "Français", "tr": "Türkçe"}
RIGHT_TO_LEFT = ("fa",)


def language_of(code: str) -> str | None:
    """Which of the languages a code such as `fa-IR`, `zh_TW` or `FR` stands for."""
    primary = re.split("[-_]", code.strip().lower())[0]
    return next((tag for tag in LANGUAGES if tag.partition("-")[0] == primary), None)


class Message(str):
    """A string in English that knows its translations. Slicing or formatting it gives plain English."""

    _translate: Callable[[str], str | None]

    def __new__(cls, english: str, translate: Callable[[str], str | None]) -> Self:
        message = super().__new__(cls, english)
        message._translate = translate
        return message

    def __str__(self) -> str:
        return self  # So that `str(Failed(message))` keeps the translations.

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return stored, (str.__str__(self), {tag: translation(self, tag) for tag in LANGUAGES})


def stored(english: str, translations: Mapping[str, str | None]) -> Message:
    """A message whose translations are given, by language."""
    return Message(english, translations.get)


def translation(text: str, language: str) -> str | None:
    found = text._translate(language) if isinstance(text, Message) and language != "en" else None
    return Translation(found, language) if found else None


def say(text: str, language: str) -> str:
    """`text` in `language`, or as it is if it has no translation."""
    return translation(text, language) or text


def edited(text: str, edit: Callable[[str], str]) -> Message:
    """`text` with the same edit made in every language."""
    return Message(
        edit(str.__str__(text)), lambda language: (found := translation(text, language)) and edit(found)
    )


class Messages:
    """Makes messages from the .po files in the `locale` folder beside a module: `_ = Messages(__file__)`.

    A value is another message, a number, a date, a time, a length of time, or text that stays as written.
    """

    def __init__(self, module_file: str | Path) -> None:
        self._folders = (Path(module_file).parent,)

    def __call__(self, template: str, /, **values: Any) -> Message:
        return self._message(template, lambda catalogue: catalogue.gettext(template), values)

    def ngettext(self, one: str, many: str, num: int, /, **values: Any) -> Message:
        """A message about a count, which the templates call `%(num)s`."""
        english = one if num == 1 else many
        return self._message(english, lambda each: each.ngettext(one, many, num), values | {"num": num})

    @staticmethod
    def join(separator: str, parts: Iterable[Any]) -> Message:
        """Like `separator.join(parts)`, for values of any kind."""
        kept = list(parts)

        def translate(language: str) -> str | None:
            if all(_translated(part, language) is None for part in kept):
                return None
            return formats.punctuated(say(separator, language), language).join(
                _value(part, language) for part in kept
            )

        return Message(separator.join(_value(part, "en") for part in kept), translate)

    def _message(
        self, english: str, look_up: Callable[[GNUTranslations], str], values: Mapping[str, Any]
    ) -> Message:
        def fill(template: str, language: str) -> str:
            return formats.punctuated(template, language) % {
                name: _value(value, language) for name, value in values.items()
            }

        def translate(language: str) -> str | None:
            if not has_words(english):
                return fill(english, language)
            template = look_up(catalogue(self._folders, language))
            return fill(template, language) if template else None

        return Message(fill(english, "en"), translate)


def has_words(template: str) -> bool:
    """One that only arranges its values needs no translation."""
    return any(char.isalpha() for char in re.sub(r"%\(\w+\)s", "", template))


def _translated(value: Any, language: str) -> str | None:
    if isinstance(value, Translation):
        return value
    return translation(value, language) if isinstance(value, str) else formats.written(value, language)


def _value(value: Any, language: str) -> str:
    if (found := _translated(value, language)) is not None:
        return found
    return str(value) if language == "en" else isolate(str(value), language in RIGHT_TO_LEFT)


class _Untranslated(NullTranslations):
    """Answers with nothing, so that a missing translation differs from one that equals the English."""

    def gettext(self, message: str) -> str:
        return ""

    def ngettext(self, msgid1: str, msgid2: str, n: int) -> str:
        return ""


@cache
def catalogue(folders: tuple[Path, ...], language: str) -> GNUTranslations:
    found = read_catalogue(folders, language)
    found.add_fallback(_Untranslated())
    return found


def read_catalogue(folders: Iterable[Path], language: str) -> GNUTranslations:
    """The .po files under each folder's `locale/`. The first to translate a message decides."""
    from babel.messages import Catalog, mofile, pofile

    locale = language.replace("-", "_")
    merged = Catalog(locale)
    for folder in folders:
        for path in sorted(folder.glob(f"locale/**/{locale}.po"), key=lambda each: (len(each.parts), each)):
            with path.open("rb") as file:
                for message in pofile.read_po(file, locale):
                    forms = message.string
                    if isinstance(forms, tuple | list):
                        # The last form given stands for the rest: Babel counts three in French.
                        given = [form for form in forms if form]
                        message.string = tuple(form or given[-1] for form in forms) if given else ""
                    if message.id and message.string and merged.get(message.id, message.context) is None:
                        merged[message.id] = message
    compiled = io.BytesIO()
    mofile.write_mo(compiled, merged)
    compiled.seek(0)
    return GNUTranslations(compiled)


_ = Messages(__file__)
"""Makes the gate's own messages. A pack has its own."""
