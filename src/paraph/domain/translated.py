"""Stored values whose texts keep their translations."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from paraph.domain.messages import Message, stored, translation
from paraph.domain.value import Value


def _keep_message(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    return value if isinstance(value, Message) else check(value)


Words = Annotated[str, WrapValidator(_keep_message)]
"""A string that may be a message. Pydantic would otherwise make plain English of it."""


class Translated(Value):
    """In its bytes each text is English, with the translations beside it. Once read, each is a message."""

    _shown: ClassVar[tuple[str, ...]]
    """The fields that hold text for people. Nothing that a tool or a rule reads is among them."""

    translations: dict[str, dict[str, str]] = Field(default={}, exclude_if=lambda found: not found)
    """By language, then by the text's place, such as `rows.what.text`."""

    def translated(self, languages: Iterable[str]) -> Self:
        """A copy whose bytes hold its messages in these languages."""
        wanted = sorted(set(languages) - {"en"})
        found: dict[str, dict[str, str]] = {}

        def collect(text: str, place: str) -> str:
            for language in wanted:
                if words := translation(text, language):
                    found.setdefault(language, {})[place] = words
            return text

        for name in self._shown if wanted else ():
            _each_text(getattr(self, name), name, collect)
        return self.model_copy(update={"translations": found})

    @model_validator(mode="after")
    def _restore_messages(self) -> Self:
        def restore(text: str, place: str) -> str:
            found = {tag: texts[place] for tag, texts in self.translations.items() if place in texts}
            return stored(text, found) if found else text

        for name in self._shown if self.translations else ():
            self.__dict__[name] = _each_text(getattr(self, name), name, restore)
        return self


def _each_text(value: Any, place: str, change: Callable[[str, str], str]) -> Any:
    """`value`, with `change(text, place)` in the place of each text in it."""
    match value:
        case str():
            return change(value, place)
        case tuple():
            return tuple(_each_text(each, f"{place}.{index}", change) for index, each in enumerate(value))
        case dict():
            return {name: _each_text(each, f"{place}.{name}", change) for name, each in value.items()}
        case BaseModel():
            given = {name: getattr(value, name) for name in value.model_fields_set}
            return value.model_copy(update=_each_text(given, place, change))
    return value
