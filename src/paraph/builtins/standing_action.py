"""Proposing a standing approval: calls like one on a card, within bounds, until a set time."""

import json
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field

from paraph.domain.authority import FACTS, STANDING, Terms, as_standing, number, value_of
from paraph.domain.brief import Brief, Row
from paraph.domain.contract import Intent, Problem, invalid_intent
from paraph.domain.definition import Risk
from paraph.domain.errors import Conflict, Refused
from paraph.domain.facts import Facts
from paraph.domain.people import Principal
from paraph.domain.run import Outcome
from paraph.domain.states import State
from paraph.domain.text import span
from paraph.domain.verdict import Reason, Verdict
from paraph.gate import moves
from paraph.gate.action import Action, Context
from paraph.gate.base import BaseGate, identify
from paraph.gate.builtin import BuiltIn
from paraph.identity.visibility import may_see
from paraph.policy.policy import Policy
from paraph.policy.request import Request
from paraph.policy.rules import APPROVAL_SECONDS
from paraph.policy.shapes import Shape, shape_of
from paraph.store import runs, standing
from paraph.store.record import Record
from paraph.store.transaction import Transaction

Bounds = dict[str, Annotated[Decimal, Field(gt=0, max_digits=19, decimal_places=4)]]


class StandingApproval(Intent):
    like: str = Field(description="A run. Each field not named below must equal that run's.")
    free: tuple[str, ...] = Field((), description="Fields that may have any value.")
    at_most: Bounds = Field(default_factory=dict, description="A limit on a number in each call.")
    total: Bounds = Field(default_factory=dict, description="A limit on a number over all calls.")
    max_uses: int | None = Field(None, gt=0, le=1_000_000)
    until: AwareDatetime


def standing_action(gate: BaseGate) -> BuiltIn:
    def gather(intent: StandingApproval, context: Context) -> Facts:
        like = _example(Transaction(context.db, context.now), intent.like)
        action = gate.catalog.action(like.action)
        if problems := list(_problems(intent, action, context)):
            raise invalid_intent(problems)
        return _card(_terms(intent, like, action), action)

    def put_in_force(tx: Transaction, run: Record) -> Record:
        terms = Terms(**moves.brief_of(run).facts)
        standing.add(tx, run.id, terms.proposer, terms.action, terms.until)
        return moves.move(gate, tx, run, State.SUCCEEDED, None, outcome=Outcome())

    return BuiltIn(
        STANDING,
        StandingApproval,
        tool=put_in_force,
        judge=_judge,
        requester_of=_requester,
        gather=gather,
        facts=Terms,
        kind="transactional",
        risk=Risk(hard_to_undo=False),
        pack="paraph",
        description="Ask the approvers of a run to allow more calls like it, within bounds.",
    )


def _example(tx: Transaction, id: str) -> Brief:
    run = runs.load(tx, id)
    if run.state in (State.DENIED, State.REJECTED):
        raise Conflict("wrong_state", f"{run.id} is {run.state}.", "Start from a run that was not refused.")
    return moves.brief_of(run)


def _requester(tx: Transaction, proposer: Principal, intent: dict[str, Any]) -> str:
    """It is for the example's requester, whether they, their agent or one of its approvers propose it."""
    run = runs.load(tx, intent["like"])
    requirements = run.brief.requirements if run.brief and proposer.is_person else ()
    asked = any(each.asks(proposer.id, proposer.roles, run.requester) for each in requirements)
    if not (asked and may_see(tx, run, proposer)) and proposer.id not in (run.proposer, run.requester):
        raise Refused("not_yours", f"{proposer.id} has no say in {run.id}.", "Start from a card of your own.")
    return run.requester


def variable_fields(action: Action[Any]) -> dict[str, Literal["number", "other"]]:
    """The fields that may vary. In a sensitive action, one that could hide an amount may not."""
    shapes = shape_of(action.parser.schema).fields
    numbers = _numbers(action.parser.schema)
    return {
        name: "number" if name in numbers else "other"
        for name in action.parser.schema.get("properties", {})
        if name in numbers or not action.risk.sensitive or _holds_no_number(shapes.get(name))
    }


