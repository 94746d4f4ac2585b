"""Standing approvals in force: spending, listing and revoking them."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sqlalchemy import Row

from paraph.domain.authority import Terms, as_standing, covers
from paraph.domain.brief import Brief
from paraph.domain.errors import Conflict, Refused
from paraph.domain.people import ADMIN
from paraph.domain.value import Value
from paraph.gate import moves, quorum
from paraph.gate.base import BaseGate, authenticated
from paraph.store import runs, standing
from paraph.store.record import Record
from paraph.store.transaction import Transaction


class InForce(Value):
    run: str
    terms: Terms
    signers: tuple[str, ...]
    uses: int
    spent: dict[str, Decimal]

    @property
    def used(self) -> str:
        totals = (
            f"{name} {self.spent.get(name, 0):,}/{limit:,f}" for name, limit in self.terms.total.items()
        )
        return " · ".join([f"{self.uses}/{self.terms.max_uses or '∞'}", *totals])


def _in_force(row: Row[Any], run: Record, brief: Brief) -> InForce:
    signers = tuple(dict.fromkeys(each.statement.signer for each in run.decisions))
    return InForce(run=run.id, terms=Terms(**brief.facts), signers=signers, uses=row.uses, spent=row.spent)


def possible(brief: Brief) -> bool:
    return bool(brief.requirements) and all(each.standing_seconds for each in brief.requirements)


def spend(tx: Transaction, brief: Brief) -> str | None:
    """Charge a call to a standing approval that covers it, and name that. Nothing is ever given back."""
    for row in standing.live(tx, proposer=brief.proposer, action=brief.action):
        parent = runs.load(tx, row.run)
        if not parent.brief or not covers(parent.brief, brief, ""):
            continue
        found = _in_force(row, parent, parent.brief)
        terms = found.terms
        spent = {name: found.spent.get(name, 0) + each for name, each in (terms.amounts(brief) or {}).items()}
        if (
            found.uses != terms.max_uses
            and all(spent[name] <= limit for name, limit in terms.total.items())
            and not quorum.unmet(tx, parent, as_standing(brief.requirements), "approve")
        ):
            standing.use(tx, parent.id, spent)
            return parent.id
    return None


@dataclass(frozen=True)
class Standing:
    _gate: BaseGate

    def in_force(self) -> list[InForce]:
        with self._gate.database.read() as tx:
            found = [(row, runs.load(tx, row.run)) for row in standing.live(tx)]
        return [_in_force(row, run, run.brief) for row, run in found if run.brief]

    def revoke(self, run: str, person: str) -> None:
        """End it now. A use that has not started goes STALE."""
        with self._gate.refusals(person, "revocation", run), self._gate.database.write() as tx:
            found, caller = runs.load(tx, run), authenticated(tx, person)
            if not standing.live(tx, run=found.id):
                raise Conflict(
                    "not_in_force",
                    f"{found.id} is no standing approval in force.",
                    "See `paraph standing list`.",
                )
            asked = any(
                each.asks(caller.id, caller.roles, found.requester)
                for each in moves.brief_of(found).requirements
            )
            if not caller.is_person or not (asked or caller.id == found.requester or ADMIN in caller.roles):
                raise Refused(
                    "not_yours",
                    f"{caller.id} has no say in {found.id}.",
                    "Its requester, one of its approvers or an admin can revoke it.",
                )
            standing.revoke(tx, found.id)
            tx.log("standing.revoked", caller.id, run=found.id)
