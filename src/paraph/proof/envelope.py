"""DSSE envelopes, which the gate's key signs."""

import json
from collections.abc import Iterable
from typing import Literal

from pydantic import Field, ValidationError

from paraph.domain.canonical import parse_json
from paraph.domain.errors import Invalid, Refused
from paraph.domain.value import Value, describe
from paraph.proof.keys import GateKey, GateSigner, decode, encode

IN_TOTO: Literal["application/vnd.in-toto+json"] = "application/vnd.in-toto+json"


class _Signature(Value):
    keyid: str
    sig: str


class _Envelope(Value):
    payloadType: Literal["application/vnd.in-toto+json"]
    payload: str
    signatures: tuple[_Signature, ...] = Field(min_length=1, max_length=16)


def _signed_bytes(payload: bytes) -> bytes:
    return b"DSSEv1 %d %b %d %b" % (len(IN_TOTO), IN_TOTO.encode(), len(payload), payload)


def wrap(payload: bytes, signer: GateSigner) -> bytes:
    signature = _Signature(keyid=signer.key.id.hex(), sig=encode(signer.sign(_signed_bytes(payload))))
    envelope = _Envelope(payloadType=IN_TOTO, payload=encode(payload), signatures=(signature,))
    return json.dumps(envelope.model_dump()).encode()


def unwrap(data: bytes | str, keys: Iterable[GateKey], what: str) -> bytes:
    """The payload, if one of `keys` signed it. Nothing in the payload is read before that."""
    try:
        envelope = _Envelope.model_validate(parse_json(data))
        payload = decode(envelope.payload)
        signatures = {each.keyid: decode(each.sig) for each in envelope.signatures}
    except (Invalid, ValueError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else getattr(error, "message", error)
        raise Invalid(
            f"malformed_{what}",
            f"This is not a {what}: {str(cause).rstrip('.')}.",
            "Give the whole file, as Paraph wrote it.",
        ) from None
    named = [key for key in keys if key.id.hex() in signatures]
    if not named:
        raise Refused(
            "unknown_gate_key",
            f"The {what} is signed by a key that is not in the trust file.",
            "It is from another gate, or the gate's key was rotated and you need a new trust file.",
        )
    if not any(key.signed(_signed_bytes(payload), signatures[key.id.hex()]) for key in named):
        raise Refused(
            "bad_gate_signature", f"The {what} was changed after the gate signed it.", "Do not rely on it."
        )
    return payload
