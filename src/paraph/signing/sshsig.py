"""OpenSSH's SSHSIG signatures, as `ssh-keygen -Y sign` makes them and `-Y verify` checks them."""

import base64
import hashlib

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils

from paraph.domain.errors import Refused
from paraph.signing.sshkeys import SshKey, parse_key
from paraph.signing.wire import Reader, pack

NAMESPACE = b"paraph"
_MAGIC = b"SSHSIG"
_VERSION = (1).to_bytes(4)
_BEGIN, _END = "-----BEGIN SSH SIGNATURE-----", "-----END SSH SIGNATURE-----"
_RSA_HASHES = {b"rsa-sha2-256": hashes.SHA256(), b"rsa-sha2-512": hashes.SHA512()}
_USER_PRESENT = 0x01

PrivateKey = ed25519.Ed25519PrivateKey | ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


def sign(private: PrivateKey, key: SshKey, message: bytes) -> str:
    signed = _signed_bytes(NAMESPACE, b"sha512", message)
    if isinstance(private, rsa.RSAPrivateKey):
        inner = pack(b"rsa-sha2-512", private.sign(signed, padding.PKCS1v15(), hashes.SHA512()))
    elif isinstance(private, ec.EllipticCurvePrivateKey):
        numbers = utils.decode_dss_signature(private.sign(signed, key.ecdsa))
        inner = pack(key.type.encode(), pack(*(n.to_bytes(n.bit_length() // 8 + 1) for n in numbers)))
    else:
        inner = pack(key.type.encode(), private.sign(signed))
    body = base64.b64encode(_MAGIC + _VERSION + pack(key.blob, NAMESPACE, b"", b"sha512", inner)).decode()
    return "\n".join([_BEGIN, *(body[at : at + 70] for at in range(0, len(body), 70)), _END, ""])


def verify(public: str, message: bytes, armoured: str, namespace: bytes = NAMESPACE) -> None:
    key = parse_key(public)
    try:
        blob, signed_namespace, reserved, hash_name, inner = _unwrap(armoured)
        if blob != key.blob:
            raise ValueError("it was made with another key")
        # The namespace stops a signature made for git or a file from counting here.
        if signed_namespace != namespace:
            raise ValueError("it was made for another purpose")
        if reserved or hash_name not in (b"sha256", b"sha512"):
            raise ValueError("it uses an unknown hash or extension")
        _check(key, _signed_bytes(namespace, hash_name, message), Reader(inner))
    except (ValueError, InvalidSignature) as error:
        cause = str(error) or "it does not match the statement"
        raise Refused("bad_signature", f"The signature is not valid: {cause}.", "Sign again.") from None


def _signed_bytes(namespace: bytes, hash_name: bytes, message: bytes) -> bytes:
    return _MAGIC + pack(namespace, b"", hash_name, hashlib.new(hash_name.decode(), message).digest())


def _unwrap(armoured: str) -> list[bytes]:
    text = armoured.strip()
    if not (text.startswith(_BEGIN) and text.endswith(_END)):
        raise ValueError("it is not an armoured SSH signature")
    reader = Reader(base64.b64decode("".join(text[len(_BEGIN) : -len(_END)].split()), validate=True))
    if reader.take(10) != _MAGIC + _VERSION:
        raise ValueError("it is not SSHSIG version 1")
    fields = [reader.field() for _ in range(5)]
    reader.end()
    return fields


def _check(key: SshKey, signed: bytes, reader: Reader) -> None:
    algorithm, value = reader.field(), reader.field()
    if key.application is not None:
        flags_and_counter = reader.take(5)
        # ssh-keygen accepts a signature made without a touch, which any program on the machine can get.
        if not flags_and_counter[0] & _USER_PRESENT:
            raise ValueError("the security key was not touched")
        signed = (
            hashlib.sha256(key.application).digest() + flags_and_counter + hashlib.sha256(signed).digest()
        )
    reader.end()
    if isinstance(key.verifier, rsa.RSAPublicKey):
        if algorithm not in _RSA_HASHES:
            raise ValueError("an RSA signature must use SHA-2")
        key.verifier.verify(value, signed, padding.PKCS1v15(), _RSA_HASHES[algorithm])
    elif algorithm != key.type.encode():
        raise ValueError("its algorithm does not match the key")
    elif isinstance(key.verifier, ec.EllipticCurvePublicKey):
        numbers = Reader(value)
        encoded = utils.encode_dss_signature(numbers.integer(), numbers.integer())
        numbers.end()
        key.verifier.verify(encoded, signed, key.ecdsa)
    else:
        key.verifier.verify(value, signed)
