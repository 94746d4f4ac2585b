"""The base of every stored or transmitted value."""

from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from paraph.domain.canonical import canonical
from paraph.domain.errors import Invalid


class Value(BaseModel):
    # Building validators on first use keeps commands that need few of them quick to start.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def to_bytes(self) -> bytes:
        return canonical(self.model_dump(mode="json"))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            return cls.model_validate_json(data)
        except ValidationError as error:
            name = cls.__name__.lower()
            raise Invalid(
                f"malformed_{name}",
                f"This is not a {name} that this version can read: {describe(error)}.",
                "Check that it is whole, and not from a newer Paraph.",
            ) from None


def describe(error: ValidationError) -> str:
    """The first few of pydantic's findings on one line, without the input's values."""
    return "; ".join(
        f"{'.'.join(map(str, found['loc']))[:80]}: {found['msg'].removeprefix('Value error, ')}".removeprefix(
            ": "
        )
        for found in error.errors()[:10]
    )
