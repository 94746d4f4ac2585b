"""Rebuilding the tree from the events, and naming the first place where it is not what was signed."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, func, select

from paraph.audit.inspection.findings import Broken, as_stored
from paraph.audit.sealing import KEY_EVENTS
from paraph.domain.errors import Invalid
from paraph.domain.run import Event
from paraph.proof.checkpoint import Checkpoint
from paraph.proof.history import parse_event
from paraph.proof.keys import GateKey
from paraph.proof.merkle import HASH_BYTES, Frontier, leaf_hash
from paraph.proof.trust import Trust
from paraph.store.tables import events
from paraph.store.tree import checkpoints, leaves

_PAGE = 2000
# How far a wrong clock may date an event before the checkpoint that it follows.
_SKEW = timedelta(minutes=10)
_OUT_OF_TURN = "it is dated before events that were sealed without it"
_LONG_AGO = datetime.min.replace(tzinfo=UTC)
_EVENTS = as_stored(events)
_NOTES = select(checkpoints.c.size, checkpoints.c.note)


class Walk:
    def __init__(
        self, db: Connection, gate: str, since: Checkpoint | None, advance: Callable[[int], None]
    ) -> None:
        self.size: int = db.scalar(select(func.max(checkpoints.c.size))) or 0
        self.notices: list[str] = []
        self._db, self._gate, self._since, self._advance = db, gate, since, advance
        self._tree = Frontier()
        self._keys: list[GateKey] = []
        self._vouching: list[GateKey] = []
        """Keys since replaced, which must also sign the next checkpoint."""
        self._suspect: Broken | None = None
        self._signed = 0
        self._latest = self._signed_after = _LONG_AGO
        self._backdated = False

    def events(self) -> Iterator[Event]:
        """The sealed events in the tree's order, and then the others. Raises `Broken`."""
        if self._since and self._since.gate != self._gate:
            why = f"The checkpoint that was kept is of {self._since.gate[:80]}, and this is {self._gate}"
            raise Broken("wrong_gate", f"{why}: it is the wrong file, or the log was replaced.")
        for start in range(0, self.size, _PAGE):
            yield from self._page(start, min(start + _PAGE, self.size))
        self._check_end()
        waiting = _EVENTS.where(events.c.leaf.is_(None)).order_by(events.c.leaf, events.c.id)
        with self._db.execute(waiting.execution_options(yield_per=_PAGE)) as found:
            for rows in found.partitions():
                yield from map(self._read, rows)
                self._advance(len(rows))

    def _page(self, start: int, end: int) -> Iterator[Event]:
        def rows(query: Any, column: ColumnElement[Any], shift: int = 0) -> Sequence[Row[Any]]:
            return self._db.execute(query.where(column >= start + shift, column < end + shift)).all()

        found = rows(_EVENTS.order_by(events.c.leaf, events.c.id.desc()), events.c.leaf)
        placed = {row.leaf: row for row in found}
        stored = {row.leaf: row for row in rows(select(leaves), leaves.c.leaf)}
        notes = {row.size: row.note for row in rows(_NOTES, checkpoints.c.size, 1)}
        for leaf in range(start, end):
            row, sealed = placed.get(leaf), stored.get(leaf)
            if row is None or not isinstance(row.body, bytes):
                raise self._suspect or self._out_of_place(leaf, row, sealed)
            hashes = self._tree.append(row.body)
            if not self._suspect and (sealed is None or (sealed.event, sealed.hashes) != (row.id, hashes)):
                self._suspect = self._out_of_place(leaf, row, sealed)
            event = None if self._suspect else self._read(row)
            if leaf + 1 in notes:
                self._check_note(notes[leaf + 1])
            if self._since and self._since.size == leaf + 1:
                self._check_since(self._since)
            if event:
                yield event
        for row in found:
            if placed[row.leaf] is not row or not isinstance(row.leaf, int):
                raise self._suspect or _event_fault("inserted", row.id, None)
        self._advance(end - start)

    def _out_of_place(self, leaf: int, row: Row[Any] | None, sealed: Row[Any] | None) -> Broken:
        """The stored hashes are not believed. They only help to say what happened."""

        def there(condition: ColumnElement[bool]) -> bool:
            return bool(self._db.scalar(select(exists().where(condition))))

        if sealed is None:
            return _event_fault("edited" if row else "removed", row.id if row else None, leaf)
        if not there(events.c.id == sealed.event) and not (row and _same(row, sealed)):
            return _event_fault("removed", sealed.event, leaf)
        if row is None or (row.id != sealed.event and _same(row, sealed)):
            return _event_fault("reordered", sealed.event, leaf)
        if not there(leaves.c.event == row.id):
            return _event_fault("inserted", row.id, leaf)
        own = leaf_hash(row.body) if isinstance(row.body, bytes) else b""
        moved = there((func.substr(leaves.c.hashes, 1, HASH_BYTES) == own) & (leaves.c.leaf != leaf))
        return _event_fault("reordered" if moved else "edited", row.id, leaf)

    def _read(self, row: Row[Any]) -> Event:
        try:
            event = parse_event(row.id, row.body)
            head = (event.type, event.actor, event.run, event.subject, event.at)
            genuine = head == (row.type, row.actor, row.run, row.subject, row.at)
            if genuine and event.type in KEY_EVENTS:
                self._new_key(event, sealed=row.leaf is not None)
        except (Invalid, ValueError, TypeError, LookupError, AttributeError):
            genuine = False
        if not genuine:
            raise _event_fault("inserted" if row.leaf is None else "edited", row.id, row.leaf)
        self._check_date(event, sealed=row.leaf is not None)
        return event

    def _check_date(self, event: Event, *, sealed: bool) -> None:
        """No signature covers an event until it is sealed, but one that was slipped in is out of its turn."""
        early = self._signed_after - event.at
        one_clock = self._db.dialect.name == "sqlite"
        if not sealed and early > (timedelta() if one_clock else _SKEW):
            raise Broken("event_inserted", f"Event {event.id} was inserted: {_OUT_OF_TURN}.", event.id)
        if early > _SKEW and not self._backdated:
            self._backdated = True
            self.notices.append(f"Event {event.id} was inserted, or a clock was wrong: {_OUT_OF_TURN}.")
        self._latest = event.at

    def _new_key(self, event: Event, *, sealed: bool) -> None:
        # A rotation commits with its checkpoint. Without one, any log could end by naming the real key.
        if self._keys and not sealed:
            raise ValueError
        if event.subject != self._gate or (event.type == "gate.created") == bool(self._keys):
            raise ValueError
        if event.data.get("lost"):
            self.notices.append(f"Event {event.id} replaced the gate's key without the old key's signature.")
        else:
            self._vouching += self._keys[-1:]
        self._keys.append(GateKey.from_ssh(self._gate, event.data["key"]))

    def _check_note(self, note: str) -> None:
        size, suspect = self._tree.size, self._suspect
        try:
            signed = Checkpoint.parse(str(note))
        except Invalid:
            raise suspect or Broken("bad_checkpoint", f"The checkpoint at {size} cannot be read.") from None
        if (signed.size, signed.root) != (size, self._tree.root):
            leaves_since = f"leaves {self._signed} to {size - 1}"
            raise suspect or Broken(
                "root_mismatch",
                f"The checkpoint at {size} does not match: it, or one of {leaves_since}, was changed.",
                leaf=self._signed,
            )
        if suspect and suspect.finding.code == "event_edited":
            leaf = suspect.finding.leaf
            raise Broken("tree_damaged", f"The stored hashes of leaf {leaf} are wrong.", leaf=leaf)
        if suspect:
            raise suspect
        if not self._keys or not all(signed.signed_by([key]) for key in (*self._vouching, self._keys[-1])):
            raise Broken("bad_checkpoint", f"The gate's key did not sign the checkpoint at {size}.")
        self._vouching, self._signed, self._signed_after = [], size, self._latest

    def _check_since(self, kept: Checkpoint) -> None:
        if kept.root != self._tree.root:
            why = f"The first {kept.size} events are not those of the checkpoint that was kept"
            raise self._suspect or Broken("log_rebuilt", f"{why}: the log was rebuilt.")

    def _check_end(self) -> None:
        db, kept = self._db, self._since
        if db.scalar(select(exists().where(leaves.c.leaf >= self.size))):
            raise Broken("bad_checkpoint", f"The checkpoints after {self.size} were removed.")
        for outside in (events.c.leaf < 0, events.c.leaf >= self.size):
            if row := db.execute(_EVENTS.where(outside).order_by(events.c.leaf).limit(1)).first():
                raise _event_fault("inserted", row.id, None)
        if kept and kept.size > self.size:
            why = f"It has {self.size} sealed events, and the checkpoint that was kept has {kept.size}."
            raise Broken("log_cut_short", f"The log was cut short. {why}", leaf=self.size)

    def check_keys(self, held: Sequence[GateKey], trust: Trust | None) -> None:
        """So far the log has only vouched for itself."""
        if not self._keys:
            raise _event_fault("removed", None, 0)
        if self._since and not self._since.signed_by(self._keys):
            raise Broken("bad_checkpoint", "No key of this log signed the checkpoint that was kept.")
        # The present key signed the latest checkpoint, and so vouches for every key before it.
        if trust and self._keys[-1] not in trust.keys:
            why = "The log's present key is not in the trust file"
            raise Broken("unknown_gate_key", f"{why}: it is another log, or the key was rotated since.")
        if trust and not set(trust.keys) <= set(self._keys):
            why = "The trust file names a key of the gate that the log does not"
            raise Broken("unknown_gate_key", f"{why}: the log was cut short or rebuilt.")
        if held and self._keys[-1] not in held:
            why = "The log's present key is not the one in gate.key"
            raise Broken("unknown_gate_key", f"{why}: the log was rebuilt, or that file is out of date.")
        if not held and not trust:
            self.notices.append(
                "With no gate.key here, the log's own word was taken for its key: give --trust."
            )


def _same(row: Row[Any], sealed: Row[Any]) -> bool:
    both = isinstance(row.body, bytes) and isinstance(sealed.hashes, bytes)
    return both and sealed.hashes[:HASH_BYTES] == leaf_hash(row.body)


def _event_fault(how: str, id: int | None, leaf: int | None) -> Broken:
    name = "An event" if id is None else f"Event {id}"
    return Broken(f"event_{how}", f"{name}{'' if leaf is None else f' (leaf {leaf})'} was {how}.", id, leaf)
