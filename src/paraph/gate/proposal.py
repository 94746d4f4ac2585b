"""A proposal on its way in: the limits on it, who sent it, and its contract."""

import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from paraph.domain.canonical import canonical, plain, sha256, too_large
from paraph.domain.errors import Invalid, Unavailable
from paraph.domain.people import Principal
from paraph.gate.action import Action
from paraph.gate.base import BaseGate, acted_for, authenticated
from paraph.gate.builtin import BuiltIn
from paraph.gate.guard import guarded
from paraph.gate.settings import Limits
from paraph.policy import screen
from paraph.store import log, runs
from paraph.store.record import Record
from paraph.store.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """What was sent. It has no authority."""

    action: str
    fields: Any
    proposer: str
    requester: str | None = None
    key: str | None = None
    raw_request: str | None = None
    reader: str | None = None
    supersedes: str | None = None


@dataclass(frozen=True, kw_only=True)
class Understood:
    """A proposal that passed its contract, from people whom the gate knows."""

    run: str
    action: Action[Any]
    intent: dict[str, Any]
    proposer: Principal
    requester: Principal
    fingerprint: str
    typed: bool
    flagged: bool
    raw_request: str | None
    reader: str | None
    keyed: bool
    same_key: Record | None


def within_limits(limits: Limits, proposal: Proposal, action: Action[Any]) -> dict[str, Any]:
    """The proposal's fields as plain JSON."""
    key, raw = proposal.key, proposal.raw_request
    if key is not None and not (0 < len(key) <= 255 and key.isprintable()):
        raise Invalid("invalid_key", "An idempotency key is 1 to 255 printable characters.", "Use a UUID.")
    if raw is not None and len(plain(raw).encode()) > limits.raw_request_bytes:
        raise too_large("The raw request", limits.raw_request_bytes, "raw_request_bytes")
    fields = plain(proposal.fields, limits.proposal_depth, limits.proposal_bytes)
    if not isinstance(fields, dict):
        raise Invalid("invalid_intent", "A proposal is a JSON object.", "Send its fields by name.")
    return without_name(fields, action)


def without_name(fields: dict[str, Any], action: Action[Any]) -> dict[str, Any]:
    """A proposal may name its own action, whether or not the contract has such a field."""
    named = fields.get("action") == action.name and "action" not in action.parser.schema.get("properties", {})
    return {name: value for name, value in fields.items() if name != "action"} if named else fields


def understand(
    gate: BaseGate,
    tx: Transaction,
    proposal: Proposal,
    action: Action[Any],
    fields: dict[str, Any],
    first: Understood | None = None,
) -> Understood:
    """`first` is how the same proposal was understood before this transaction. Its intent is kept."""
    proposer = authenticated(tx, proposal.proposer)
    same_key = runs.by_key(tx, proposer.id, proposal.key) if proposal.key else None
    with guarded(action, "contract"):
        # A retry is read as of its first try, or it would be refused once its start had passed.
        now = same_key.proposed_at if same_key else tx.now
        intent = first.intent if first else action.parser.parse(fields, now)
    requester = requester_for(
        tx, action, proposer, first.requester.id if first else proposal.requester, intent
    )
    raw = proposal.raw_request
    return Understood(
        run=first.run if first else f"run_{secrets.token_hex(8)}",
        action=action,
        intent=intent,
        proposer=proposer,
        requester=requester,
        fingerprint=first.fingerprint if first else fingerprint(proposer, requester, action.name, intent),
        typed=proposer.is_person and raw is None,
        flagged=bool(raw and gate.settings.screen and screen.flags(raw)),
        raw_request=raw,
        reader=proposal.reader,
        keyed=bool(proposal.key),
        same_key=same_key,
    )


def requester_for(
    tx: Transaction, action: Action[Any], proposer: Principal, named: str | None, intent: dict[str, Any]
) -> Principal:
    if isinstance(action, BuiltIn) and action.requester_of:
        return authenticated(tx, action.requester_of(tx, proposer, intent))
    return acted_for(tx, proposer, named)


def fingerprint(proposer: Principal, requester: Principal, action: str, intent: dict[str, Any]) -> str:
    return sha256(canonical([proposer.id, requester.id, action, intent]))


def check_rate(limits: Limits, tx: Transaction, proposer: str, more: int = 1) -> None:
    if (
        log.recent_proposals(tx.db, proposer, tx.now - timedelta(minutes=1)) + more
        > limits.proposals_per_minute
    ):
        raise Unavailable(
            "rate_limited",
            f"{proposer} has reached the limit of {limits.proposals_per_minute} proposals a minute.",
            "Wait a minute, or raise limits.proposals_per_minute.",
        )


def check_waiting(limits: Limits, tx: Transaction, proposer: str) -> None:
    if runs.count_open(tx, proposer) >= limits.waiting_runs:
        raise Unavailable(
            "too_many_waiting",
            f"{proposer} has reached the limit of {limits.waiting_runs} waiting runs.",
            "Have some decided or cancel them, or raise limits.waiting_runs.",
        )
