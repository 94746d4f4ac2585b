"""Plans: several exact steps under one card. Each is a run of its own, which waits in NEW for its turn."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pydantic import Field

from paraph.builtins import plan_card
from paraph.domain.authority import PLAN, Step, Steps
from paraph.domain.brief import Brief
from paraph.domain.canonical import canonical, sha256
from paraph.domain.contract import Intent, ModelContract, Problem, dump, invalid_intent
from paraph.domain.errors import Invalid, NotFound, ParaphError
from paraph.domain.states import State
from paraph.domain.verdict import Reason, Verdict, of_kind
from paraph.gate import drafting, judging, moves, repeats, storing
from paraph.gate.base import BaseGate
from paraph.gate.builtin import BuiltIn
from paraph.gate.drafting import Gathered
from paraph.gate.guard import guarded
from paraph.gate.proposal import Understood, check_rate, fingerprint, without_name
from paraph.policy.policy import Policy
from paraph.policy.request import Request
from paraph.store import runs
from paraph.store.record import Record
from paraph.store.transaction import Transaction


class PlanStep(Intent):
    action: str
    input: dict[str, Any] = Field(default_factory=dict, description="The proposal for that action.")


class Plan(Intent):
    title: str | None = Field(None, max_length=200, description="What the steps are for.")
    steps: tuple[PlanStep, ...] = Field(min_length=1)


class PlanContract(ModelContract[Plan]):
    """Each step passes its own action's contract."""

    def __init__(self, gate: BaseGate) -> None:
        super().__init__(Plan)
        self._gate = gate

    def parse(self, proposal: dict[str, Any], now: datetime) -> dict[str, Any]:
        limit = self._gate.settings.limits.plan_steps
        if isinstance(proposal.get("steps"), list) and len(proposal["steps"]) > limit:
            raise Invalid("too_large", f"A plan has at most {limit} steps.", "Raise limits.plan_steps.")
        plan, problems = super().parse(proposal, now), []
        for index, step in enumerate(plan["steps"]):
            try:
                action = self._gate.catalog.action(step["action"])
                if isinstance(action, BuiltIn):
                    raise NotFound("unknown_action", f"{action.name} cannot be a step.")
                with guarded(action, "contract"):
                    step["input"] = action.parser.parse(without_name(step["input"], action), now)
            except Invalid as error:
                for found in error.details.get("problems") or [
                    {"field": "", "message": str(error).rstrip(".")}
                ]:
                    problems.append(
                        Problem(**found | {"field": f"steps.{index}.{found['field']}".rstrip(".")})
                    )
        if problems:
            raise invalid_intent(problems)
        return plan


def plan_action(gate: BaseGate) -> BuiltIn:
    def begin(tx: Transaction, run: Record) -> Record:
        return moves.next_step(gate, tx, run)

    return BuiltIn(
        PLAN,
        PlanContract(gate),
        tool=begin,
        judge=_judge_again,
        kind="transactional",
        pack="paraph",
        description="Several exact steps for one decision. They run in order; a failure stops the rest.",
    )


def steps(gate: BaseGate, plan: Understood) -> list[Understood]:
    return [
        replace(
            plan,
            run=f"run_{sha256(f'{plan.run}/{index}'.encode())[:16]}",
            action=gate.catalog.action(step["action"]),
            intent=step["input"],
            fingerprint=fingerprint(plan.proposer, plan.requester, step["action"], step["input"]),
            keyed=True,
            same_key=None,
        )
        for index, step in enumerate(plan.intent["steps"])
    ]


@dataclass(frozen=True)
class _Judged:
    asked: Understood
    gathered: Gathered
    verdict: Verdict


