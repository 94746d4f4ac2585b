"""When the signatures on one run stand for another: a plan's steps, and the uses of a standing approval."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from pydantic import AwareDatetime, ValidationError

from paraph.domain.brief import Brief
from paraph.domain.canonical import canonical
from paraph.domain.value import Value
from paraph.domain.verdict import Requirement

PLAN = "plan"
STANDING = "standing_approval"
CHANGE = "change_workspace"
FACTS = "facts."
BUILT_IN = (PLAN, STANDING, CHANGE)


class Step(Value):
    run: str
    brief: str


class Steps(Value):
    """The facts of a plan."""

    steps: tuple[Step, ...]
    world: str
    """A digest of its steps, their facts and their preconditions, by which a rejected plan is known again."""


class Terms(Value):
    """The facts of a standing approval. Each field of a call is fixed, free or limited."""

    proposer: str
    requester: str
    action: str
    definition: str
    fixed: dict[str, Any]
    free: tuple[str, ...]
    at_most: dict[str, Decimal]
    total: dict[str, Decimal]
    max_uses: int | None
    until: AwareDatetime

    def amounts(self, brief: Brief) -> dict[str, Decimal] | None:
        """What a call would take from each total, or None if it is outside these terms."""
        varying = {*self.free, *self.at_most, *self.total}
        fixed = {name: value for name, value in brief.intent.items() if name not in varying}
        numbers = {name: number(value_of(brief, name)) for name in self.at_most | self.total}
        within = (
            (brief.proposer, brief.requester, brief.action, brief.definition)
            == (self.proposer, self.requester, self.action, self.definition)
            and brief.proposed_at < self.until
            and not (brief.flagged or brief.risk.hard_to_undo)
            and canonical(fixed) == canonical(self.fixed)
            and all(0 <= numbers[name] <= limit for name, limit in self.at_most.items())
            # A call of nothing would never use a total up, and a negative one would refill it.
            and all(0 < numbers[name] <= limit for name, limit in self.total.items())
        )
        return {name: numbers[name] for name in self.total} if within else None


def value_of(brief: Brief, name: str) -> Any:
    """A field of the intent, or under `facts.NAME` a fact."""
    return brief.facts.get(name.removeprefix(FACTS)) if name.startswith(FACTS) else brief.intent.get(name)


def number(value: Any) -> Decimal:
    """A field's exact value, or -1, which no bound admits, if it is not a number."""
    try:
        exact = Decimal(str(value))
    except ArithmeticError:
        return Decimal(-1)
    return exact if exact.is_finite() else Decimal(-1)


def as_standing(requirements: Iterable[Requirement]) -> tuple[Requirement, ...]:
    """What a standing approval must meet instead. A confirmation becomes the requester's signature."""
    return tuple(
        each.model_copy(update={"kind": "approve", "expires_seconds": each.standing_seconds})
        for each in requirements
    )


def covers(parent: Brief, brief: Brief, digest: str) -> bool:
    """Whether signing `parent` authorised `brief`. It cannot tell whether a budget was already spent."""
    try:
        if parent.action == PLAN:
            wanted = brief.requirements
            inside = Step(run=brief.run, brief=digest) in Steps.model_validate(parent.facts).steps
        elif parent.action == STANDING:
            wanted = as_standing(brief.requirements)
            inside = Terms.model_validate(parent.facts).amounts(brief) is not None
        else:
            return False
    except ValidationError:
        return False
    same_people = (parent.gate, parent.requester) == (brief.gate, brief.requester)
    return inside and same_people and _demands(wanted) <= _demands(parent.requirements)


def _demands(requirements: Iterable[Requirement]) -> set[Requirement]:
    return {each.model_copy(update={"because": "", "expires_seconds": 0}) for each in requirements}
