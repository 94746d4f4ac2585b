"""The server, its actions and the caller."""

from fastapi import APIRouter, Request

from paraph.domain.definition import Definition
from paraph.domain.token import Caller
from paraph.store import texts
from paraph.web.bearer import SCHEME, Reader, TheGate, bearer

router = APIRouter(tags=["gate"])


@router.get("/health")
def health(gate: TheGate) -> dict[str, str]:
    """Answers 200, with the gate's id, while the database can be read. It needs no token."""
    with gate.database.read() as tx:
        texts.value(tx.db, "gate")
    return {"status": "ok", "gate": gate.id}


@router.get("/me", dependencies=[SCHEME])
def read_caller(gate: TheGate, request: Request) -> Caller:
    """Whom the token stands for, and what it may do."""
    principal, token = bearer(request, None)
    return Caller(
        principal=principal,
        acts_for=tuple(gate.people.acts_for(principal.id)),
        token=token,
        gate=gate.id,
        origin=request.app.state.origin,
    )


@router.get("/actions")
def list_actions(gate: TheGate, _: Reader) -> list[Definition]:
    """The actions that this server accepts, each with its risk and the JSON Schema of its proposals."""
    return [action.definition for _, action in sorted(gate.actions.items())]
