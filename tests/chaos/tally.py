"""Holding what the bank and the clients saw against what the gate has stored."""

from collections import Counter
from itertools import pairwise

from sqlalchemy import text

from paraph import State
from paraph.store import runs

FAULTS = (
    "duplicates",
    "unauthorized",
    "lost",
    "double_bookings",
    "misreported",
    "unfinished",
    "audit_faults",
)
# A plan whose step is UNKNOWN waits, with its later steps, for that step to be settled.
_UNFINISHED = text("""
    SELECT count(*) FROM runs
    WHERE state IN ('NEW', 'AWAIT_CONFIRMATION', 'AWAIT_APPROVAL', 'READY', 'EXECUTING') AND NOT EXISTS (
        SELECT 1 FROM runs AS step WHERE step.state = 'UNKNOWN' AND step.parent IN (runs.id, runs.parent)
    )""")
_BOOKED = text(
    "SELECT title, starts, ends FROM bookings WHERE status = 'active' AND resource = 'jade' ORDER BY starts"
)
_THREE_HOURS = 3 * 3600 * 10**6


def unfinished(gate):
    with gate.database.read() as tx:
        return tx.db.scalar(_UNFINISHED)


def tally(gate, bank, clients):
    with gate.database.read() as tx:
        stored = runs.find(tx)
        booked = tx.db.execute(_BOOKED).all()
    effects = bank.paid + Counter(each.title for each in booked)
    statements = {(run.id, each.statement.nonce) for run in stored for each in run.decisions}
    unsigned = [
        each for each in booked if each.ends - each.starts >= _THREE_HOURS and not bank.signers[each.title]
    ]
    return {
        "runs": len(stored),
        "effects": effects.total(),
        "signatures": len(clients.statements),
        "unknown": sum(run.state is State.UNKNOWN for run in stored),
        "downstream_timeouts": bank.timeouts,
        "duplicates": effects.total() - len(effects),
        "unauthorized": len(bank.unauthorized) + len(unsigned),
        "lost": len(clients.proposals - {run.id for run in stored}) + len(clients.statements - statements),
        "double_bookings": sum(first.ends > second.starts for first, second in pairwise(booked)),
        "misreported": sum(_misreported(run, effects) for run in stored if run.action != "plan"),
        "unfinished": unfinished(gate),
        "audit_faults": len(gate.audit.verify().faults),
    }


def _misreported(run, effects):
    """Whether a finished run says otherwise than the world does."""
    reference = run.brief.intent.get("reference") or run.brief.intent["title"]
    return run.state.finished and (run.state is State.SUCCEEDED) != (reference in effects)
