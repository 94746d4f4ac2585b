"""Reading and writing runs, their idempotency keys and their decisions."""

from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Row, bindparam, func, select

from paraph.domain.brief import Brief
from paraph.domain.errors import NotFound
from paraph.domain.people import Signature
from paraph.domain.run import Outcome
from paraph.domain.statement import Attention, Decision, Statement
from paraph.domain.states import State
from paraph.store.log import blob, intact
from paraph.store.record import Record
from paraph.store.tables import blobs, decisions, run_keys, runs
from paraph.store.transaction import Transaction

_CHANGING = (
    *("state", "updated_at", "due", "authority", "attempt", "claimed_at", "progress"),
    *("outcome_digest", "collected_at", "revisable_until"),
)
_COLUMNS = [column.name for column in runs.c if column.name != "seq"]
_WITH_BRIEF = select(runs, blobs.c.data).outerjoin(
    blobs, (blobs.c.run == runs.c.id) & (blobs.c.digest == runs.c.brief_digest)
)
_ONE = _WITH_BRIEF.where(runs.c.id == bindparam("id"))
_BY_KEY = select(run_keys.c.run).where(
    run_keys.c.proposer == bindparam("proposer"), run_keys.c.key == bindparam("key")
)
_ALIKE = (
    select(runs.c.id, runs.c.state, runs.c.keyed, runs.c.updated_at, runs.c.collected_at)
    .where(
        runs.c.fingerprint == bindparam("fingerprint"),
        runs.c.asked | (runs.c.state == State.UNKNOWN.value),
    )
    .order_by(runs.c.seq.desc())
)
_REVISABLE = (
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
_CHILDREN = select(runs.c.id, runs.c.state).where(runs.c.parent == bindparam("parent")).order_by(runs.c.seq)
_OPEN = select(func.count()).where(runs.c.proposer == bindparam("proposer"), runs.c.due > bindparam("now"))
_OVERDUE = select(runs.c.id).where(runs.c.due <= bindparam("now"))
_DECISIONS = (
    select(decisions.c.statement, decisions.c.signature, blobs.c.data)
    .outerjoin(blobs, (blobs.c.run == decisions.c.run) & (blobs.c.digest == decisions.c.statement))
    .where(decisions.c.run == bindparam("run"))
    .order_by(decisions.c.position)
)
_INSERT = runs.insert().inline()
_INSERT_KEY = run_keys.insert()
_INSERT_DECISION = decisions.insert()
_UPDATE = runs.update().where(runs.c.id == bindparam("run"), runs.c.state == bindparam("expected"))


def load(tx: Transaction, id: str) -> Record:
    tx.flush()
    row = tx.db.execute(_ONE, {"id": id}).first() if id.isprintable() else None
    if row is None:
        raise NotFound("unknown_run", f"There is no run {id[:80]!r}.", "Check the id, and the workspace.")
    return _record(tx, row)


def find(tx: Transaction, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Record]:
    """Runs that meet conditions on the `runs` table, newest first."""
    tx.flush()
    query = _WITH_BRIEF.where(*conditions).order_by(runs.c.seq.desc()).limit(limit)
    return [_record(tx, row) for row in tx.db.execute(query).all()]


def _record(tx: Transaction, row: Row[Any]) -> Record:
    fields = row._asdict()
    fields["state"] = State(row.state)
    brief = intact(row.brief_digest, b"", fields.pop("data"))
    outcome = row.outcome_digest and blob(tx.db, row.id, row.outcome_digest)
    stored = tx.db.execute(_DECISIONS, {"run": row.id}).all()
    kept = tuple(
        Decision(
            digest=each.statement,
            statement=Statement.from_bytes(each.data),
            signature=each.signature and Signature.from_bytes(each.signature),
        )
        for each in stored
        if intact(each.statement, b"", each.data)
    )
    return Record(
        **fields,
        brief=Brief.from_bytes(brief) if brief else None,
        outcome=Outcome.from_bytes(outcome) if outcome else None,
        decisions=kept,
        lost_decisions=len(stored) - len(kept),
    )


def insert(tx: Transaction, run: Record) -> None:
    tx.db.execute(_INSERT, {name: getattr(run, name) for name in _COLUMNS})


def update(tx: Transaction, run: Record, expected: State) -> bool:
    """Write `run` on the condition that its stored state is still `expected`."""
    values = {name: getattr(run, name) for name in _CHANGING}
    return tx.db.execute(_UPDATE, values | {"run": run.id, "expected": expected}).rowcount == 1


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
    tx.db.execute(_INSERT_DECISION, row)
    return replace(run, decisions=(*run.decisions, decision))


def by_key(tx: Transaction, proposer: str, key: str) -> Record | None:
    id = tx.db.scalar(_BY_KEY, {"proposer": proposer, "key": key})
    return load(tx, id) if id else None


def bind_key(tx: Transaction, proposer: str, key: str, run: str) -> None:
    tx.db.execute(_INSERT_KEY, {"proposer": proposer, "key": key, "run": run})


def alike(tx: Transaction, fingerprint: str) -> list[Row[Any]]:
    """The runs with this fingerprint that asked a person or are UNKNOWN, newest first."""
    return list(tx.db.execute(_ALIKE, {"fingerprint": fingerprint}))


def revisable(tx: Transaction, **like: str | None) -> Record | None:
    """The latest run of the same people and action that went stale or was sent back, and has no successor."""
    id = tx.db.scalar(_REVISABLE, like | {"now": tx.now})
    return load(tx, id) if id else None


def children(tx: Transaction, parent: str, state: State | None = None) -> list[str]:
    """The ids of a plan's steps in order, or of a standing approval's uses."""
    return [row.id for row in tx.db.execute(_CHILDREN, {"parent": parent}) if state in (None, row.state)]


def count_open(tx: Transaction, proposer: str) -> int:
    return tx.db.execute(_OPEN, {"proposer": proposer, "now": tx.now}).scalar_one()


def overdue(tx: Transaction) -> list[str]:
    return list(tx.db.scalars(_OVERDUE, {"now": tx.now}))


def in_state(tx: Transaction, state: State, actions: list[str]) -> list[str]:
    """The ids of these actions' runs in `state`, oldest first."""
    query = select(runs.c.id).where(runs.c.state == state, runs.c.action.in_(actions))
    return list(tx.db.scalars(query.order_by(runs.c.seq)))
