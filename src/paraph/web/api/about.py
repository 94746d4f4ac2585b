"""The server, its actions and the caller."""

from fastapi import APIRouter

from paraph.domain.definition import Definition
from paraph.store import texts
from paraph.web.bearer import Reader, TheGate

router = APIRouter(tags=["gate"])


@router.get("/health")
def health(gate: TheGate) -> dict[str, str]:
    """Answers 200 while the database can be read. It needs no token."""
    with gate.core.database.read() as tx:
        texts.value(tx.db, "gate")
    return {"status": "ok"}


@router.get("/actions")
def list_actions(gate: TheGate, _: Reader) -> list[Definition]:
    """The actions that this server accepts, each with its risk and the JSON Schema of its proposals."""
    return [action.definition for _, action in sorted(gate.actions.items())]
