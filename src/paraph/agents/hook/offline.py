"""Asking a copy of the policy, for `paraph explain` and for a hook whose server is down. It grants nothing."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from paraph.agents.hook.assessment import Assessment, Json
from paraph.agents.hook.notes import stamp
from paraph.domain.canonical import sha256
from paraph.domain.definition import Definition
from paraph.domain.people import Principal
from paraph.domain.verdict import Verdict
from paraph.policy.policy import Policy
from paraph.policy.request import Request

if TYPE_CHECKING:
    from paraph.facade import Gate

_ACTIONS = ("run_command", "use_tool")


def policy_copy(gate: "Gate", agent: str, programs: Mapping[str, Any]) -> Json:
    """The rules for the hook's two actions, with all that it takes to evaluate them for this agent."""
    from paraph.gate.base import identify

    files = stamp(str(gate.workspace))
    rules = [rule.text for rule in gate.catalog.policy().rules if any(map(rule.covers, _ACTIONS))]
    text = "\n".join(rules)
    with gate.transaction() as tx:
        people = identify(tx, agent, None)
    named = [name for name in gate.catalog.policy().actions if name in _ACTIONS or f'"{name}"' in text]
    copy = {
        "rules": text,
        "definitions": [gate.catalog.definition(name).model_dump(mode="json") for name in named],
        "people": [each.model_dump(mode="json") for each in people],
        "zone": gate.settings.zone,
        "programs": dict(programs),
        "workspace": str(gate.workspace),
        "stamp": files,
    }
    return copy | {"digest": sha256(repr(copy).encode())}


def consult(copy: Json, call: Json, deadline: float) -> tuple[Assessment, Verdict]:
    seen = Assessment.of_call(call, copy["programs"]).look(deadline)
    assessment = Assessment.of_call(call | seen, copy["programs"])
    definitions = [Definition.model_validate(each) for each in copy["definitions"]]
    proposer, requester = (Principal.model_validate(each) for each in copy["people"])
    request = Request(
        action=assessment.action,
        proposer=proposer,
        requester=requester,
        intent=assessment.intent,
        facts=assessment.facts(copy["workspace"]),
        target=None,
        typed=False,
        flagged=False,
        now=datetime.now(UTC),
    )
    return assessment, Policy({"copy.cedar": copy["rules"]}, definitions, copy["zone"]).decide(request)
