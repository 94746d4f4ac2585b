"""Dialogues that wait for an answer. A finished one keeps only its run, and all go after a day."""

from datetime import timedelta

from sqlalchemy import Column, Index, LargeBinary, Table, Text

from paraph.store.instant import Instant
from paraph.store.tables import metadata, required
from paraph.store.transaction import Transaction

KEPT_FOR = timedelta(days=1)

dialogues = Table(
    "dialogues",
    metadata,
    Column("id", Text, primary_key=True),
    required("speaker", Text),
    required("updated_at", Instant),
    Column("state", LargeBinary),
    Column("run", Text),
    Index("dialogues_by_age", "updated_at"),
)


def keep(tx: Transaction, id: str, speaker: str, state: bytes | None, run: str | None) -> None:
    tx.db.execute(
        dialogues.delete().where((dialogues.c.id == id) | (dialogues.c.updated_at < tx.now - KEPT_FOR))
    )
    tx.db.execute(
        dialogues.insert(), {"id": id, "speaker": speaker, "updated_at": tx.now, "state": state, "run": run}
    )


def load(tx: Transaction, id: str, speaker: str) -> tuple[bytes | None, str | None]:
    """Its state if it still waits, or else its run. Neither, if the speaker has no such dialogue."""
    fresh = dialogues.c.updated_at >= tx.now - KEPT_FOR
    row = tx.db.execute(
        dialogues.select().where(dialogues.c.id == id, dialogues.c.speaker == speaker, fresh)
    ).first()
    return (row.state, row.run) if row else (None, None)
