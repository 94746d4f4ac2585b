"""Making and checking people's signatures."""

from functools import lru_cache

from paraph.domain.errors import Refused
from paraph.domain.people import PublicKey, Signature
from paraph.signing import sshsig


# The claim checks again the bytes that this process has just accepted. Only a success is remembered.
@lru_cache(maxsize=256)
def verify(key: PublicKey, message: bytes, signature: Signature) -> None:
    """Raises a `ParaphError` unless `key` signed `message`. Says nothing of whose key it is."""
    if signature.key != key.id:
        raise Refused("bad_signature", "The signature was made with another key.", "Sign again.")
    if key.kind == "passkey":
        from paraph.signing import passkey  # Slow to import, and most commands never meet a passkey.

        passkey.verify(key, message, signature)
    elif signature.authenticator_data is not None or signature.client_data is not None:
        raise Refused("bad_signature", "An SSH signature has no passkey fields.", "Sign again.")
    else:
        sshsig.verify(key.public, message, signature.value)
