"""What the test registry and the test cluster share: a certificate, ports and processes, all on loopback."""

import ipaddress
import socket
import ssl
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.web.serving import eventually

HOST = "127.0.0.1"


class Certificate:
    def __init__(self, folder):
        self.key = rsa.generate_private_key(65537, 2048)
        name = x509.Name.from_rfc4514_string("CN=paraph tests")
        now, day = datetime.now(UTC), timedelta(days=1)
        self.signed = (
            x509.CertificateBuilder(name, name, self.key.public_key(), 1, now - day, now + day)
            .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))]), False)
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), True)
            .sign(self.key, hashes.SHA256())
        )
        self.file, self.key_file = folder / "tls.crt", folder / "tls.key"
        pem = serialization.Encoding.PEM
        self.file.write_bytes(self.signed.public_bytes(pem))
        self.key_file.write_bytes(
            self.key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )

    def client(self, **options):
        trust = ssl.create_default_context(cafile=self.file)
        return httpx.Client(verify=trust, trust_env=False, timeout=60, **options)


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@contextmanager
def closed_port():
    """A port that is held, so that nothing else takes it, and on which nothing listens."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield held.getsockname()[1]


@contextmanager
def running(argv, log, ready=lambda: True):
    with log.open("wb") as output:
        process = subprocess.Popen(list(map(str, argv)), stdout=output, stderr=output, env={})

    def up():
        assert process.poll() is None, log.read_text()[-2000:]
        try:
            return ready()
        except httpx.TransportError:
            return False

    try:
        eventually(up, 180)
        yield
    finally:
        process.kill()
        process.wait()
