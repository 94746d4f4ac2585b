"""Making and checking people's signatures."""

from paraph.domain.errors import Refused
from paraph.domain.people import PublicKey, Signature
from paraph.signing import sshsig


def verify(key: PublicKey, message: bytes, signature: Signature) -> None:
    """Raises a `ParaphError` unless `key` signed `message`. Says nothing of whose key it is."""
    if signature.key != key.id or key.kind != "ssh":
        raise Refused("bad_signature", "The signature was made with another key.", "Sign again.")
    sshsig.verify(key.public, message, signature.value)
