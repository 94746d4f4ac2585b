"""A transaction, with the events and blobs that commit in it."""

import secrets
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import Connection

from paraph.domain.canonical import canonical, iso, sha256
from paraph.store.prepared import Prepared
from paraph.store.tables import blobs, events

T = TypeVar("T")
_INSERT_BLOB = Prepared(blobs.insert())
_INSERT_EVENT = Prepared(events.insert().inline())


class Transaction:
    def __init__(self, db: Connection, now: datetime) -> None:
        self.db = db
        self.now = now
        """The one reading of the clock that every check in this transaction uses."""
        self.events: list[dict[str, Any]] = []
        self._written = 0
        self._recalled: dict[tuple[str, str], Any] = {}
        self._blobs: list[dict[str, Any]] = []

    def log(
        self, type: str, actor: str | None, *, run: str | None = None, subject: str | None = None, **data: Any
    ) -> None:
        """Add an event. The log cannot be erased, so `data` cites people's own text only by digest."""
        if not type.startswith("run."):
            self._recalled.clear()
        head = {"type": type, "actor": actor, "run": run, "subject": subject}
        body = canonical({"format": 1, "at": iso(self.now), "data": data} | head)
        self.events.append(head | {"at": self.now, "body": body})

    def recall(self, kind: str, id: str, read: Callable[[], T]) -> T:
        """Read a person, a key or the named values once. A change is an event, which has it read again."""
        if self._recalled.get((kind, id)) is None:
            self._recalled[kind, id] = read()
        found: T = self._recalled[kind, id]
        return found

    def put(self, run: str, kind: str, data: bytes, *, salted: bool = True) -> str:
        """Keep a blob and return its digest. Briefs and statements carry their own salt."""
        salt = secrets.token_bytes(16) if salted else b""
        digest = sha256(salt + data)
        self._blobs.append({"run": run, "digest": digest, "kind": kind, "salt": salt, "data": data})
        return digest

    def flush(self) -> None:
        """Write the blobs and events so far, so that this transaction can read them."""
        if self._blobs:
            _INSERT_BLOB.run(self.db, *self._blobs)
            self._blobs = []
        if unwritten := self.events[self._written :]:
            _INSERT_EVENT.run(self.db, *unwritten)
            self._written = len(self.events)
