"""One run at a time on each target."""

from dataclasses import dataclass

from sqlalchemy import bindparam, select

from paraph.store.tables import runs, targets
from paraph.store.transaction import Transaction

_STATUS = (
    select(targets.c.claims, targets.c.run, runs.c.state)
    .outerjoin(runs, runs.c.id == targets.c.run)
    .where(targets.c.id == bindparam("target"))
)
_TAKE = targets.update().where(targets.c.id == bindparam("target"), targets.c.claims == bindparam("seen"))
_FREE = targets.update().where(targets.c.id == bindparam("target"), targets.c.run == bindparam("holder"))


@dataclass(frozen=True)
class Status:
    claims: int = 0
    run: str | None = None
    state: str | None = None


def status(tx: Transaction, target: str | None) -> Status:
    row = None if target is None else tx.db.execute(_STATUS, {"target": target}).first()
    return Status(*row) if row else Status()


def take(tx: Transaction, target: str, run: str, seen: Status) -> bool:
    """Hold a target that was `seen` free, unless another run has claimed it since."""
    if not seen.claims and not status(tx, target).claims:
        tx.db.execute(targets.insert(), {"id": target, "run": run, "claims": 1})
        return True
    change = {"target": target, "seen": seen.claims, "run": run, "claims": seen.claims + 1}
    return tx.db.execute(_TAKE, change).rowcount == 1


def free(tx: Transaction, target: str, run: str) -> None:
    tx.db.execute(_FREE, {"target": target, "holder": run, "run": None})
