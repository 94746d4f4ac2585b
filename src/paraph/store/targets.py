"""One run at a time on each target."""

from collections.abc import Callable

from sqlalchemy import bindparam, select

from paraph.core.snapshot import Target
from paraph.domain.canonical import sha256
from paraph.domain.states import State
from paraph.store.prepared import Prepared
from paraph.store.tables import runs, targets
from paraph.store.transaction import Transaction

# PostgreSQL cannot index a value of more than about 2,700 bytes.
LONGEST_INDEXED = 500
_THIS = targets.c.id == bindparam("target")
_STATUS = Prepared(
    select(targets.c.claims, targets.c.run, runs.c.state, runs.c.due)
    .outerjoin(runs, runs.c.id == targets.c.run)
    .where(_THIS)
)
_ADD = Prepared(targets.insert())
_TAKE = Prepared(targets.update().where(_THIS))
_FREE = Prepared(targets.update().where(_THIS, targets.c.run == bindparam("holder")))


def row_id(target: str) -> str:
    return target if len(target) <= LONGEST_INDEXED else f"sha256:{sha256(target.encode())}"


def ask_for(tx: Transaction, target: str | None) -> Callable[[], Target]:
    rows = list if target is None else tx.query(_STATUS, target=row_id(target))

    def status() -> Target:
        for row in rows():
            lapsed = row.state == State.EXECUTING and row.due is not None and row.due <= tx.now
            return Target(row.claims, row.run, unknown=lapsed or row.state == State.UNKNOWN)
        return Target()

    return status


def take(tx: Transaction, target: str, run: str, claims: int) -> None:
    if claims == 1:
        tx.send(_ADD, {"id": row_id(target), "run": run, "claims": claims})
    else:
        tx.send(_TAKE, {"target": row_id(target), "run": run, "claims": claims})


def free(tx: Transaction, target: str, run: str) -> None:
    tx.send(_FREE, {"target": row_id(target), "holder": run, "run": None})
