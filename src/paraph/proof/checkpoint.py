"""A signed size and root of the log: a C2SP tlog-checkpoint in a signed note."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from paraph.domain.errors import Invalid
from paraph.proof.keys import GateKey, GateSigner, decode, encode

_LINE = r"[^\x00-\x1f\ud800-\udfff]+"
_BODY = re.compile(rf"({_LINE})\n(0|[1-9][0-9]{{0,17}})\n([A-Za-z0-9+/]{{43}}=)\n(?:{_LINE}\n)*")
_SIGNATURE = re.compile(r"— ([^\s+]+) ([A-Za-z0-9+/=]{8,})")
_MOST_SIGNATURES = 100


def sign(size: int, root: bytes, *signers: GateSigner) -> str:
    gate = signers[0].key.gate
    body = f"{gate}\n{size}\n{encode(root)}\n"
    lines = (f"— {gate} {encode(each.key.id + each.sign(body.encode()))}\n" for each in signers)
    return f"{body}\n{''.join(lines)}"


@dataclass(frozen=True)
class Checkpoint:
    """What a note claims. Rely on it only once `signed_by` holds."""

    gate: str
    size: int
    root: bytes
    body: bytes
    signatures: tuple[tuple[str, bytes], ...]

    @classmethod
    def parse(cls, note: str) -> Self:
        body, _, rest = note.partition("\n\n")
        *lines, last = rest.split("\n", _MOST_SIGNATURES)
        try:
            if not (found := _BODY.fullmatch(body + "\n")):
                raise ValueError("it does not start with an origin, a size and a root, one to a line")
            signatures = [each for each in map(_SIGNATURE.fullmatch, lines) if each]
            if last or not lines or len(signatures) < len(lines):
                raise ValueError("it does not end with a blank line and lines of signatures")
            named = tuple((each[1], decode(each[2])) for each in signatures)
            return cls(found[1], int(found[2]), decode(found[3]), found[0].encode(), named)
        except ValueError as error:
            raise Invalid(
                "malformed_checkpoint",
                f"This is not a checkpoint: {error}.",
                "Give the whole output of `paraph audit checkpoint`.",
            ) from None

    def signed_by(self, keys: Iterable[GateKey]) -> bool:
        """Signatures by other keys, such as a witness's, are passed over."""
        return any(
            name == self.gate == key.gate and value[:4] == key.id and key.signed(self.body, value[4:])
            for key in keys
            for name, value in self.signatures
        )
