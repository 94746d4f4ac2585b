"""What the limits on one proposer are checked against, as one row."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import bindparam, exists, func, select, text

from paraph.store.prepared import Prepared
from paraph.store.tables import events, runs
from paraph.store.transaction import Transaction

_MINUTE = timedelta(minutes=1)


def _events(types: str, *more: Any) -> Any:
    # Bounded on both sides, so that a clock which is put back does not crowd an hour into one minute.
    when = events.c.at.between(bindparam("since"), bindparam("until"))
    mine = events.c.actor == bindparam("proposer")
    return select(func.count()).where(mine, text(f"type IN ({types})"), when, *more).scalar_subquery()


_OPEN = select(func.count()).where(runs.c.proposer == bindparam("proposer"), runs.c.due > bindparam("now"))
# A background run is first received and later proposed, and must not count twice.
_later = events.alias("later")
_NOT_YET_PROPOSED = ~exists().where(_later.c.run == events.c.run, text("later.type = 'run.proposed'"))
# While it has a lease, `_OPEN` counts it.
_TO_GATHER = select(func.count()).where(
    text("state = 'NEW' AND parent IS NULL"),
    runs.c.proposer == bindparam("proposer"),
    runs.c.due.is_(None) | (runs.c.due <= bindparam("now")),
)
_USAGE = Prepared(
    select(
        _events("'run.proposed', 'proposal.refused'").label("proposed"),
        _events("'run.received'", _NOT_YET_PROPOSED).label("received"),
        _OPEN.scalar_subquery().label("open"),
        _TO_GATHER.scalar_subquery().label("to_gather"),
        # Asked whether any run is overdue, PostgreSQL expects to meet one soon, and reads the whole table.
        select(func.min(runs.c.due)).where(runs.c.due.is_not(None)).scalar_subquery().label("first_due"),
    )
)


class Usage(NamedTuple):
    last_minute: int
    open: int
    overdue: bool
    """Whether anybody's run is past its time."""


def ask_for(tx: Transaction, proposer: str, now: datetime) -> Callable[[], Usage]:
    since = now - _MINUTE + timedelta.resolution
    rows = tx.query(_USAGE, proposer=proposer, now=now, since=since, until=now + _MINUTE)

    def usage() -> Usage:
        [row] = rows()
        return Usage(
            row.proposed + row.received,
            row.open + row.to_gather,
            row.first_due is not None and row.first_due <= now,
        )

    return usage
