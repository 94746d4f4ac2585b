"""Listing and revoking the standing approvals in force."""

from dataclasses import dataclass
from decimal import Decimal

from paraph.core.requests import Revoke
from paraph.domain.authority import Terms
from paraph.domain.value import Value
from paraph.gate.apply import carry_out
from paraph.gate.base import BaseGate
from paraph.store import runs, standing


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


@dataclass(frozen=True)
class Standing:
    _gate: BaseGate

    def in_force(self) -> list[InForce]:
        with self._gate.database.read() as tx:
            found = [(budget, runs.load(tx, budget.run)) for budget in standing.live(tx)]
        return [
            InForce(
                run=run.id,
                terms=Terms(**run.brief.facts),
                signers=tuple(dict.fromkeys(each.statement.signer for each in run.decisions)),
                uses=budget.uses,
                spent=dict(budget.spent),
            )
            for budget, run in found
            if run.brief
        ]

    def revoke(self, run: str, person: str) -> None:
        """End it now. A use that has not started goes STALE."""
        with self._gate.refusals(person, "revocation", run), self._gate.database.write() as tx:
            carry_out(self._gate, tx, Revoke(run, person))
