"""Gathering facts, and freezing them with the intent and the verdict into a brief."""

import json
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import select

from paraph.domain.authority import STANDING
from paraph.domain.brief import ROWS, Brief, Cited, Decisive, Previous, Row, RowName
from paraph.domain.canonical import canonical, plain, too_large
from paraph.domain.contract import dump
from paraph.domain.definition import Risk
from paraph.domain.facts import Attachment, Facts
from paraph.domain.states import State
from paraph.domain.text import visible
from paraph.domain.verdict import Requirement, of_kind
from paraph.gate.action import Context, resolve
from paraph.gate.base import BaseGate
from paraph.gate.guard import guarded
from paraph.gate.proposal import Understood
from paraph.store.record import Record
from paraph.store.tables import principals
from paraph.store.transaction import Transaction

_UNASKED_START_WITHIN = timedelta(minutes=15)


@dataclass(frozen=True)
class Gathered:
    facts: Facts
    values: dict[str, Any]
    precondition: dict[str, Any] | None

    @property
    def target(self) -> str | None:
        return self.facts.target_id and visible(self.facts.target_id)

    def same_as(self, brief: Brief) -> bool:
        # A standing approval with another end is still the same request.
        ignored = {"until": None} if brief.action == STANDING else {}
        return (brief.facts | ignored, brief.precondition) == (self.values | ignored, self.precondition)


NOTHING = Gathered(Facts(), {}, None)


def context(tx: Transaction, asked: Understood) -> Context:
    return Context(asked.run, tx.now, asked.proposer, asked.requester, tx.db, asked.raw_request)


def gather(gate: BaseGate, tx: Transaction, asked: Understood) -> Gathered:
    action = asked.action
    intent = action.parser.restore(asked.intent)
    if action.gather is None:
        return NOTHING
    with guarded(action, "gatherer"):
        facts = resolve(action.gather(intent, context(tx, asked)))
        if not isinstance(facts.values, action.facts or type(None)):
            raise TypeError("Facts.values must be an instance of the action's `facts` model")
        values = dump(facts.values) if facts.values else {}
    limit = gate.settings.limits.attachment_bytes
    for attachment in facts.attachments:
        if len(attachment.data) > limit:
            raise too_large(f"The attachment {attachment.name}", limit, "attachment_bytes")
    return Gathered(facts, values, None if facts.precondition is None else plain(dict(facts.precondition)))


def draft(
    gate: BaseGate,
    tx: Transaction,
    asked: Understood,
    gathered: Gathered,
    requirements: tuple[Requirement, ...],
    previous: Record | None,
    until: datetime | None = None,
    risk: Risk | None = None,
) -> Brief:
    """A plan gives its steps its own deadline as `until`, and takes its `risk` from them."""
    action, facts = asked.action, gathered.facts
    rows = _rows(asked, facts)
    until = until or deadline(tx.now, requirements)
    return Brief(
        salt=secrets.token_hex(16),
        gate=gate.id,
        run=asked.run,
        action=action.name,
        definition=action.definition.digest,
        kind=action.kind,
        risk=risk or action.risk,
        proposer=asked.proposer.id,
        requester=asked.requester.id,
        typed=asked.typed,
        flagged=asked.flagged,
        intent=asked.intent,
        facts=gathered.values,
        rows=rows,
        exhibits=tuple(facts.exhibits),
        attachments=cite(tx, asked.run, facts.attachments),
        decisive=_decisive(asked, gathered),
        target=gathered.target,
        artifact=facts.artifact_digest,
        precondition=gathered.precondition,
        requirements=requirements,
        supersedes=_changes(previous, rows, asked.intent) if previous else None,
        proposed_at=tx.now,
        deadline=min(until, facts.deadline or until).astimezone(UTC),
    ).translated(tx.db.scalars(select(principals.c.language).distinct()))


def deadline(now: datetime, requirements: tuple[Requirement, ...]) -> datetime:
    waits = of_kind(requirements, "approve") or of_kind(requirements, "confirm")
    return now + min(
        (timedelta(seconds=each.expires_seconds) for each in waits), default=_UNASKED_START_WITHIN
    )


def cite(tx: Transaction, run: str, attachments: Iterable[Attachment]) -> tuple[Cited, ...]:
    return tuple(
        Cited(
            name=each.name,
            media_type=each.media_type,
            size=len(each.data),
            digest=tx.put(run, "attachment", each.data),
        )
        for each in attachments
    )


def _rows(asked: Understood, facts: Facts) -> dict[RowName, Row]:
    fallbacks: dict[RowName, Row] = {}
    if facts.what is None:
        fields = " ".join(
            f"{name}={_json(value)}" for name, value in asked.intent.items() if value is not None
        )
        fallbacks["what"] = Row.claimed(f"{asked.action.name} {fields}".strip())
    if asked.raw_request:
        fallbacks["why"] = Row.claimed(asked.raw_request, label="Request")
    if asked.action.risk.needs_recovery:
        fallbacks["rollback"] = Row(text="none", warning=True)
    rows = {}
    for name in ROWS:
        given = getattr(facts, name)
        if row := Row(text=given) if isinstance(given, str) else given or fallbacks.get(name):
            text = row.text if row.text and not row.text.isspace() else None
            rows[name] = row.model_copy(update={"label": row.label or name.title(), "text": text})
    if asked.reader and "why" in rows:
        rows["why"] = rows["why"].model_copy(update={"source": f"read by {asked.reader}"})
    return rows


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _decisive(asked: Understood, gathered: Gathered) -> Decisive | None:
    field = asked.action.decisive
    value = (gathered.values | asked.intent).get(field) if field and asked.action.risk.hard_to_undo else None
    if field is None or value is None:
        return None
    text = value if isinstance(value, str) else canonical(value).decode()
    return Decisive(label=field.replace("_", " "), value=text, number=type(value) in (int, float))


def _changes(previous: Record, rows: dict[RowName, Row], intent: dict[str, Any]) -> Previous:
    reason = previous.outcome and previous.outcome.reason
    # A denied run's facts were never shown, and must not come out this way.
    old = None if previous.state is State.DENIED else previous.brief
    before = {name: row.text for name, row in (old.rows if old else rows).items()}
    after = {name: row.text for name, row in rows.items()}
    fields = old.intent if old else intent
    return Previous(
        run=previous.id,
        reason=reason.message if reason else previous.state.value,
        rows={name: before.get(name) for name in ROWS if before.get(name) != after.get(name)},
        fields=tuple(sorted(name for name in fields | intent if fields.get(name) != intent.get(name))),
    )