def _problems(intent: StandingApproval, action: Action[Any], context: Context) -> Iterator[Problem]:
    kinds = variable_fields(action)
    for name in (*intent.at_most, *intent.total):
        if kinds.get(name) != "number" and name not in _numeric_facts(action):
            yield Problem(field=name[:80], message=f"is not a number of {action.name}, so it takes no limit")
    for name in intent.free:
        if name not in kinds:
            yield Problem(field=name[:80], message=f"is not a field of {action.name} that may vary")
        elif name in intent.at_most | intent.total:
            yield Problem(field=name, message="is both free and limited")
        elif action.risk.sensitive and kinds[name] == "number":
            yield Problem(field=name, message="is an amount, and so needs a limit")
    if intent.max_uses is None and not intent.total:
        yield Problem(field="max_uses", message="is needed unless there is a total")
    if intent.until <= context.now:
        yield Problem(field="until", message="is in the past")


def _holds_no_number(shape: Shape | None) -> bool:
    if shape and shape.element:
        return _holds_no_number(shape.element)
    return shape is not None and shape.type in ("String", "Boolean", "datetime")


def _numbers(schema: dict[str, Any]) -> set[str]:
    return {name for name, shape in shape_of(schema).fields.items() if shape.type in ("Long", "decimal")}


def _numeric_facts(action: Action[Any]) -> list[str]:
    return sorted(FACTS + name for name in _numbers(action.definition.facts_schema))


def _terms(intent: StandingApproval, like: Brief, action: Action[Any]) -> Terms:
    # An amount may be a fact, such as an order's price. Unless it is given a limit, the example's is one.
    facts = _numeric_facts(action) if action.risk.sensitive else []
    as_in_example = {
        name: max(number(value_of(like, name)), Decimal()) for name in facts if name not in intent.total
    }
    varying = {*intent.free, *intent.at_most, *intent.total}
    return Terms(
        **like.model_dump(include={"proposer", "requester", "action", "definition"}),
        **intent.model_dump(exclude={"like", "at_most"}),
        at_most=as_in_example | intent.at_most,
        fixed={name: value for name, value in like.intent.items() if name not in varying},
    )


def _card(terms: Terms, action: Action[Any]) -> Facts:
    bounds = [f"{name} up to {limit:,f}" for name, limit in terms.at_most.items()]
    bounds += [f"any {name}" for name in terms.free]
    fixed = (
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in terms.fixed.items()
        if value is not None and (name, value) != ("action", terms.action)
    )
    amounts = {
        name for name, kind in variable_fields(action).items() if kind == "number" and action.risk.sensitive
    }
    each = {name: number(value) for name, value in terms.fixed.items() if name in amounts} | terms.at_most
    worst = {name: limit * terms.max_uses for name, limit in each.items() if terms.max_uses and limit > 0}
    worst |= {name: min(limit, worst.get(name, limit)) for name, limit in terms.total.items()}
    calls = f"{terms.max_uses:,} calls" if terms.max_uses else "any number of calls"
    sums = "".join(f", {name} {limit:,f} in all" for name, limit in worst.items())
    same = " ".join(fixed)
    return Facts(
        what=f"Let {terms.proposer} run {terms.action} for {terms.requester} unasked",
        target=Row(label="Bounds", text=" · ".join(bounds) or "nothing varies within a call"),
        artifact=Row(label="Until", text=f"{terms.until:%a %d %b %Y, %H:%M} UTC"),
        why=Row.claimed(same, label="Always") if same else None,
        impact=Row(label="Worst case", text=f"{calls}{sums}, with nobody asked", warning=True),
        rollback=Row(label="Undo", text="revoke it at any time; what has run stays done"),
        values=terms,
        deadline=terms.until,
    )


def _judge(tx: Transaction, policy: Policy, request: Request) -> Verdict:
    """It needs whom the example needs today, where each of their rules allows one for this long."""
    like, terms = _example(tx, request.intent["like"]), Terms.model_validate(request.facts)
    if like.risk.hard_to_undo or like.action not in policy.actions:
        return _never(
            f"{like.action} is hard to undo or cannot be repeated, so each call needs its own decision."
        )
    verdict = policy.decide(Request.of(like, *identify(tx, like.proposer, like.requester), tx.now))
    if verdict.denial:
        return verdict
    if not verdict.requirements:
        return _never("That call runs unasked already.")
    for each in verdict.requirements:
        longest = timedelta(seconds=each.standing_seconds)
        if terms.until > tx.now + longest:
            allows = f"one for at most {span(longest)}" if longest else "no standing approval"
            return _never(f"The rule {each.rule} allows {allows}.", each.rule)
    to_sign = {"expires_seconds": APPROVAL_SECONDS}
    return Verdict(
        requirements=tuple(each.model_copy(update=to_sign) for each in as_standing(verdict.requirements))
    )


def _never(message: str, *rules: str) -> Verdict:
    return Verdict(denial=Reason(code="no_standing_approval", message=message, rules=rules))
