"""Reading people, agents, their roles and their keys."""

from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from typing import Any

from sqlalchemy import Row, bindparam, select

from paraph.domain.people import Key, Principal
from paraph.domain.verdict import Voice
from paraph.store.prepared import Prepared
from paraph.store.tables import keys, links, principals, roles
from paraph.store.transaction import Transaction

_HELD = (roles.c.principal == principals.c.id) & (
    roles.c.until.is_(None) | (roles.c.until > bindparam("now", type_=roles.c.until.type))
)
_ALL = select(principals, roles.c.role).outerjoin(roles, _HELD).order_by(principals.c.id, roles.c.role)
_ONE = Prepared(_ALL.where(principals.c.id == bindparam("id")))
_KEY = Prepared(select(keys).where(keys.c.id == bindparam("id")))
_ACTS_FOR = Prepared(
    select(links.c.person).where(links.c.agent == bindparam("agent")).order_by(links.c.person)
)
_SIGNERS = Prepared(
    select(principals.c.id, principals.c.away_until, roles.c.role, keys.c.assurance)
    .outerjoin(roles, _HELD)
    .join(keys, keys.c.person == principals.c.id)
    .where(
        principals.c.active,
        keys.c.revoked_at.is_(None),
        keys.c.valid_from <= bindparam("proposed_at"),
        (principals.c.id == bindparam("requester")) | (roles.c.role == bindparam("role")),
    )
)


def _principals(rows: Iterable[Row[Any]]) -> list[Principal]:
    found = []
    for _, group in groupby(rows, lambda row: row.id):
        each = list(group)
        fields = each[0]._asdict()
        del fields["role"]
        found.append(Principal(**fields, roles=tuple(row.role for row in each if row.role)))
    return found


def principal(tx: Transaction, id: str) -> Principal | None:
    return tx.recall(
        "principal", id, lambda: next(iter(_principals(_ONE.rows(tx.db, id=id, now=tx.now))), None)
    )


def everyone(tx: Transaction) -> list[Principal]:
    return _principals(tx.db.execute(_ALL, {"now": tx.now}))


def acts_for(tx: Transaction, agent: str) -> list[str]:
    return [row.person for row in _ACTS_FOR.rows(tx.db, agent=agent)]


def key(tx: Transaction, id: str) -> Key | None:
    return tx.recall("key", id, lambda: Key(**row._asdict()) if (row := _KEY.first(tx.db, id=id)) else None)


def keys_of(tx: Transaction, person: str | None) -> list[Key]:
    query = select(keys).order_by(keys.c.person, keys.c.enrolled_at)
    rows = tx.db.execute(query.where(keys.c.person == person) if person else query)
    return [Key(**row._asdict()) for row in rows]


def signers(
    tx: Transaction, among: Iterable[str], requester: str, proposed_at: datetime, by: datetime | None
) -> list[Voice]:
    """The requester and the holders of the roles `among` who have a key for such a run and are back `by`."""
    asked: dict[str, Any] = {"now": tx.now, "requester": requester, "proposed_at": proposed_at}
    return [
        Voice(row.id, (row.role,), row.assurance)
        for role in among
        for row in _SIGNERS.rows(tx.db, role=role, **asked)
        if by is None or row.away_until is None or row.away_until < by
    ]