def admit(
    gate: BaseGate,
    tx: Transaction,
    policy: Policy,
    asked: Understood,
    found: dict[str, Gathered | ParaphError],
    seen: repeats.Repeats,
    previous: Record | None,
) -> Record:
    check_rate(gate.settings.limits, tx, asked.proposer.id, len(asked.intent["steps"]) + 1)
    judged: list[_Judged] = []
    tx.flush()
    # Each step holds its slot before the next one looks. Nothing may be logged until this savepoint ends.
    with tx.db.begin_nested() as holds:
        for step in steps(gate, asked):
            judged.append(_judge_step(gate, tx, policy, step, found.get(step.run), judged))
            if judged[-1].verdict.denial:
                break
        seen_by_steps = [
            [each.asked.fingerprint, each.gathered.values, each.gathered.precondition] for each in judged
        ]
        world = sha256(canonical(seen_by_steps))
        rejected = seen.standing_rejection(lambda brief: brief.facts["world"] == world)
        verdict = judging.askable(gate, tx, asked, _union([each.verdict for each in judged]))
        if rejected or verdict.denial:
            holds.rollback()
    if rejected:
        return rejected
    if verdict.denial:
        return storing.store(
            tx, policy, asked, drafting.draft(gate, tx, asked, drafting.NOTHING, (), None), verdict
        )

    until = drafting.deadline(tx.now, verdict.requirements)
    briefs = [
        drafting.draft(gate, tx, each.asked, each.gathered, each.verdict.requirements, None, until)
        for each in judged
    ]
    previous = previous or repeats.revised(tx, asked, None)
    brief = _draft(gate, tx, asked, briefs, world, verdict, previous)
    plan = storing.store(tx, policy, asked, brief, verdict, previous=previous)
    for each, brief in zip(judged, briefs, strict=True):
        storing.store(tx, policy, each.asked, brief, each.verdict, parent=plan.id, state=State.NEW)
    return plan


def _judge_step(
    gate: BaseGate,
    tx: Transaction,
    policy: Policy,
    step: Understood,
    found: Gathered | ParaphError | None,
    earlier: list[_Judged],
) -> _Judged:
    try:
        gathered, verdict = judging.judge(gate, tx, policy, step, found)
        if rejected := repeats.Repeats(tx, step).standing_rejection(gathered.same_as):
            why = rejected.outcome and rejected.outcome.reason
            verdict = Verdict(denial=why or Reason(code="rejected", message="It was rejected."))
        if not verdict.denial:
            _check_plannable(step, gathered, verdict, earlier)
            repeats.check_target(tx, gathered.target)
            storing.hold(tx, step, gathered)
    except ParaphError as error:
        message = f"Step {len(earlier) + 1}: {error.message}"
        raise type(error)(error.code, message, error.hint, **error.details) from error
    return _Judged(step, gathered, verdict)


def _check_plannable(step: Understood, gathered: Gathered, verdict: Verdict, earlier: list[_Judged]) -> None:
    if of_kind(verdict.requirements, "review"):
        raise Invalid("step_needs_review", "It needs a review of its own afterwards.", "Propose it alone.")
    for number, other in enumerate(earlier if gathered.precondition is not None else (), 1):
        same_target = gathered.target is not None and gathered.target == other.gathered.target
        repeated = step.fingerprint == other.asked.fingerprint and gathered.values == other.gathered.values
        if other.asked.action.risk.score and (same_target or repeated):
            raise Invalid(
                "dependent_step",
                f"Its precondition is about what step {number} changes, so no card can show it beforehand.",
                "End the plan before this step, and propose the rest afterwards.",
            )


def _union(verdicts: list[Verdict]) -> Verdict:
    for number, verdict in enumerate(verdicts, 1):
        if denial := verdict.denial:
            return Verdict(denial=denial.model_copy(update={"message": f"Step {number}: {denial.message}"}))
    return Verdict(requirements=tuple(dict.fromkeys(each for one in verdicts for each in one.requirements)))


def _draft(
    gate: BaseGate,
    tx: Transaction,
    asked: Understood,
    briefs: list[Brief],
    world: str,
    verdict: Verdict,
    previous: Record | None,
) -> Brief:
    cited = tuple(Step(run=each.run, brief=sha256(each.to_bytes())) for each in briefs)
    gathered = Gathered(
        plan_card.facts(asked.intent["title"], briefs), dump(Steps(steps=cited, world=world)), None
    )
    brief = drafting.draft(
        gate, tx, asked, gathered, verdict.requirements, previous, risk=plan_card.risk(briefs)
    )
    return brief.model_copy(update={"decisive": plan_card.decisive(briefs)})


def _judge_again(tx: Transaction, policy: Policy, request: Request) -> Verdict:
    """At the plan's claim, so that it does not start what today's policy would stop halfway."""
    briefs = [moves.brief_of(runs.load(tx, step.run)) for step in Steps.model_validate(request.facts).steps]
    return _union(
        [policy.decide(Request.of(each, request.proposer, request.requester, tx.now)) for each in briefs]
    )
