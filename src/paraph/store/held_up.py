"""Which run's unknown outcome a run waits behind. It tells people; `repeats.check_known` decides."""

from sqlalchemy import and_, bindparam, or_, select, text

from paraph.core.record import Record
from paraph.domain.authority import PLAN
from paraph.domain.states import WAITING
from paraph.store.prepared import Prepared
from paraph.store.tables import runs
from paraph.store.transaction import Transaction

_part, _other = runs.alias("part"), runs.alias("other")
_UNKNOWN = and_(
    text("other.state IN ('UNKNOWN', 'EXECUTING')"),
    or_(text("other.state = 'UNKNOWN'"), _other.c.due <= bindparam("now")),
)
_ALIKE = or_(_other.c.fingerprint == _part.c.fingerprint, _other.c.target == _part.c.target)
_IN_THE_WAY = select(_other.c.id).where(_UNKNOWN, _ALIKE).order_by(_other.c.seq)
_OF_RUN = Prepared(_IN_THE_WAY.where(_part.c.id == bindparam("id")))
_OF_STEPS = _IN_THE_WAY.where(_part.c.parent == bindparam("id"))
_OF_ANY_STEP = Prepared(_OF_STEPS)
# A step whose own outcome is unknown is like itself.
_OF_PRESENT_STEP = Prepared(_OF_STEPS.where(text("part.state IN ('READY', 'UNKNOWN')")))


def held_by(tx: Transaction, run: Record) -> str | None:
    if run.running_plan:
        query = _OF_PRESENT_STEP
    elif run.state in WAITING:
        query = _OF_ANY_STEP if run.action == PLAN else _OF_RUN
    else:
        return None
    return next((row.id for row in tx.query(query, id=run.id, now=tx.now)()), None)
