import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from webauthn.helpers import base64url_to_bytes, bytes_to_base64url

from paraph import signing
from paraph.domain.errors import Refused
from paraph.signing import passkey
from tests.signing.authenticator import PRESENT, VERIFIED, Passkey

ORIGIN = "https://paraph.example"
KEY = Passkey(ORIGIN)
CHALLENGE = bytes_to_base64url(hashlib.sha256(b"enrol").digest())


def test_a_registered_key_alone_verifies_its_signature_offline():
    public = passkey.register(KEY.create(CHALLENGE), b"enrol", ORIGIN)
    assert public == KEY.public_key
    signing.verify(public, b"statement", KEY.sign(b"statement"))
    with pytest.raises(Refused, match="made for something else"):
        signing.verify(public, b"another statement", KEY.sign(b"statement"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"flags": PRESENT}, "not verified"),
        ({"flags": VERIFIED}, "not present"),
        ({"origin": "https://other.example"}, "another site"),
        ({"origin": "https://sub.paraph.example"}, "another site"),
        ({"origin": "http://paraph.example"}, "another site"),
        ({"crossOrigin": True}, "frame"),
    ],
)
def test_a_weak_or_foreign_assertion_is_refused(options, cause):
    with pytest.raises(Refused, match=cause):
        signing.verify(KEY.public_key, b"statement", KEY.sign(b"statement", **options))


def test_another_port_of_the_host_passes_offline_and_not_at_the_gate():
    signature = KEY.sign(b"statement", origin=f"{ORIGIN}:8443")
    signing.verify(KEY.public_key, b"statement", signature)
    with pytest.raises(Refused, match="not made on this site"):
        passkey.check_origin(signature, ORIGIN)


@pytest.mark.parametrize(
    "options", [{"flags": PRESENT}, {"origin": "https://other.example"}, {"crossOrigin": True}]
)
def test_a_weak_or_foreign_registration_is_refused(options):
    with pytest.raises(Refused, match="cannot be enrolled"):
        passkey.register(KEY.create(CHALLENGE, **options), b"enrol", ORIGIN)


@given(st.sampled_from(["value", "authenticator_data", "client_data"]), st.integers(0), st.integers(0, 7))
def test_any_flipped_bit_is_refused(field, at, bit):
    signature = KEY.sign(b"statement")
    data = bytearray(base64url_to_bytes(getattr(signature, field)))
    data[at % len(data)] ^= 1 << bit
    with pytest.raises(Refused):
        signing.verify(
            KEY.public_key, b"statement", signature.model_copy(update={field: bytes_to_base64url(data)})
        )


@given(st.binary(max_size=80))
def test_a_malformed_public_key_gives_our_own_error(public):
    key = KEY.public_key.model_copy(update={"public": bytes_to_base64url(public)})
    with pytest.raises(Refused):
        signing.verify(key, b"statement", KEY.sign(b"statement"))
