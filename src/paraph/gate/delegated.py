"""Tools that the caller holds. It spends the grant, acts and reports."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from paraph.core import admission
from paraph.core.events import OBSERVED
from paraph.core.record import Record
from paraph.core.requests import Report
from paraph.domain.errors import PARTLY_DONE, Invalid, Refused
from paraph.domain.run import Outcome, Run
from paraph.domain.states import State
from paraph.domain.text import visible
from paraph.domain.value import Value
from paraph.domain.verdict import Reason, Verdict
from paraph.gate import drafting, execute, expiry, leases, load, outcomes
from paraph.gate.apply import commit
from paraph.gate.base import BaseGate, crash_point
from paraph.gate.proposal import Proposal, parse
from paraph.store.transaction import Locks


class Claim(Value):
    """A spent grant. Act once, on `intent` and nothing else, then report with `attempt`."""

    run: str
    attempt: str
    intent: dict[str, Any]
    lease_seconds: float


@dataclass(frozen=True)
class Delegated:
    _gate: BaseGate

    def has_a_say(self, action: str, fields: Mapping[str, Any], proposer: str) -> bool:
        """Whether policy would deny this proposal or ask someone. It stores and grants nothing."""
        verdict = self.verdict(action, fields, proposer)
        return bool(verdict.denial or verdict.requirements)

    def observe(self, action: str, fields: Mapping[str, Any], proposer: str, example: str = "") -> None:
        """Log which rules would have stopped a call that goes ahead ungated. `example` is for insights."""
        verdict = self.verdict(action, fields, proposer)
        denial, rules = verdict.denial, dict.fromkeys(each.rule for each in verdict.requirements)
        if denial or rules:
            named = list((denial.rules or [denial.code]) if denial else rules)
            with self._gate.database.write(Locks()) as tx:
                tx.log(OBSERVED, proposer, subject=action, rules=named, denied=bool(denial), example=example)

    def verdict(self, action: str, fields: Mapping[str, Any], proposer: str) -> Verdict:
        """What policy would answer to this proposal. It stores and grants nothing."""
        gate = self._gate
        policy, now = gate.catalog.policy(), gate.database.clock()
        with gate.refusals(proposer, "proposal", action=action):
            with gate.database.read(quick=True) as tx:
                snapshot = load.snapshot(gate, tx, policy=policy)
            people = snapshot.roster.identify(proposer, None)
            admission.check_not_paused(snapshot.roster, proposer)
            parsed = parse(gate, Proposal(action=action, fields=fields, proposer=proposer), now)
            return admission.judge(snapshot, drafting.gathered(gate, None, parsed, people, now), now)

    def claim(self, run: str, caller: str, *, observed: Mapping[str, Any] | None = None) -> Claim:
        """Spend a READY run's grant. `observed` is the precondition as the caller sees it now."""
        gate = self._gate
        found = expiry.current(gate, run)
        with gate.refusals(caller, "claim", run):
            action = gate.catalog.action(found.action)
            if caller != found.proposer or action.kind != "delegated":
                raise Refused(
                    "not_yours",
                    f"{found.id} is not a delegated run that {visible(caller[:64])} proposed.",
                    "Only its proposer can claim a delegated run.",
                )
            found, won = execute.claim(gate, found, action, caller, observed)
            if not won or found.attempt is None:
                raise found.cannot("be claimed")
        crash_point("after_claim")
        seconds = leases.length(gate, action).total_seconds()
        return Claim(run=run, attempt=found.attempt, intent=found.card.intent, lease_seconds=seconds)

    def renew(self, run: str, attempt: str, progress: str | None = None) -> bool:
        """Extend the lease. False means that the run is no longer EXECUTING."""
        return leases.renew(self._gate, self._claimed(run, attempt), progress)

    def report(
        self,
        run: str,
        attempt: str,
        state: Literal["SUCCEEDED", "FAILED", "ROLLED_BACK", "UNKNOWN"] = "SUCCEEDED",
        *,
        result: Any = None,
        message: str = "",
    ) -> Run:
        """Record the outcome. FAILED with no result means nothing took effect. If unsure, say UNKNOWN."""
        if state not in ("SUCCEEDED", "FAILED", "ROLLED_BACK", "UNKNOWN"):
            raise Invalid(
                "invalid_outcome", "That is not an outcome.", "Use SUCCEEDED, FAILED, ROLLED_BACK or UNKNOWN."
            )
        found = self._claimed(run, attempt)
        crash_point("after_effect")
        code = PARTLY_DONE if state == "FAILED" and result is not None else "reported"
        reason = Reason(code=code, message=visible(message[:2000], keep="\n") or "The caller gave no reason.")
        _, kept = outcomes.succeeded(result)
        outcome = kept if state == "SUCCEEDED" else Outcome(result=kept.result, reason=reason)
        return commit(self._gate, Report(found.id, State(state), outcome, actor=found.proposer)).view()

    def _claimed(self, run: str, attempt: str) -> Record:
        found = expiry.current(self._gate, run)
        with self._gate.refusals(found.proposer, "report", run):
            if not (found.attempt and attempt.isascii() and hmac.compare_digest(found.attempt, attempt)):
                raise Refused("wrong_attempt", f"That is not the claim on {found.id}.", "Claim it first.")
        return found
