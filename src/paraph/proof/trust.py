"""The file that a verifier pins: the only source of keys that it believes."""

import json
from functools import cached_property
from typing import Literal, Self

from pydantic import AwareDatetime, Field, ValidationError

from paraph.domain.canonical import parse_json
from paraph.domain.errors import Invalid
from paraph.domain.people import PublicKey
from paraph.domain.value import Value, describe
from paraph.proof.keys import GateKey


class Pin(Value):
    person: str
    key: PublicKey
    revoked_at: AwareDatetime | None


class Trust(Value):
    format: Literal[1] = 1
    gate: str
    gate_keys: tuple[str, ...] = Field(min_length=1)
    """Oldest first."""
    people: tuple[Pin, ...] | None
    """None takes people's keys on the gate's word, from their enrolments in its log."""

    @classmethod
    def parse(cls, data: bytes | str) -> Self:
        try:
            trust = cls.model_validate(parse_json(data))
            if any(key.gate != trust.gate for key in trust.keys):
                cause = "it holds a key of another gate"
            elif len(trust.pins) < len(trust.people or ()):
                cause = "it lists a person's key twice"
            else:
                return trust
        except ValidationError as error:
            cause = describe(error)
        except Invalid as error:
            cause = error.message.rstrip(".")
        raise Invalid(
            "malformed_trust", f"This is not a trust file: {cause}.", "Make one with `paraph trust export`."
        )

    @cached_property
    def keys(self) -> list[GateKey]:
        return [GateKey.parse(each) for each in self.gate_keys]

    @cached_property
    def pins(self) -> dict[str, Pin]:
        return {pin.key.id: pin for pin in self.people or ()}

    def to_file(self) -> bytes:
        """Indented, so that a change to a pinned copy can be reviewed."""
        return json.dumps(self.model_dump(mode="json"), indent=2).encode()
