"""Changes to a locked workspace that still wait for their second admin."""

from typing import Any

from paraph.builtins.operations import Operation, name_of
from paraph.domain.authority import CHANGE
from paraph.domain.states import WAITING
from paraph.gate import signed_files
from paraph.store import runs, tables
from paraph.store.transaction import Transaction


def of(tx: Transaction, operation: Operation) -> dict[str, dict[str, Any]]:
    """The arguments of each waiting change of one kind, by its run."""
    if not signed_files.digest(tx.db):
        return {}
    run = tables.runs.c
    waiting = run.state.in_([state.value for state in WAITING]), run.action == CHANGE, run.due > tx.now
    return {
        each.id: each.brief.intent["arguments"]
        for each in runs.find(tx, *waiting)
        if each.brief and each.brief.intent["operation"] == name_of(operation)
    }


def holds_secret(tx: Transaction, operation: Operation, digest: str) -> bool:
    return any(each.get("digest") == digest for each in of(tx, operation).values())
