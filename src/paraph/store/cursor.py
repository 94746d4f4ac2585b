"""Following the log so that each event is read once, although ids may commit out of order."""

import json
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from sqlalchemy import ColumnElement, func, select

from paraph.domain.run import Event
from paraph.store import texts
from paraph.store.tables import events
from paraph.store.transaction import Transaction

# An id that has not appeared by then belonged to a transaction that was undone.
_AWAITED_FOR = timedelta(hours=1)
# Far more than can be on their way at once. A longer jump is a sequence's, after a crash or a restore.
_WIDEST_GAP = 2000


@dataclass(frozen=True)
class Cursor:
    name: str
    last: int
    gaps: dict[int, float]
    """The ids below `last` that were passed over, each with the time of that."""

    @classmethod
    def load(cls, tx: Transaction, name: str) -> Self | None:
        if (last := texts.value(tx.db, name)) is None:
            return None
        return cls(name, int(last), dict(json.loads(texts.value(tx.db, f"{name}.gaps") or "[]")))

    @staticmethod
    def start(tx: Transaction, name: str) -> None:
        texts.set_value(tx.db, name, str(tx.db.scalar(select(func.coalesce(func.max(events.c.id), 0)))))

    @property
    def _unread(self) -> ColumnElement[bool]:
        return (events.c.id > self.last) | events.c.id.in_(self.gaps)

    def is_behind(self, tx: Transaction) -> bool:
        return tx.db.scalar(select(events.c.id).where(self._unread).limit(1)) is not None

    def advance(self, tx: Transaction, limit: int) -> list[Event]:
        """The next events. They count as read once `tx` commits."""
        query = select(events.c.id, events.c.body).where(self._unread).order_by(events.c.id).limit(limit)
        found = [Event(id=row.id, **json.loads(row.body)) for row in tx.db.execute(query)]
        last, now = self.last, tx.now.timestamp()
        gaps = {id: since for id, since in self.gaps.items() if now - since < _AWAITED_FOR.total_seconds()}
        for event in found:
            gaps.pop(event.id, None)
            gaps |= dict.fromkeys(range(max(last + 1, event.id - _WIDEST_GAP), event.id), now)
            last = max(last, event.id)
        texts.set_value(tx.db, self.name, str(last))
        if gaps != self.gaps:
            texts.set_value(tx.db, f"{self.name}.gaps", json.dumps(list(gaps.items())))
        return found
