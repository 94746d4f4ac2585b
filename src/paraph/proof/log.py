"""A checkpoint that a pinned key signed, and the events that can be proved under it."""

from dataclasses import dataclass
from typing import Self

from paraph.domain.run import Event
from paraph.proof import merkle
from paraph.proof.checkpoint import Checkpoint
from paraph.proof.history import need, parse_event, refused
from paraph.proof.keys import decode
from paraph.proof.receipt import Entry
from paraph.proof.trust import Trust


@dataclass(frozen=True)
class Log:
    checkpoint: Checkpoint

    @classmethod
    def open(cls, gate: str, note: str, trust: Trust) -> Self:
        checkpoint = Checkpoint.parse(note)
        need(gate == checkpoint.gate == trust.gate, "wrong_gate", "It names another gate.")
        need(checkpoint.signed_by(trust.keys), "bad_checkpoint", "No pinned key signed its checkpoint.")
        return cls(checkpoint)

    def event(self, entry: Entry) -> Event:
        """The entry's event, with its place in the log as its id."""
        tree, leaf = self.checkpoint, merkle.leaf_hash(entry.event.encode())
        try:
            if merkle.includes(tree.root, tree.size, entry.index, leaf, [*map(decode, entry.proof)]):
                return parse_event(entry.index, entry.event)
        except ValueError:
            pass
        raise refused("not_in_log", f"What it gives as leaf {entry.index} is not an event of the log.")
