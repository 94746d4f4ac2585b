"""Tools that the caller holds: it spends the grant, acts and reports."""

from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from paraph.domain.errors import Refused
from paraph.domain.people import Principal
from paraph.domain.run import Run
from paraph.domain.value import Value
from paraph.facade import Gate
from paraph.gate.delegated import Claim
from paraph.web import bodies
from paraph.web.bearer import Proposer, TheGate
from paraph.web.guard import limit_body

router = APIRouter(tags=["delegated"])


class Observation(Value):
    observed: dict[str, Any] | None = Field(None, description="The precondition as the caller sees it now.")


class Renewal(Value):
    attempt: str
    progress: str | None = None


class Renewed(Value):
    renewed: bool = Field(description="False once the run is no longer EXECUTING.")


class Report(Value):
    attempt: str
    state: Literal["SUCCEEDED", "FAILED", "ROLLED_BACK", "UNKNOWN"] = "SUCCEEDED"
    result: Any = None
    message: str = ""


@router.post("/runs/{id}/claim", openapi_extra=bodies.documented(Observation))
async def claim_run(gate: TheGate, caller: Proposer, request: Request, id: str) -> Claim:
    """Spend the grant of a READY delegated run. It succeeds once, so do not act if the answer is lost."""
    sent = await bodies.read(request, Observation)
    return await run_in_threadpool(gate.delegated.claim, id, caller.id, observed=sent.observed)


@router.post("/runs/{id}/renew", openapi_extra=bodies.documented(Renewal))
async def renew_claim(gate: TheGate, caller: Proposer, request: Request, id: str) -> Renewed:
    """Extend the lease. A run whose lease lapses is UNKNOWN."""
    await run_in_threadpool(_check_proposer, gate, caller, id)
    sent = await bodies.read(request, Renewal)
    return Renewed(renewed=await run_in_threadpool(gate.delegated.renew, id, sent.attempt, sent.progress))


@router.post("/runs/{id}/report", openapi_extra=bodies.documented(Report))
async def report_outcome(gate: TheGate, caller: Proposer, request: Request, id: str) -> Run:
    """Record the outcome. FAILED with no result means nothing took effect. If unsure, say UNKNOWN."""
    await run_in_threadpool(_check_proposer, gate, caller, id)
    limit_body(request, gate.settings.limits.attachment_bytes, "attachment_bytes")
    # The effect has happened, so a result that cannot be kept is the gate's to drop, not a reason to refuse.
    sent = await bodies.read(request, Report, exact=False)
    return await run_in_threadpool(
        gate.delegated.report, id, sent.attempt, sent.state, result=sent.result, message=sent.message
    )


def _check_proposer(gate: Gate, caller: Principal, id: str) -> None:
    run = gate.get(id)
    with gate.refusals(caller.id, "report", run.id):
        if caller.id != run.proposer or (run.brief and run.brief.kind != "delegated"):
            message = f"{run.id} is not a delegated run that {caller.id} proposed."
            raise Refused("not_yours", message, "Only its proposer reports on a delegated run.")
