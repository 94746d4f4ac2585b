"""A receipt to read and to print, drawn from the verified file and from nothing else."""

from fastapi import APIRouter, Response

from paraph.domain.people import ADMIN, AUDITOR
from paraph.domain.run import Run
from paraph.domain.states import State
from paraph.proof.history import UNDECIDED
from paraph.proof.verifier import verify_receipt
from paraph.web.api.receipts import download, receipt_for
from paraph.web.pages.language import N_
from paraph.web.pages.site import Link, Pages
from paraph.web.pages.visit import Visit

router = APIRouter()


def _links(visit: Visit, run: Run) -> list[Link]:
    offered = visit.holds(AUDITOR) if run.state is State.DENIED else run.brief and run.state not in UNDECIDED
    return [Link(N_("Receipt"), f"/runs/{run.id}/receipt")] if offered else []


pages = Pages(router, run_links=_links)


@router.get("/runs/{id}/receipt")
def receipt(visit: Visit, id: str) -> Response:
    verified = verify_receipt(receipt_for(visit.gate, id, visit.person), visit.gate.audit.trust())
    return visit.render("receipt.html", receipt=verified)


@router.get("/trust.json")
def trust_file(visit: Visit) -> Response:
    """Only auditors and admins get everyone's keys. The gate's own are enough to check a receipt."""
    trust = visit.gate.audit.trust(people=visit.holds(AUDITOR, ADMIN))
    named = {"Content-Disposition": 'attachment; filename="trust.json"'}
    return Response(trust, media_type="application/json", headers=named)


@router.get("/runs/{id}/receipt.json")
def receipt_file(visit: Visit, id: str) -> Response:
    return download(receipt_for(visit.gate, id, visit.person), id)
