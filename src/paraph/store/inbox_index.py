"""Whom each run waits for, kept so that reading an inbox costs the same however many runs wait."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import bindparam, exists, select, tuple_

from paraph.domain.people import Principal
from paraph.domain.verdict import REQUESTER, Requirement
from paraph.store.prepared import Prepared
from paraph.store.tables import asks, decisions
from paraph.store.transaction import Transaction

Place = tuple[int, datetime, str]
"""A run's place in an inbox: rank, deadline, id."""

_INSERT = Prepared(asks.insert())
_CLEAR = Prepared(asks.delete().where(asks.c.run == bindparam("run")))
_ORDER = (asks.c.rank, asks.c.deadline, asks.c.run)


def clear(tx: Transaction, run: str) -> None:
    _CLEAR.run(tx.db, {"run": run})


def add(tx: Transaction, place: Place, requester: str, unmet: Iterable[Requirement]) -> None:
    rank, deadline, run = place
    rows: dict[str, dict[str, object]] = {}
    # Where two rules ask one role, the one that admits the requester comes last and stays.
    for requirement in sorted(unmet, key=lambda each: each.including_requester):
        for name in requirement.approvers:
            audience = f"person:{requester}" if name == REQUESTER else f"role:{name}"
            excluded = None if name == REQUESTER or requirement.including_requester else requester
            rows[audience] = {"audience": audience, "kind": requirement.kind, "excluded": excluded}
    if rows:
        _INSERT.run(tx.db, *[row | {"run": run, "rank": rank, "deadline": deadline} for row in rows.values()])


def inbox(tx: Transaction, person: Principal, limit: int, after: Place | None = None) -> list[Place]:
    """The first runs that wait for `person`, by risk and then deadline."""
    signed = exists().where(
        decisions.c.run == asks.c.run,
        decisions.c.person == person.id,
        decisions.c.choice.in_(["approve", "countersign"]),
    )
    # Rank 0 is an unknown outcome, which those who signed may settle too.
    query = select(*_ORDER).where(asks.c.excluded.is_distinct_from(person.id), ~signed | (asks.c.rank == 0))
    query = (query.where(tuple_(*_ORDER) > after) if after else query).order_by(*_ORDER).limit(limit)
    places = {
        (row.rank, row.deadline, row.run)
        for audience in (f"person:{person.id}", *(f"role:{role}" for role in person.roles))
        for row in tx.db.execute(query.where(asks.c.audience == audience))
    }
    return sorted(places)[:limit]
