"""Passkeys: WebAuthn assertions whose challenge is the SHA-256 of the message."""

import hashlib
import json
from typing import Any
from urllib.parse import urlsplit

from webauthn import verify_authentication_response, verify_registration_response
from webauthn.helpers import (
    base64url_to_bytes,
    bytes_to_base64url,
    decode_credential_public_key,
    decoded_public_key_to_cryptography,
)
from webauthn.helpers.cose import COSEAlgorithmIdentifier
from webauthn.helpers.structs import AuthenticationCredential, AuthenticatorAssertionResponse

from paraph.domain.errors import Refused
from paraph.domain.people import PublicKey, Signature

ALGORITHMS = [
    COSEAlgorithmIdentifier.EDDSA,
    COSEAlgorithmIdentifier.ECDSA_SHA_256,
    COSEAlgorithmIdentifier.RSASSA_PKCS1_v1_5_SHA_256,
]
_LONGEST_ID = 1023


def challenge(message: bytes) -> bytes:
    return hashlib.sha256(message).digest()


def relying_party(origin: str) -> str:
    return urlsplit(origin).hostname or ""


def verify(key: PublicKey, message: bytes, signature: Signature) -> None:
    """Check an assertion, with user verification, made on a page of the key's host.

    The signature counter is not checked: synced passkeys keep none, and each message carries its own nonce.
    """
    try:
        client_data = _decode(signature.client_data)
        signed_on = _origin(client_data)
        if not _belongs(signed_on, key.relying_party):
            raise ValueError("it was made on another site")
        verify_authentication_response(
            credential=AuthenticationCredential(
                id=key.id,
                raw_id=_decode(key.id),
                response=AuthenticatorAssertionResponse(
                    client_data_json=client_data,
                    authenticator_data=_decode(signature.authenticator_data),
                    signature=_decode(signature.value),
                ),
            ),
            expected_challenge=challenge(message),
            expected_rp_id=relying_party(signed_on),
            expected_origin=signed_on,
            credential_public_key=_decode(key.public),
            credential_current_sign_count=0,
            require_user_verification=True,
        )
    except Exception as error:  # Malformed COSE and CBOR raise all kinds, not only the library's own.
        raise Refused(
            "bad_signature", f"The signature is not valid: {_cause(error)}.", "Sign again."
        ) from None


def check_origin(signature: Signature, origin: str) -> None:
    """What a server adds to the gate's own check: another port of its host is another site."""
    try:
        here = _origin(_decode(signature.client_data)) == origin
    except (ValueError, LookupError, AttributeError, RecursionError):
        here = False
    if not here:
        raise Refused("bad_signature", "The signature was not made on this site.", "Sign again.")


def register(credential: dict[str, Any], message: bytes, origin: str) -> PublicKey:
    """The key in a browser's answer to `navigator.credentials.create`.

    No attestation is checked, so that the key is on a device is the word of whoever held the invitation.
    """
    try:
        _origin(_decode(credential["response"]["clientDataJSON"]))
        made = verify_registration_response(
            credential=credential,
            expected_challenge=challenge(message),
            expected_rp_id=relying_party(origin),
            expected_origin=origin,
            require_user_verification=True,
            supported_pub_key_algs=ALGORITHMS,
        )
        decoded_public_key_to_cryptography(decode_credential_public_key(made.credential_public_key))
        if len(made.credential_id) > _LONGEST_ID:
            raise ValueError("its id is too long")
    except Exception as error:
        raise Refused(
            "bad_passkey", f"The passkey cannot be enrolled: {_cause(error)}.", "Try again, or use another."
        ) from None
    return PublicKey(
        id=bytes_to_base64url(made.credential_id),
        kind="passkey",
        public=bytes_to_base64url(made.credential_public_key),
        assurance="device",
        relying_party=relying_party(origin),
    )


def _decode(text: str | None) -> bytes:
    data = base64url_to_bytes(text or "")
    # The decoder skips stray characters, which would give one signature many spellings.
    if not data or bytes_to_base64url(data) != text:
        raise ValueError("a part of it is missing or is not base64url")
    return data


def _origin(client_data: bytes) -> str:
    fields = json.loads(client_data)
    if fields.get("crossOrigin") or "topOrigin" in fields:
        raise ValueError("it was made in a frame of another site")
    return str(fields["origin"])


def _belongs(origin: str, host: str | None) -> bool:
    local = host is not None and (host == "localhost" or host.endswith(".localhost"))
    return relying_party(origin) == host and urlsplit(origin).scheme in ("https", local and "http")


def _cause(error: Exception) -> str:
    text = str(error).partition(". See __cause__")[0].rstrip(".")[:120]
    if "challenge" in text:
        return "it was made for something else"
    return "it is malformed" if isinstance(error, LookupError | TypeError | AttributeError) else text
