"""What an open page waits on, so that it stays current without a reload."""

import time

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import func, select

from paraph.domain.canonical import sha256
from paraph.store.tables import events
from paraph.web.changes import Changes
from paraph.web.pages.visit import Member, Visit

router = APIRouter()
_SECONDS = 25


def _version(visit: Member, run: str | None) -> str:
    if run:
        found = visit.run(run)
        state: object = found.state, found.updated_at, found.progress, len(found.decisions)
    else:
        with visit.gate.transaction() as tx:
            state = tx.db.scalar(select(func.max(events.c.id)))
    return sha256(f"{visit.csrf} {state}".encode())[:16]


@router.get("/changes")
async def next_change(visit: Visit, seen: str = "", run: str | None = None) -> dict[str, str]:
    """Answers once the run, or else the log, is other than `seen`; and in time for a page's clock anyway."""
    changes: Changes = visit.request.app.state.changes
    until = time.monotonic() + _SECONDS
    with changes.watch(run or None) as watch:
        while (version := await run_in_threadpool(_version, visit, run)) == seen:
            if not await watch.changed(until - time.monotonic()):
                break
    return {"version": version}
