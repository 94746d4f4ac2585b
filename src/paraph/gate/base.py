"""What every step of the pipeline works with."""

import logging
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from paraph.core.record import Record
from paraph.domain.errors import Conflict, Refused
from paraph.domain.people import Principal
from paraph.domain.text import visible
from paraph.gate.catalog import Catalog
from paraph.gate.settings import Settings
from paraph.store import people
from paraph.store.database import Database
from paraph.store.transaction import Locks, Transaction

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
    after_acting: list[Callable[[Record], None]] = field(default_factory=list, init=False, repr=False)
    """Called once a run that has a target, or changes the workspace, has committed its outcome."""

    @contextmanager
    def refusals(self, actor: str | None, what: str, run: str | None = None, **data: Any) -> Iterator[None]:
        """Log a refusal, after the transaction that it undid."""
        try:
            yield
        except (Refused, Conflict) as error:
            with self.database.write(Locks()) as tx:
                type = "security.denied" if isinstance(error, Refused) else f"{what}.refused"
                tx.log(type, actor and visible(actor[:64]), run=run, attempted=what, code=error.code, **data)
            raise


def authenticated(tx: Transaction, id: str) -> Principal:
    """The active person or agent with this id."""
    return people.roster(tx).active(id)


def identify(tx: Transaction, proposer: str, requester: str | None) -> tuple[Principal, Principal]:
    return people.roster(tx).identify(proposer, requester)
