"""Reading people, agents, their roles and their keys."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from sqlalchemy import Row, bindparam, select

from paraph.core import waiting
from paraph.core.record import Record
from paraph.core.roster import Roster
from paraph.core.tally import Tally
from paraph.domain.awaited import Awaited
from paraph.domain.people import Key, Principal
from paraph.store import texts
from paraph.store.identity import pauses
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
_REMEMBERED = 8
# Each roster with the times between which it holds, by the version that triggers give it at any change.
_rosters: dict[str, tuple[Roster, datetime, datetime]] = {}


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


def roster(tx: Transaction) -> Roster:
    """Everyone as they are in this transaction. It is read again after a change, or when a role lapses."""
    version, now = texts.values(tx).get("roster", ""), tx.now
    known = _rosters.get(version)
    if known is None or not known[1] <= now < known[2]:
        ends = tx.db.scalars(select(roles.c.until).where(roles.c.until.is_not(None))).all()
        linked = [(row.agent, row.person) for row in tx.db.execute(select(links).order_by(links.c.person))]
        known = (
            Roster(everyone(tx), keys_of(tx, None), linked, tx.db.scalars(select(pauses.c.agent))),
            max((each for each in ends if each <= now), default=datetime.min.replace(tzinfo=UTC)),
            min((each for each in ends if each > now), default=datetime.max.replace(tzinfo=UTC)),
        )
        if len(_rosters) >= _REMEMBERED:
            _rosters.clear()
        # This transaction may itself have changed something since it read the version.
        if version and texts.value(tx.db, "roster") == version:
            _rosters[version] = known
    return known[0]


def tally(tx: Transaction, run: Record) -> Tally:
    return run.tally(roster(tx), tx.now)


def awaiting(tx: Transaction, run: Record) -> list[Awaited]:
    """Who can still confirm, sign or settle the run."""
    return waiting.awaiting(run, tally(tx, run))
