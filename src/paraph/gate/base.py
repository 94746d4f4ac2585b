"""What every step of the pipeline works with."""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from paraph.domain.errors import Conflict, Refused
from paraph.domain.people import Principal
from paraph.domain.text import visible
from paraph.gate.catalog import Catalog
from paraph.gate.settings import Settings
from paraph.store import people
from paraph.store.database import Database
from paraph.store.transaction import Transaction

logger = logging.getLogger("paraph")

CrashPoint = Literal[
    "before_proposal_commit",
    "after_proposal",
    "before_decision_commit",
    "after_decision",
    "after_claim",
    "after_effect",
    "after_outcome",
]


def crash_point(name: CrashPoint) -> None:
    """Dies as by `kill -9` if PARAPH_CRASH_AT names this point, so that recovery can be tested."""
    if os.environ.get("PARAPH_CRASH_AT") == name:
        os.kill(os.getpid(), signal.SIGKILL)


@dataclass(eq=False)
class BaseGate:
    id: str
    workspace: Path
    settings: Settings
    database: Database
    catalog: Catalog

    @contextmanager
    def refusals(self, actor: str | None, what: str, run: str | None = None, **data: Any) -> Iterator[None]:
        """Log a refusal, after the transaction that it undid."""
        try:
            yield
        except (Refused, Conflict) as error:
            with self.database.write() as tx:
                type = "security.denied" if isinstance(error, Refused) else f"{what}.refused"
                tx.log(type, actor and visible(actor[:64]), run=run, attempted=what, code=error.code, **data)
            raise


def authenticated(tx: Transaction, id: str) -> Principal:
    """The active person or agent with this id."""
    found = people.principal(tx, id) if id.isprintable() else None
    if found is None or not found.active:
        raise Refused(
            "unknown_principal",
            f"There is no active person or agent {id[:64]!r}.",
            "See `paraph people list` and `paraph agents list`.",
        )
    return found


def identify(tx: Transaction, proposer_id: str, requester_id: str | None) -> tuple[Principal, Principal]:
    """The proposer, and the person whom the run is for."""
    proposer = authenticated(tx, proposer_id)
    return proposer, acted_for(tx, proposer, requester_id)


def acted_for(tx: Transaction, proposer: Principal, requester_id: str | None) -> Principal:
    allowed = [proposer.id] if proposer.is_person else people.acts_for(tx, proposer.id)
    if requester_id is None and len(allowed) == 1:
        [requester_id] = allowed
    if requester_id is None and allowed:
        raise Refused("requester_needed", f"{proposer.id} acts for several people.", "Name the requester.")
    if requester_id is None or requester_id not in allowed:
        raise Refused(
            "not_delegated",
            f"{proposer.id} may not act for {visible((requester_id or 'anyone')[:64])}.",
            "An admin links an agent to a person with `paraph agents link`.",
        )
    return proposer if proposer.is_person else authenticated(tx, requester_id)
