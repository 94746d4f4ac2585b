"""Facts and a verdict for a proposal that passed its contract."""

from paraph.domain.errors import ParaphError
from paraph.domain.verdict import Verdict
from paraph.gate import drafting, quorum
from paraph.gate.base import BaseGate
from paraph.gate.builtin import BuiltIn, verdict_on
from paraph.gate.drafting import Gathered
from paraph.gate.proposal import Understood, check_waiting
from paraph.ops import quarantine
from paraph.policy.policy import Policy
from paraph.policy.request import Request
from paraph.store.transaction import Transaction


def gather(gate: BaseGate, tx: Transaction, asked: Understood) -> Gathered | ParaphError:
    """The facts, or the gatherer's refusal."""
    try:
        return drafting.gather(gate, tx, asked)
    except ParaphError as refusal:
        return refusal


def judge(
    gate: BaseGate, tx: Transaction, policy: Policy, asked: Understood, found: Gathered | ParaphError | None
) -> tuple[Gathered, Verdict]:
    """`found` is what `gather` gave, if it was called before this transaction."""
    found = found or gather(gate, tx, asked)
    if isinstance(found, Gathered):
        verdict = verdict_on(asked.action, tx, policy, request(tx, asked, found))
        return found, quarantine.wary(tx, asked.action.definition, verdict)
    # A gatherer's refusal tells of the world ("that room is taken"), so policy speaks first where it can.
    if isinstance(asked.action, BuiltIn) or not (verdict := policy.decide(request(tx, asked, None))).denial:
        raise found
    return drafting.NOTHING, verdict


def request(tx: Transaction, asked: Understood, gathered: Gathered | None) -> Request:
    return Request(
        action=asked.action.name,
        proposer=asked.proposer,
        requester=asked.requester,
        intent=asked.intent,
        facts=gathered.values if gathered else None,
        target=gathered.target if gathered else None,
        typed=asked.typed,
        flagged=asked.flagged,
        now=tx.now,
    )


def askable(gate: BaseGate, tx: Transaction, asked: Understood, verdict: Verdict) -> Verdict:
    """`verdict`, or a denial if there is no point in asking because too few people could sign."""
    if not verdict.requirements:
        return verdict
    check_waiting(gate.settings.limits, tx, asked.proposer.id)
    hopeless = quorum.unmeetable(tx, verdict.requirements, asked.requester.id)
    return Verdict(denial=hopeless) if hopeless else verdict
