import base64
import hashlib
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from paraph import signing, ssh_signer
from paraph.signing import sshsig
from paraph.signing.signers import KeygenSigner
from paraph.signing.sshkeys import parse_key
from paraph.signing.wire import pack
from tests.refusal import refused

MESSAGE = b"a statement"


@pytest.mark.needs("data")
@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa", "ed25519_sk", "ecdsa_sk"])
def test_openssh_vectors_verify_and_only_for_their_message_and_namespace(data, kind):
    folder = data / "sshsig"
    public, signature = ((folder / f"{kind}.{ending}").read_text() for ending in ("pub", "sig"))
    message, namespace = (folder / "signed-data").read_bytes(), (folder / "namespace").read_bytes().strip()
    sshsig.verify(public, message, signature, namespace)
    assert parse_key(public).public_key.assurance == ("device" if "sk" in kind else "software")
    with refused("bad_signature"):
        sshsig.verify(public, message + b"!", signature, namespace)
    with refused("bad_signature"):
        sshsig.verify(public, message, signature)


def keygen(path, *options, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-N", passphrase, "-f", path, *options], check=True)
    return path.with_suffix(".pub").read_text()


@pytest.mark.needs("ssh-keygen")
@pytest.mark.parametrize("kind", ["ed25519", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521", "rsa -b 2048"])
def test_ssh_keygen_and_paraph_accept_each_others_signatures(tmp_path, kind):
    public = keygen(tmp_path / "key", "-t", *kind.split())
    (tmp_path / "allowed").write_text(f"someone {public}")
    (tmp_path / "ours").write_text(ssh_signer(tmp_path / "key").sign(MESSAGE).value)
    verify = ["ssh-keygen", "-Y", "verify", "-f", "allowed", "-I", "someone", "-n", "paraph", "-s", "ours"]
    checks = [
        subprocess.run(verify, input=each, cwd=tmp_path, capture_output=True) for each in (MESSAGE, b"other")
    ]
    assert [check.returncode == 0 for check in checks] == [True, False]
    signing.verify(
        parse_key(public).public_key, MESSAGE, KeygenSigner(tmp_path / "key", public).sign(MESSAGE)
    )


@pytest.mark.needs("ssh-keygen")
def test_key_with_a_passphrase_needs_the_right_one(tmp_path):
    public = keygen(tmp_path / "key", "-t", "ed25519", "-a", "1", passphrase="open sesame")
    for wrong in (None, lambda: "guess"):
        with refused("invalid_key"):
            ssh_signer(tmp_path / "key", wrong)
    assert (
        ssh_signer(tmp_path / "key", lambda: "open sesame").sign(MESSAGE).key
        == parse_key(public).public_key.id
    )


def test_security_key_that_was_not_touched_is_refused():
    private, kind = Ed25519PrivateKey.generate(), b"sk-ssh-ed25519@openssh.com"
    blob = pack(kind, private.public_key().public_bytes_raw(), b"ssh:")
    public = f"{kind.decode()} {base64.b64encode(blob).decode()}"

    def signed(flags):
        inner = b"SSHSIG" + pack(b"paraph", b"", b"sha512", hashlib.sha512(MESSAGE).digest())
        tail = bytes([flags, 0, 0, 0, 1])
        value = private.sign(hashlib.sha256(b"ssh:").digest() + tail + hashlib.sha256(inner).digest())
        body = b"SSHSIG\0\0\0\1" + pack(blob, b"paraph", b"", b"sha512", pack(kind, value) + tail)
        return (
            f"-----BEGIN SSH SIGNATURE-----\n{base64.b64encode(body).decode()}\n-----END SSH SIGNATURE-----"
        )

    sshsig.verify(public, MESSAGE, signed(1))
    with refused("bad_signature") as raised:
        sshsig.verify(public, MESSAGE, signed(0))
    assert "not touched" in raised.value.message
