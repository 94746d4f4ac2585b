"""People, agents, roles and keys. Every change is an event.

`by` names the admin who makes a change. None is the operator: whoever can write the workspace.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from paraph.domain.errors import NotFound, Refused
from paraph.domain.people import ADMIN, Key, Principal
from paraph.domain.text import visible
from paraph.gate import roster
from paraph.gate.core import Core, authenticated
from paraph.gate.roster import OPERATOR, existing
from paraph.signing.sshkeys import parse_key
from paraph.store import people, tables
from paraph.store.transaction import Transaction


@dataclass(frozen=True)
class Directory:
    _core: Core

    def get(self, id: str) -> Principal:
        with self._core.database.read() as tx:
            return existing(tx, id)

    def everyone(self) -> list[Principal]:
        with self._core.database.read() as tx:
            return people.everyone(tx)

    def acts_for(self, agent: str) -> list[str]:
        with self._core.database.read() as tx:
            return people.acts_for(tx, agent)

    def keys(self, person: str | None = None) -> list[Key]:
        with self._core.database.read() as tx:
            return people.keys_of(tx, person and existing(tx, person).id)

    def add_person(
        self,
        id: str,
        *,
        name: str | None = None,
        roles: Iterable[str] = (),
        by: str | None = None,
        **details: Any,
    ) -> Principal:
        """The details are `zone`, `language`, `email` and `synthetic`."""
        with self.change(by) as tx:
            return roster.add(tx, by, "person", id, roles, {"name": name or id} | details)

    def add_agent(
        self,
        id: str,
        *,
        acts_for: Iterable[str] = (),
        roles: Iterable[str] = (),
        synthetic: bool = False,
        by: str | None = None,
    ) -> Principal:
        with self.change(by) as tx:
            agent = roster.add(tx, by, "agent", id, roles, {"name": id, "synthetic": synthetic})
            for person in acts_for:
                roster.link(tx, by, id, person)
            return agent

    def update(self, id: str, *, by: str | None = None, **details: Any) -> Principal:
        """Change `zone`, `language`, `email` or `away_until`, one's own too. A `name` takes an admin."""
        with self.change(by, own=None if "name" in details else id) as tx:
            return roster.update(tx, by, id, details)

    def grant(self, id: str, role: str, *, until: datetime | None = None, by: str | None = None) -> None:
        with self.change(by) as tx:
            roster.grant(tx, by, existing(tx, id).id, role, until)

    def revoke(self, id: str, role: str, *, by: str | None = None) -> None:
        with self.change(by) as tx:
            held = (tables.roles.c.principal == existing(tx, id).id) & (
                tables.roles.c.role == roster.checked_name(role, "role")
            )
            if not tx.db.execute(tables.roles.delete().where(held)).rowcount:
                raise NotFound(
                    "unknown_role", f"{id} does not hold the role {role}.", "See `paraph people list`."
                )
            tx.log("role.revoked", by or OPERATOR, subject=id, role=role)

    def link(self, agent: str, person: str, *, by: str | None = None) -> None:
        """Let an agent act for a person."""
        with self.change(by) as tx:
            roster.link(tx, by, agent, person)

    def unlink(self, agent: str, person: str, *, by: str | None = None) -> None:
        with self.change(by, own=person) as tx:
            if person not in people.acts_for(tx, existing(tx, agent, "agent").id):
                raise NotFound(
                    "not_linked", f"{agent} does not act for that person.", "See `paraph agents list`."
                )
            roster.unlink(tx, by, agent, person)

    def add_key(self, person: str, public_key: str, *, label: str = "", by: str | None = None) -> Key:
        """Enrol the line of an SSH `.pub` file. The key can sign only runs proposed from now on."""
        with self.change(by) as tx:
            return roster.enrol(tx, by, person, parse_key(public_key).public_key, label, tx.now)

    def revoke_key(self, id: str, *, by: str | None = None) -> None:
        with self._core.database.read() as tx:
            key = people.key(tx, visible(id))
        if key is None:
            raise NotFound("unknown_key", f"There is no key {id[:80]!r}.", "See `paraph keys list`.")
        with self.change(by, own=key.person) as tx:
            roster.revoke_key(tx, by, id)

    @contextmanager
    def change(
        self, by: str | None, own: str | None = None, *, at_once: bool = False
    ) -> Iterator[Transaction]:
        """A transaction for the operator, an admin, or the person named by `own`.

        `at_once` marks a change that only takes authority away, and so never waits for a signature.
        """
        with self._core.refusals(by or OPERATOR, "administration"), self._core.database.write() as tx:
            caller = None if by is None else authenticated(tx, by)
            if caller and not (caller.is_person and (ADMIN in caller.roles or by == own)):
                raise Refused("admin_needed", f"{by} is not an admin.", "Ask one to make this change.")
            yield tx
