"""The Merkle tree of RFC 6962: its hashes, which of them make up a proof, and checking a proof."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

HASH_BYTES = 32
Span = tuple[int, int]
"""The leaves from the first number up to, and not including, the second."""


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\x00" + data).digest()


def _parent(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def fold(hashes: Sequence[bytes]) -> bytes:
    """The hash of a span, from the hashes of its `subtrees`."""
    if not hashes:
        return sha256().digest()
    total = hashes[-1]
    for left in hashes[-2::-1]:
        total = _parent(left, total)
    return total


class Frontier:
    """All that is needed of a tree to add to it: the hashes of `subtrees((0, size))`."""

    def __init__(self, size: int = 0, hashes: Iterable[bytes] = ()) -> None:
        self.size = size
        self.hashes = list(hashes)

    def append(self, data: bytes) -> bytes:
        """Add a leaf. Returns the joined hashes of the subtrees that end with it, its own first."""
        completed = [leaf_hash(data)]
        while self.size >> (len(completed) - 1) & 1:
            completed.append(_parent(self.hashes.pop(), completed[-1]))
        self.hashes.append(completed[-1])
        self.size += 1
        return b"".join(completed)

    @property
    def root(self) -> bytes:
        return fold(self.hashes)


def subtrees(span: Span) -> list[tuple[int, int]]:
    """The perfect subtrees that make up a span, left to right, each as its last leaf and its height."""
    start, end = span
    found = []
    while start < end:
        height = (end - start).bit_length() - 1
        start += 1 << height
        found.append((start - 1, height))
    return found


def _middle(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def inclusion_spans(index: int, size: int) -> list[Span]:
    """The spans whose hashes prove a leaf, from its sibling upwards."""
    start, end, spans = 0, size, []
    while end - start > 1:
        middle = _middle(start, end)
        spans.append((middle, end) if index < middle else (start, middle))
        start, end = (start, middle) if index < middle else (middle, end)
    return spans[::-1]


def consistency_spans(old: int, new: int) -> list[Span]:
    """The spans whose hashes prove that a tree of `new` leaves extends one of `old`, which is not 0."""
    start, end, spans = 0, new, []
    while old < end:
        middle = _middle(start, end)
        spans.append((middle, end) if old <= middle else (start, middle))
        start, end = (start, middle) if old <= middle else (middle, end)
    # Where the old tree is one subtree of the new, the verifier already has its hash.
    return (spans if start == 0 else [*spans, (start, end)])[::-1]


def includes(root: bytes, size: int, index: int, leaf: bytes, proof: Sequence[bytes]) -> bool:
    """Whether `proof` shows the leaf hash `leaf` at `index` in the tree with this root and size."""
    if not 0 <= index < size or not _fits([leaf, *proof], len(spans := inclusion_spans(index, size)) + 1):
        return False
    for (start, _), sibling in zip(spans, proof, strict=True):
        leaf = _parent(leaf, sibling) if start > index else _parent(sibling, leaf)
    return leaf == root


def extends(root: bytes, size: int, old_root: bytes, old: int, proof: Sequence[bytes]) -> bool:
    """Whether `proof` shows that the tree of `size` leaves begins with the tree of `old` leaves."""
    if not 0 < old <= size or not _fits(proof, len(spans := consistency_spans(old, size))):
        return False
    steps = list(zip(spans, proof, strict=True))
    before = after = steps.pop(0)[1] if spans and spans[0][1] == old else old_root
    for (start, _), sibling in steps:
        if start < old:
            before, after = _parent(sibling, before), _parent(sibling, after)
        else:
            after = _parent(after, sibling)
    return (before, after) == (old_root, root)


def _fits(hashes: Sequence[bytes], count: int) -> bool:
    return len(hashes) == count and all(len(each) == HASH_BYTES for each in hashes)
