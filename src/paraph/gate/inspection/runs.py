"""Runs, their decisions and their blobs, against their events."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Connection, Row, Select, case, exists, func, select

from paraph.domain.canonical import sha256
from paraph.domain.errors import Refused
from paraph.gate.inspection.findings import Finding, as_stored, differences
from paraph.proof.history import ERASED, History, parse_event
from paraph.store import log
from paraph.store.tables import blobs, decisions, events, runs

_PAGE = 200
_SMALL = 32 * 1024
_EVENTS = select(events.c.run, events.c.id, events.c.body).where(events.c.type.startswith("run."))
# A large blob is read by itself, so that a page of them is never held at once.
_SIZE = func.length(blobs.c.data)
_BLOBS = select(
    blobs.c.run,
    blobs.c.digest,
    blobs.c.salt,
    _SIZE.label("size"),
    case((_SIZE <= _SMALL, blobs.c.data)).label("data"),
)
_WITHOUT_ROW = select(events.c.run).where(
    events.c.type.startswith("run."), events.c.run.is_not(None), ~exists().where(runs.c.id == events.c.run)
)


def check_runs(db: Connection, advance: Callable[[int], None]) -> Iterator[Finding]:
    for id in db.scalars(_WITHOUT_ROW.distinct().limit(_PAGE)).all():
        yield _finding(id, "the log gives it, and its row is gone")
    query = as_stored(runs).order_by(runs.c.seq).limit(_PAGE)
    page = db.execute(query).all()
    while page:
        ids = [run.id for run in page]
        logged = _by_run(db, _EVENTS.order_by(events.c.run, events.c.id), ids)
        decided = _by_run(db, as_stored(decisions).order_by(decisions.c.run, decisions.c.position), ids)
        kept = _by_run(db, _BLOBS, ids)
        for run in page:
            if wrong := "; ".join(_disagreements(db, run, logged[run.id], decided[run.id], kept[run.id])):
                yield _finding(run.id, wrong)
        advance(len(page))
        page = db.execute(query.where(runs.c.seq > page[-1].seq)).all()


def _finding(run: str, wrong: str) -> Finding:
    return Finding(code="run_disagrees", message=f"Run {run} disagrees with the log: {wrong}.", subject=run)


def _by_run(db: Connection, query: Select[Any], ids: list[str]) -> dict[str, list[Row[Any]]]:
    grouped = defaultdict(list)
    for row in db.execute(query.where(query.selected_columns.run.in_(ids))):
        grouped[row.run].append(row)
    return grouped


def _disagreements(
    db: Connection,
    run: Row[Any],
    logged: Sequence[Row[Any]],
    decided: Sequence[Row[Any]],
    kept: Sequence[Row[Any]],
) -> Iterator[str]:
    told = [parse_event(row.id, row.body) for row in logged]
    try:
        history = History.of(told)
    except Refused as refusal:
        yield refusal.message[0].lower() + refusal.message[1:-1]
        return
    yield from differences(run._mapping, _row_of(history))
    rows = [(row.person, row.choice, row.statement, _digest(row.signature), row.at) for row in decided]
    if rows != [(one.actor, one.decision, one.statement, one.signature, one.at) for one in history.decisions]:
        yield "its decisions are not those that were logged"

    erased = any(event.type == ERASED for event in told)
    cited = {event.data.get(name) for event in told for name in ("brief", "request", "statement", "outcome")}
    for row in kept:
        if erased and row.size is None:
            continue
        large = (row.size or 0) > _SMALL
        data = log.blob(db, run.id, row.digest) if large else log.intact(row.digest, row.salt, row.data)
        if data is None:
            yield f"the blob {row.digest} was altered, or erased without an event"
        elif row.digest in (history.proposed.brief, history.outcome):
            cited |= {each["digest"] for each in from_json(data)["attachments"]}
    for digest in sorted(map(str, cited - {None, *(row.digest for row in kept)})):
        yield f"the blob {digest} is missing"


def _digest(signature: object) -> object:
    return sha256(signature) if isinstance(signature, bytes) else signature


def _row_of(history: History) -> dict[str, Any]:
    proposed, claimed = history.proposed, history.claimed
    return {
        "state": history.state,
        "action": proposed.action,
        "proposer": proposed.actor,
        "requester": proposed.requester,
        "proposed_at": proposed.at,
        "brief_digest": proposed.brief,
        "policy": proposed.policy,
        "target": proposed.target,
        "artifact": proposed.artifact,
        "supersedes": proposed.supersedes,
        "outcome_digest": history.outcome,
        "claimed_at": claimed and claimed.at,
    } | ({"authority": claimed.authority, "parent": claimed.parent} if claimed else {})
