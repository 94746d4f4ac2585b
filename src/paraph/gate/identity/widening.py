"""The changes to people, agents, roles and keys that a locked workspace has a second admin sign.

Their names and arguments stand in stored briefs, so they are a stored format.
"""

from datetime import datetime
from typing import Any

from paraph.domain.people import Key, Principal
from paraph.gate.identity import roster
from paraph.gate.identity.operations import operation
from paraph.gate.identity.roster import existing
from paraph.signing.sshkeys import parse_key
from paraph.store.transaction import Transaction


@operation("Add the person {id}")
def add_person(tx: Transaction, by: str | None, *, id: str, roles: list[str], **details: Any) -> Principal:
    return roster.add(tx, by, "person", id, roles, details)


@operation("Add the agent {id}")
def add_agent(
    tx: Transaction, by: str | None, *, id: str, acts_for: list[str], roles: list[str], synthetic: bool
) -> Principal:
    agent = roster.add(tx, by, "agent", id, roles, {"name": id, "synthetic": synthetic})
    for person in acts_for:
        roster.link(tx, by, id, person)
    return agent


@operation("Change the details of {id}")
def update(tx: Transaction, by: str | None, *, id: str, **details: Any) -> Principal:
    return roster.update(tx, by, id, details)


@operation("Give {id} the role {role}")
def grant(tx: Transaction, by: str | None, *, id: str, role: str, until: str | None) -> None:
    roster.grant(tx, by, existing(tx, id).id, role, datetime.fromisoformat(until) if until else None)


@operation("Let {agent} act for {person}")
def link(tx: Transaction, by: str | None, *, agent: str, person: str) -> None:
    roster.link(tx, by, agent, person)


@operation("Enrol a key for {person}")
def add_key(tx: Transaction, by: str | None, *, person: str, public: str, label: str) -> Key:
    return roster.enrol(tx, by, person, parse_key(public).public_key, label, tx.now)
