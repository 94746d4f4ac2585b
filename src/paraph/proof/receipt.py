"""A receipt's payload: an in-toto Statement. Whatever has a digest is carried as its exact text."""

import re
from typing import Literal, get_args

from pydantic import ConfigDict, Field, NonNegativeInt

from paraph.domain.brief import Brief
from paraph.domain.definition import ToolKind
from paraph.domain.people import PublicKey
from paraph.domain.states import State
from paraph.domain.value import Value
from paraph.domain.verdict import Requirement

LARGEST_RECEIPT = 128 * 1024 * 1024
_DIGEST = re.compile(r"(sha256|sha384|sha512):([0-9a-f]{64,128})")


class Entry(Value):
    """An event, with the proof that it is in the log under the checkpoint."""

    index: NonNegativeInt
    event: str
    proof: tuple[str, ...]


class Said(Value):
    """A person's statement. The other fields are all null where it is unsigned."""

    statement: str
    signature: str | None
    key: PublicKey | None
    enrolment: Entry | None


class Salted(Value):
    salt: str = Field(pattern="^[0-9a-f]{32}$")
    text: str


class Evidence(Value):
    id: str
    state: State
    policy: str
    brief: str | None
    """Null for a denied run, as are `kind` and `requirements`: a denied proposer gets no facts."""
    kind: ToolKind | None
    requirements: tuple[Requirement, ...] | None
    statements: tuple[Said, ...]
    outcome: Salted | None
    events: tuple[Entry, ...] = Field(min_length=1)
    parent: "Evidence | None"


class Predicate(Value):
    gate: str
    checkpoint: str
    run: Evidence


class Subject(Value):
    name: str
    digest: dict[str, str]


class InToto(Value):
    model_config = ConfigDict(serialize_by_alias=True)

    type: Literal["https://in-toto.io/Statement/v1"] = Field(alias="_type")
    subject: tuple[Subject]

    @classmethod
    def about(cls, subject: Subject, predicate: Value) -> bytes:
        """The payload of a statement of this class's own predicate type."""
        [predicate_type] = get_args(cls.model_fields["predicateType"].annotation)
        head = {"_type": "https://in-toto.io/Statement/v1", "predicateType": predicate_type}
        return (
            cls.model_validate(head | {"subject": [subject], "predicate": predicate})
            .model_dump_json()
            .encode()
        )


class Receipt(InToto):
    predicateType: Literal["urn:paraph:receipt:v1"]
    predicate: Predicate


def subject_of(run: str, brief: Brief | None, brief_digest: str) -> Subject:
    """The artifact where the run has one, and otherwise its brief."""
    if brief and (found := _DIGEST.fullmatch(brief.artifact or "")):
        return Subject(name=brief.target or run, digest={found[1]: found[2]})
    return Subject(name=run, digest={"sha256": brief_digest})
