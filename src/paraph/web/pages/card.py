"""A run's page: its card, where it stands, and what the viewer may decide."""

from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Response
from sqlalchemy import select

from paraph.domain import card, wording
from paraph.domain.statement import MEANINGS, Choice
from paraph.domain.states import WAITING, State
from paraph.domain.verdict import REQUESTER, Requirement
from paraph.gate import decide, moves, quorum
from paraph.identity.visibility import visible_run
from paraph.store import tables
from paraph.store.record import Record
from paraph.store.transaction import Transaction
from paraph.web.pages.login import passkeys
from paraph.web.pages.visit import Member, Visit

router = APIRouter()
_AGREEING = ("confirm", "approve", "countersign")
_DENIED_FIELDS = 12


@dataclass(frozen=True)
class Ask:
    """A requirement, and how far it is met."""

    requirement: Requirement
    approvers: list[str]
    count: int
    open: bool
    """The run waits for it now."""
    yours: bool
    able: list[str]
    """Who else could sign for it."""


def _asks(tx: Transaction, run: Record, visit: Member) -> dict[str, list[Ask]]:
    """The brief's requirements, under their reasons."""
    awaited, person = moves.awaited(tx, run), visit.person
    grouped: dict[str, list[Ask]] = {}
    for each in run.brief.requirements if run.brief and run.state is not State.DENIED else ():
        choice: Choice = "countersign" if each.kind == "review" else "approve"
        signed = {made.statement.signer for made in run.decisions if made.statement.decision == choice}
        is_open = each in awaited and run.state is not State.UNKNOWN
        able: set[str] = set()
        if each.kind == "confirm":
            count = int(not quorum.unmet(tx, run, [each], "confirm"))
        elif is_open:
            count = quorum.counted(tx, run, each, quorum.valid_voices(tx, run, choice))
            able = quorum.able(tx, each, run.requester, run.proposed_at) - signed
        else:
            count = _signed_for(tx, run, each, choice)
        yours = is_open and person.id not in signed and each.asks(person.id, person.roles, run.requester)
        names = [visit.name(run.requester) if name == REQUESTER else name for name in each.approvers]
        ask = Ask(each, names, min(count, each.quorum), is_open, yours, sorted(map(visit.name, able)))
        grouped.setdefault(card.without_full_stop(each.because), []).append(ask)
    return grouped


def _signed_for(tx: Transaction, run: Record, requirement: Requirement, choice: Choice) -> int:
    # Once a run has started its quorum is history, whoever has since lost a role or a key.
    if run.authority == "statements" and choice == "approve":
        return requirement.quorum
    return requirement.count((voice for voice, _ in quorum.valid_voices(tx, run, choice)), run.requester)


def successor(tx: Transaction, run: Record) -> str | None:
    """The later run that replaced this one."""
    if not run.state.finished or run.state is State.SUCCEEDED:
        return None
    column = tables.runs.c
    later = column.requester == run.requester, column.seq > run.seq, column.supersedes == run.id
    found: str | None = tx.db.scalar(select(column.id).where(*later).order_by(column.seq).limit(1))
    return found


def denied_intent(run: Record) -> dict[str, Any] | None:
    """What was asked for. It is the proposer's own, so a denial may show it, unlike the facts."""
    return run.brief.intent if run.brief and run.state is State.DENIED else None


@router.get("/runs/{id}")
def run_page(visit: Visit, id: str, decision: str = "") -> Response:
    """`decision` opens that choice's form, as a script would."""
    record = visible_run(visit.gate, id, visit.person)
    run, person, zone = record.view(), visit.person, ZoneInfo(visit.zone)
    with visit.gate.database.read() as tx:
        choices, asks = decide.choices(tx, record, person), _asks(tx, record, visit)
        replaced_by = successor(tx, record)
    if person.id == run.proposer:  # They withdraw it instead.
        choices = [each for each in choices if each not in ("reject", "request_changes")]
    agreeing = next((each for each in choices if each in _AGREEING), None)
    keys = passkeys(visit, person.id) if choices else []
    return visit.render(
        "run.html",
        run=run,
        asks=asks,
        choices=choices,
        agreeing=agreeing,
        shown=decision if decision in choices and decision != agreeing else "main",
        meanings=MEANINGS[visit.language.tag],
        cancellable=run.state in WAITING and person.id == run.requester and not agreeing,
        has_key=bool(keys),
        key_in_time=any(key.valid_from <= run.proposed_at for key in keys),
        replaced_by=replaced_by,
        result=wording.plain_fields(run.result, zone),
        denied=wording.plain_fields(denied_intent(record), zone, _DENIED_FIELDS),
        has_intent=record.brief is not None,
        links=visit.links(
            link for part in visit.site.parts if part.run_links for link in part.run_links(visit, run)
        ),
        now=tx.now,
    )
