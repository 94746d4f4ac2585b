"""Reading and writing runs, their idempotency keys and their decisions."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, bindparam, func, select

from paraph.domain.authority import PLAN
from paraph.domain.brief import Brief
from paraph.domain.errors import NotFound
from paraph.domain.people import Signature
from paraph.domain.run import Outcome
from paraph.domain.statement import Attention, Decision, Statement
from paraph.domain.states import State
from paraph.store.log import blob, intact
from paraph.store.prepared import Prepared
from paraph.store.record import Record
from paraph.store.tables import REMEMBERED, blobs, decisions, run_keys, runs
from paraph.store.transaction import Transaction

_CHANGING = (
    *("state", "updated_at", "due", "authority", "attempt", "claimed_at", "progress"),
    *("outcome_digest", "collected_at", "revisable_until"),
)
_COLUMNS = [column.name for column in runs.c if column.name != "seq"]
_WITH_BRIEF = select(runs, blobs.c.data).outerjoin(
    blobs, (blobs.c.run == runs.c.id) & (blobs.c.digest == runs.c.brief_digest)
)
_STATEMENTS = blobs.alias("statements")
# One row for each decision, so that a run is one round trip to the database.
_WHOLE = (
    _WITH_BRIEF.add_columns(decisions.c.statement, decisions.c.signature, _STATEMENTS.c.data.label("said"))
    .outerjoin(decisions, decisions.c.run == runs.c.id)
    .outerjoin(
        _STATEMENTS, (_STATEMENTS.c.run == runs.c.id) & (_STATEMENTS.c.digest == decisions.c.statement)
    )
    .order_by(runs.c.seq.desc(), decisions.c.position)
)
_ONE = Prepared(_WHOLE.where(runs.c.id == bindparam("id")))
_BY_KEY = Prepared(
    select(run_keys.c.run).where(
        run_keys.c.proposer == bindparam("proposer"), run_keys.c.key == bindparam("key")
    )
)
_ALIKE = Prepared(
    select(runs.c.id, runs.c.state, runs.c.keyed, runs.c.updated_at, runs.c.collected_at)
    .where(
        runs.c.fingerprint == bindparam("fingerprint"),
        REMEMBERED,
    )
    .order_by(runs.c.seq.desc())
)
_REVISABLE = Prepared(
    select(runs.c.id)
    .where(
        runs.c.proposer == bindparam("proposer"),
        runs.c.revisable_until > bindparam("now"),
        runs.c.requester == bindparam("requester"),
        runs.c.action == bindparam("action"),
        (runs.c.fingerprint == bindparam("fingerprint")) | (runs.c.target == bindparam("target")),
    )
    .order_by(runs.c.revisable_until.desc())
)
_CHILDREN = Prepared(
    select(runs.c.id, runs.c.state).where(runs.c.parent == bindparam("parent")).order_by(runs.c.seq)
)
_OPEN = Prepared(
    select(func.count().label("open")).where(
        runs.c.proposer == bindparam("proposer"), runs.c.due > bindparam("now")
    )
)
_OVERDUE = Prepared(select(runs.c.id).where(runs.c.due <= bindparam("now")))
_INSERT = Prepared(runs.insert().inline())
_INSERT_KEY = Prepared(run_keys.insert())
_INSERT_DECISION = Prepared(decisions.insert())
_UPDATE = Prepared(runs.update().where(runs.c.id == bindparam("run"), runs.c.state == bindparam("expected")))


def load(tx: Transaction, id: str) -> Record:
    tx.flush()
    rows = _ONE.rows(tx.db, id=id) if id.isprintable() else ()
    if not rows:
        raise NotFound("unknown_run", f"There is no run {id[:80]!r}.", "Check the id, and the workspace.")
    return _record(tx, rows)


def find(tx: Transaction, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Record]:
    """Runs that meet conditions on the `runs` table, newest first."""
    tx.flush()
    wanted = select(runs.c.seq).where(*conditions).order_by(runs.c.seq.desc()).limit(limit).correlate(None)
    rows = tx.db.execute(_WHOLE.where(runs.c.seq.in_(wanted))).all()
    return [_record(tx, list(group)) for _, group in groupby(rows, lambda row: row.seq)]


def _record(tx: Transaction, rows: Sequence[Row[Any]]) -> Record:
    row, stored = rows[0], [each for each in rows if each.statement is not None]
    fields = dict(zip(runs.c.keys(), row, strict=False))
    fields["state"] = State(row.state)
    brief = intact(row.brief_digest, b"", row.data)
    outcome = row.outcome_digest and blob(tx.db, row.id, row.outcome_digest)
    kept = tuple(
        Decision(
            digest=each.statement,
            statement=Statement.from_bytes(each.said),
            signature=each.signature and Signature.from_bytes(each.signature),
        )
        for each in stored
        if intact(each.statement, b"", each.said)
    )
    return Record(
        **fields,
        brief=Brief.from_bytes(brief) if brief else None,
        outcome=Outcome.from_bytes(outcome) if outcome else None,
        decisions=kept,
        lost_decisions=len(stored) - len(kept),
    )


def insert(tx: Transaction, run: Record) -> None:
    _INSERT.run(tx.db, {name: getattr(run, name) for name in _COLUMNS})


def update(tx: Transaction, run: Record, expected: State) -> bool:
    """Write `run` on the condition that its stored state is still `expected`."""
    values = {name: getattr(run, name) for name in _CHANGING}
    return _UPDATE.run(tx.db, values | {"run": run.id, "expected": expected}) == 1


def add_decision(tx: Transaction, run: Record, decision: Decision, attention: Attention | None) -> Record:
    row = {
        "run": run.id,
        "position": len(run.decisions) + run.lost_decisions,
        "person": decision.statement.signer,
        "choice": decision.statement.decision,
        "statement": decision.digest,
        "signature": decision.signature and decision.signature.to_bytes(),
        "at": tx.now,
        "seconds_open": attention and attention.seconds,
        "opened_details": attention and attention.opened_details,
    }
    _INSERT_DECISION.run(tx.db, row)
    return replace(run, decisions=(*run.decisions, decision))


def by_key(tx: Transaction, proposer: str, key: str) -> Record | None:
    row = _BY_KEY.first(tx.db, proposer=proposer, key=key)
    return load(tx, row.run) if row else None


def bind_key(tx: Transaction, proposer: str, key: str, run: str) -> None:
    _INSERT_KEY.run(tx.db, {"proposer": proposer, "key": key, "run": run})


def alike(tx: Transaction, fingerprint: str) -> list[Row[Any]]:
    """The runs with this fingerprint that asked a person or are UNKNOWN, newest first."""
    return list(_ALIKE.rows(tx.db, fingerprint=fingerprint))


def revisable(tx: Transaction, **like: str | None) -> Record | None:
    """The latest run of the same people and action that went stale or was sent back, and has no successor."""
    row = _REVISABLE.first(tx.db, now=tx.now, **like)
    return load(tx, row.id) if row else None


def children(tx: Transaction, parent: str, state: State | None = None) -> list[str]:
    """The ids of a plan's steps in order, or of a standing approval's uses."""
    return [row.id for row in _CHILDREN.rows(tx.db, parent=parent) if state in (None, row.state)]


def _rejected(proposer: str, action: str, since: datetime) -> Select[Any]:
    return select(runs.c.id).where(
        runs.c.state == State.REJECTED,
        runs.c.proposer == proposer,
        runs.c.action == action,
        runs.c.updated_at > since,
    )


def rejected(tx: Transaction, proposer: str, action: str, since: datetime) -> list[str]:
    return list(tx.db.scalars(_rejected(proposer, action, since)))


def has_step(tx: Transaction, fingerprint: str, proposer: str, since: datetime) -> bool:
    """Whether a plan that was rejected since then had a step with this fingerprint."""
    plans = _rejected(proposer, PLAN, since).correlate(None)
    return (
        tx.db.scalar(
            select(runs.c.id).where(runs.c.parent.in_(plans), runs.c.fingerprint == fingerprint).limit(1)
        )
        is not None
    )


def count_open(tx: Transaction, proposer: str) -> int:
    return int(_OPEN.first(tx.db, proposer=proposer, now=tx.now).open)


def overdue(tx: Transaction) -> list[str]:
    return [row.id for row in _OVERDUE.rows(tx.db, now=tx.now)]
