"""Signing with a person's SSH key."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, Self

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from paraph.domain.errors import Invalid, Unavailable
from paraph.domain.people import Signature
from paraph.signing import sshsig
from paraph.signing.sshkeys import parse_key

_LARGEST_KEY_FILE = 64 * 1024


class Signer(Protocol):
    def sign(self, message: bytes) -> Signature: ...


class SoftwareSigner:
    """A private key held in this process."""

    def __init__(self, private: sshsig.PrivateKey) -> None:
        self._private = private
        line = private.public_key().public_bytes(
            serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        )
        self._key = parse_key(line.decode())
        self.public_key = self._key.public_key

    @classmethod
    def generate(cls) -> Self:
        return cls(ed25519.Ed25519PrivateKey.generate())

    def save(self, path: Path) -> None:
        """Write the key as ssh-keygen would: `path` for its owner alone, and `path.pub` beside it."""
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(
                self._private.private_bytes(
                    serialization.Encoding.PEM,
                    serialization.PrivateFormat.OpenSSH,
                    serialization.NoEncryption(),
                )
            )
        Path(f"{path}.pub").write_text(self.public_key.public + "\n")

    def sign(self, message: bytes) -> Signature:
        return Signature(key=self.public_key.id, value=sshsig.sign(self._private, self._key, message))


class KeygenSigner:
    """A key that only OpenSSH can reach: on a security key, or in ssh-agent."""

    def __init__(self, path: Path, public: str) -> None:
        self._path = path.absolute()
        self.public_key = parse_key(public).public_key

    def sign(self, message: bytes) -> Signature:
        command = ["ssh-keygen", "-q", "-Y", "sign", "-n", sshsig.NAMESPACE.decode(), "-f", str(self._path)]
        try:
            # Its standard error stays on the terminal, where it asks for the touch or the PIN.
            done = subprocess.run(command, input=message, stdout=subprocess.PIPE, check=True, timeout=120)
        except (OSError, subprocess.SubprocessError) as error:
            raise Unavailable(
                "cannot_sign",
                f"ssh-keygen could not sign with {self._path} ({type(error).__name__}).",
                "Give the private key's file, load the key into ssh-agent, or plug in the security key.",
            ) from None
        return Signature(key=self.public_key.id, value=done.stdout.decode())


def ssh_signer(path: str | os.PathLike[str], passphrase: Callable[[], str] | None = None) -> Signer:
    """Sign with an OpenSSH private key file, or through ssh-agent when given its `.pub` file."""
    path = Path(path)
    text = read_key_file(path)
    if "PRIVATE KEY" not in text:
        return KeygenSigner(path, text)
    try:
        try:
            private = serialization.load_ssh_private_key(text.encode(), None)
        except TypeError:
            if passphrase is None:
                raise ValueError("it needs a passphrase, and there is no terminal to ask at") from None
            private = serialization.load_ssh_private_key(text.encode(), passphrase().encode())
        if not isinstance(private, sshsig.PrivateKey):
            raise ValueError("its type is not supported")
    except UnsupportedAlgorithm:
        return KeygenSigner(path, read_key_file(Path(f"{path}.pub")))
    except (TypeError, ValueError) as error:
        raise Invalid(
            "invalid_key",
            f"The key in {path} cannot be used: {str(error).rstrip('.')}.",
            "Give an OpenSSH private key and its passphrase, or the .pub file of a key in ssh-agent.",
        ) from None
    return SoftwareSigner(private)


def read_key_file(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(_LARGEST_KEY_FILE)
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise Invalid(
            "invalid_key", f"The key file {path} cannot be read: {cause}.", "Give the path of an SSH key."
        ) from None
