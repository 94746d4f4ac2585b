"""Policy's answer, and whether given signatures meet it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from paraph.domain.people import Assurance
from paraph.domain.translated import Translated, Words
from paraph.domain.value import Value

REQUESTER = "requester"
"""Stands among a rule's approvers for the run's own requester. No role may have this name."""


@dataclass(frozen=True)
class Voice:
    """A person as a requirement sees them: their roles, and the assurance of the key in question."""

    person: str
    roles: tuple[str, ...]
    assurance: Assurance = "software"


class Requirement(Value):
    rule: str
    because: Words
    kind: Literal["confirm", "approve", "review"]
    """A review is a countersignature, given after the effect."""
    approvers: tuple[str, ...] = (REQUESTER,)
    quorum: int = 1
    including_requester: bool = False
    assurance: Assurance = "software"
    expires_seconds: int
    standing_seconds: int = 0
    """For how long a standing approval may meet it. 0 means that none can."""

    def asks(self, person: str, roles: Iterable[str], requester: str) -> bool:
        """Whether this person is among those asked, whatever keys they have."""
        if person == requester and REQUESTER in self.approvers:
            return True
        return (person != requester or self.including_requester) and any(
            role in self.approvers for role in roles
        )

    def admits(self, voice: Voice, requester: str) -> bool:
        return self.asks(voice.person, voice.roles, requester) and self.assurance in (
            "software",
            voice.assurance,
        )

    def count(self, voices: Iterable[Voice], requester: str) -> int:
        """A quorum counts people, not keys."""
        return len({voice.person for voice in voices if self.admits(voice, requester)})


class Reason(Translated):
    """Why a run ended as it did."""

    _shown = ("message",)

    code: str
    message: Words
    rules: tuple[str, ...] = ()


class Verdict(Value):
    denial: Reason | None = None
    requirements: tuple[Requirement, ...] = ()


def of_kind(requirements: Iterable[Requirement], kind: str) -> list[Requirement]:
    return [requirement for requirement in requirements if requirement.kind == kind]
