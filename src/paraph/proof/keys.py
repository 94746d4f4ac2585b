"""The gate's Ed25519 key, named and written as C2SP signed-note has it."""

import base64
import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from paraph.domain.errors import Invalid
from paraph.signing.sshkeys import parse_key

_ED25519 = b"\x01"
_TEXT = re.compile(r"([!-*,-~]+)\+[0-9a-f]{8}\+([A-Za-z0-9+/]{44})")


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def decode(text: str) -> bytes:
    """Raises ValueError unless `text` is the one way in which standard base64 writes its bytes."""
    data = base64.b64decode(text, validate=True)
    if encode(data) != text:
        raise ValueError("its base64 is not canonical")
    return data


@dataclass(frozen=True)
class GateKey:
    gate: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `GATE+ID+KEY`, which is what `str` gives."""
        found = _TEXT.fullmatch(text)
        if found and str(key := cls(found[1], decode(found[2])[1:])) == text:
            return key
        raise Invalid("malformed_trust", f"{text[:120]!r} is not a gate's key.", "Copy it again, whole.")

    @classmethod
    def from_ssh(cls, gate: str, line: str) -> Self:
        """The log gives the key as the line of its `.pub` file."""
        return cls(gate, parse_key(line).blob[-32:])

    @cached_property
    def id(self) -> bytes:
        return hashlib.sha256(self.gate.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.gate}+{self.id.hex()}+{encode(_ED25519 + self.public)}"

    def signed(self, message: bytes, signature: bytes) -> bool:
        try:
            Ed25519PublicKey.from_public_bytes(self.public).verify(signature, message)
        except InvalidSignature:
            return False
        return True


class GateSigner:
    def __init__(self, gate: str, private: Ed25519PrivateKey) -> None:
        self.key = GateKey(gate, private.public_key().public_bytes_raw())
        self.sign = private.sign
