"""Actions that work on the gate itself. Policy has no rules for them: they derive their verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from paraph.domain.people import Principal
from paraph.domain.verdict import Verdict
from paraph.gate.action import Action
from paraph.policy.policy import Policy
from paraph.policy.request import Request
from paraph.store.record import Record
from paraph.store.transaction import Transaction


@dataclass(frozen=True, eq=False, kw_only=True)
class BuiltIn(Action[Any]):
    """Its tool is given the claim's transaction and the claimed run, and returns the run as it left it."""

    tool: Callable[[Transaction, Record], Record]  # type: ignore[assignment]
    judge: Callable[[Transaction, Policy, Request], Verdict]
    requester_of: Callable[[Transaction, Principal, dict[str, Any]], str] | None = None
    """Whom a proposal is for, where that follows from its intent."""


def verdict_on(action: Action[Any], tx: Transaction, policy: Policy, request: Request) -> Verdict:
    return action.judge(tx, policy, request) if isinstance(action, BuiltIn) else policy.decide(request)
