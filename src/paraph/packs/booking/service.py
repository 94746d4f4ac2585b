"""Booking, for a program that embeds the gate."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from paraph import Gate, Intent, Run
from paraph.sdk.actions import invalid_field, parse_intent, proposal_fields

if TYPE_CHECKING:
    from paraph.sdk.sentences import Question

Payload = Mapping[str, Any] | BaseModel
_ACTIONS = ("create_booking", "change_booking", "cancel_booking")


class Extracted(dict[str, Any]):
    """A proposal that was read from a sentence, with the question that it leaves open, if any."""

    def __init__(self, fields: Mapping[str, Any], question: "Question | None", reader: str) -> None:
        super().__init__(fields)
        self.question = question
        self.reader = reader
        self._as_read = dict(fields)


class BookingService:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    def validate_typed_intent(self, proposal: Payload) -> Intent:
        """The proposal as an intent. Raises `Invalid` with every problem, and any question for the user."""
        intent: Intent = parse_intent(self._gate, *self._read(proposal))
        return intent

    def start_booking_workflow(
        self, *, actor_id: str, intent_payload: Payload, idempotency_key: str, raw_request: str | None
    ) -> Run:
        """Propose it. A `raw_request` of None asserts that a person typed the fields."""
        name, fields = self._read(intent_payload)
        reader = intent_payload.reader if isinstance(intent_payload, Extracted) and raw_request else None
        return self._gate.propose(
            name, fields, proposer=actor_id, key=idempotency_key, raw_request=raw_request, reader=reader
        )

    def _read(self, proposal: Payload) -> tuple[str, dict[str, Any]]:
        if isinstance(proposal, Extracted) and (asked := proposal.question) and proposal == proposal._as_read:
            raise invalid_field(asked.about, "is not settled", asked.text)
        fields = proposal_fields(self._gate, proposal)
        # Under any other name, the first contract reports the action with the rest of the problems.
        return fields["action"] if fields.get("action") in _ACTIONS else _ACTIONS[0], fields
