"""A run as its events tell it. The offline verifier and `audit verify` read them the same way."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json

from paraph.domain.brief import Brief
from paraph.domain.definition import ToolKind
from paraph.domain.errors import Refused
from paraph.domain.run import Authority, Event
from paraph.domain.statement import Choice
from paraph.domain.states import ASKING, OUTCOMES, State, allowed
from paraph.domain.value import describe
from paraph.domain.verdict import Requirement

ERASED = "run.erased"
REVOKED = "standing.revoked"
UNDECIDED = ASKING | {State.NEW}


def need(condition: object, code: str, why: str) -> None:
    if not condition:
        raise refused(code, why)


def refused(code: str, why: str) -> Refused:
    return Refused(code, why, "Do not rely on it.")


class Logged(BaseModel):
    """An event's time, its actor and the part of its data that matters here. Events may gain fields."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    index: int
    at: AwareDatetime
    actor: str | None


class Proposed(Logged):
    action: str
    requester: str
    brief: str
    policy: str
    target: str | None = None
    artifact: str | None = None
    supersedes: str | None = None
    parent: str | None = None


class Decided(Logged):
    decision: Choice
    brief: str
    statement: str
    key: str | None
    signature: str | None
    roles: tuple[str, ...]
    state: State


class Ready(Logged):
    signers: dict[str, tuple[str, ...]] = {}
    """The roles that the signers held by then."""


class Claimed(Logged):
    authority: Authority
    kind: ToolKind
    policy: str
    requirements: tuple[Requirement, ...] | None = None
    """Set where policy asked for something else than it had when the brief was drawn."""
    roles: dict[str, tuple[str, ...]] = {}
    parent: str | None = None
    parent_brief: str | None = None

    def in_force(self, brief: Brief) -> tuple[Requirement, ...]:
        return brief.requirements if self.requirements is None else self.requirements


class _Moved(Logged):
    state: State
    outcome: str | None = None


class _Late(Logged):
    reported: State


L = TypeVar("L", bound=Logged)


def read(model: type[L], event: Event) -> L:
    try:
        return model.model_validate(event.data | {"index": event.id, "at": event.at, "actor": event.actor})
    except ValidationError as error:
        raise refused("bad_history", f"Its {event.type} event cannot be read: {describe(error)}.") from None


def parse_event(index: int, body: bytes | str) -> Event:
    """Raises ValueError unless `body` is an event."""
    fields: Any = from_json(body)
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    return Event.model_validate(fields | {"id": index})


@dataclass
class History:
    proposed: Proposed
    updated_at: AwareDatetime
    state: State = State.NEW
    outcome: str | None = None
    decisions: list[Decided] = field(default_factory=list)
    ready: Ready | None = None
    claimed: Claimed | None = None
    late_reports: list[State] = field(default_factory=list)

    @classmethod
    def of(cls, events: Sequence[Event]) -> Self:
        """Replay one run's events, refusing any move that the state machine does not have."""
        need(events and events[0].type == "run.proposed", "bad_history", "Its proposal is not in the log.")
        history = cls(read(Proposed, events[0]), events[0].at)
        # A plan's step stays NEW until its turn comes.
        for event in events[1:] if events[0].data.get("state") == State.NEW else events:
            if event.type == "run.late_report":
                history.late_reports.append(read(_Late, event).reported)
            elif event.type.startswith("run.") and "state" in event.data:
                history._move(event)
        return history

    def _move(self, event: Event) -> None:
        move, decided = read(_Moved, event), "statement" in event.data
        need(
            (allowed(self.state, move.state) or (decided and move.state is self.state))
            and (event.type != "run.proposed" or move.index == self.proposed.index),
            "bad_history",
            f"Its {event.type} event cannot take it from {self.state} to {move.state}.",
        )
        if decided:
            self.decisions.append(decision := read(Decided, event))
            before, after = _DECISIONS[decision.decision]
            need(
                self.state in before and move.state in after,
                "bad_history",
                f"A decision to {decision.decision} cannot take it from {self.state} to {move.state}.",
            )
        need(decided or move.state is not State.REJECTED, "bad_history", "Nobody is logged as rejecting it.")
        if move.state is State.READY:
            self.ready = read(Ready, event)
        if move.state is State.EXECUTING:
            self.claimed = read(Claimed, event)
        self.state, self.updated_at, self.outcome = move.state, move.at, move.outcome or self.outcome


_ONWARDS = {State.AWAIT_APPROVAL, State.READY}
_DECISIONS: dict[Choice, tuple[Set[State], Set[State]]] = {
    "confirm": ({State.AWAIT_CONFIRMATION}, _ONWARDS),
    "approve": ({State.AWAIT_APPROVAL}, _ONWARDS),
    "reject": (ASKING, {State.REJECTED}),
    "request_changes": (ASKING, {State.CANCELLED}),
    "countersign": (OUTCOMES, OUTCOMES),
    "settle_succeeded": ({State.UNKNOWN}, {State.SUCCEEDED}),
    "settle_failed": ({State.UNKNOWN}, {State.FAILED}),
}
