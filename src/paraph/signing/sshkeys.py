"""SSH public keys: Ed25519, ECDSA, RSA, and the two kinds that live on a security key."""

import base64
import hashlib
from dataclasses import dataclass
from functools import lru_cache

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from paraph.domain.errors import Invalid
from paraph.domain.people import PublicKey
from paraph.signing.wire import Reader

CURVES: dict[str, tuple[ec.EllipticCurve, hashes.HashAlgorithm]] = {
    "nistp256": (ec.SECP256R1(), hashes.SHA256()),
    "nistp384": (ec.SECP384R1(), hashes.SHA384()),
    "nistp521": (ec.SECP521R1(), hashes.SHA512()),
}
_ED25519 = ("ssh-ed25519", "sk-ssh-ed25519@openssh.com")
_ECDSA = {f"ecdsa-sha2-{curve}": curve for curve in CURVES} | {
    "sk-ecdsa-sha2-nistp256@openssh.com": "nistp256"
}
_RSA_BITS = range(2048, 16385)

Verifier = ed25519.Ed25519PublicKey | ec.EllipticCurvePublicKey | rsa.RSAPublicKey


@dataclass(frozen=True)
class SshKey:
    type: str
    blob: bytes
    verifier: Verifier
    application: bytes | None
    """Set for a security key, which signs it along with the message."""

    @property
    def public_key(self) -> PublicKey:
        fingerprint = base64.b64encode(hashlib.sha256(self.blob).digest()).decode().rstrip("=")
        return PublicKey(
            id=f"SHA256:{fingerprint}",
            kind="ssh",
            public=f"{self.type} {base64.b64encode(self.blob).decode()}",
            assurance="software" if self.application is None else "device",
        )

    @property
    def ecdsa(self) -> ec.ECDSA:
        return ec.ECDSA(CURVES[_ECDSA[self.type]][1])


@lru_cache(maxsize=1024)
def parse_key(line: str) -> SshKey:
    """Read the one line of a `.pub` file."""
    try:
        if "PRIVATE KEY" in line:
            raise ValueError("it is a private key")
        if len(line.strip().splitlines()) != 1 or len(line.split()) < 2:
            raise ValueError("it is not one line of the form TYPE KEY [COMMENT]")
        named, encoded = line.split()[:2]
        key = _from_blob(base64.b64decode(encoded, validate=True))
        if key.type != named:
            raise ValueError("its type does not match its data")
    except ValueError as error:
        raise Invalid(
            "invalid_key",
            f"This is not a usable SSH public key: {error}.",
            "Give the .pub file of a key made by `ssh-keygen -t ed25519` or `-t ed25519-sk`.",
        ) from None
    return key


def _from_blob(blob: bytes) -> SshKey:
    reader = Reader(blob)
    kind = reader.field().decode("ascii")
    verifier: Verifier
    if kind in _ED25519:
        verifier = ed25519.Ed25519PublicKey.from_public_bytes(reader.field())
    elif kind in _ECDSA:
        if reader.field() != _ECDSA[kind].encode():
            raise ValueError("its curve does not match its type")
        verifier = ec.EllipticCurvePublicKey.from_encoded_point(CURVES[_ECDSA[kind]][0], reader.field())
    elif kind == "ssh-rsa":
        exponent, modulus = reader.integer(), reader.integer()
        if min(exponent, modulus) < 3 or modulus.bit_length() not in _RSA_BITS:
            raise ValueError("an RSA key needs 2048 to 16384 bits")
        verifier = rsa.RSAPublicNumbers(exponent, modulus).public_key()
    else:
        raise ValueError(f"the type {kind[:60]!r} is not supported")
    application = reader.field() if kind.startswith("sk-") else None
    reader.end()
    return SshKey(kind, blob, verifier, application)
