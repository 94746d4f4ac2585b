"""A real registry behind TLS, with a token service that knows one reader."""

import base64
import hashlib
import json
import shutil
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import bcrypt
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

from tests.packs.deploy.servers import HOST, free_port, running

USER, PASSWORD = "deployer", "synthetic-registry-password"
OCI = ("application/vnd.oci.image.manifest.v1+json", "application/vnd.oci.image.index.v1+json")
DOCKER = tuple(f"application/vnd.docker.distribution.manifest{kind}.v2+json" for kind in ("", ".list"))


def _encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


class Registry:
    def __init__(self, stack, folder, certificate, auth="token"):
        self.certificate, self._auth = certificate, auth
        self.host = f"{HOST}:{free_port()}"
        self._http = stack.enter_context(certificate.client(base_url=f"https://{self.host}"))
        if auth == "token":
            names = {"service": "registry", "issuer": "tests", "rootcertbundle": str(certificate.file)}
            login = {"token": {"realm": self._serve_tokens(stack), **names}}
        else:
            (folder / "users").write_bytes(
                f"{USER}:".encode() + bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4))
            )
            login = {"htpasswd": {"realm": "registry", "path": str(folder / "users")}}
        tls = {"certificate": str(certificate.file), "key": str(certificate.key_file)}
        config = {
            "version": 0.1,
            "log": {"level": "error", "accesslog": {"disabled": True}},
            "storage": {"filesystem": {"rootdirectory": str(folder / "data")}, "delete": {"enabled": True}},
            "http": {"addr": self.host, "tls": tls},
            "auth": login,
        }
        (folder / "config.yml").write_text(json.dumps(config))
        argv = [shutil.which("docker-registry"), "serve", folder / "config.yml"]
        stack.enter_context(running(argv, folder / "log", lambda: self._http.get("/v2/").status_code == 401))

    def _token(self, repository, actions):
        der = self.certificate.signed.public_bytes(serialization.Encoding.DER)
        header = {"alg": "RS256", "typ": "JWT", "x5c": [base64.b64encode(der).decode()]}
        access = [{"type": "repository", "name": repository, "actions": actions}]
        claims = {"iss": "tests", "aud": "registry", "exp": int(time.time()) + 600, "access": access}
        signed = b".".join(_encoded(json.dumps(each).encode()) for each in (header, claims))
        signature = self.certificate.key.sign(signed, padding.PKCS1v15(), hashes.SHA256())
        return (signed + b"." + _encoded(signature)).decode()

    def _serve_tokens(self, stack):
        token = self._token
        known = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

        class Tokens(BaseHTTPRequestHandler):
            def do_GET(self):
                repository = parse_qs(urlsplit(self.path).query)["scope"][0].split(":")[1]
                login = self.headers["Authorization"]
                may_read = login == known or repository.startswith("public/")
                self.send_response(200 if login in (None, known) else 401)
                self.end_headers()
                self.wfile.write(json.dumps({"token": token(repository, ["pull"] * may_read)}).encode())

            def log_message(self, *_):
                pass

        server = stack.enter_context(ThreadingHTTPServer((HOST, 0), Tokens))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate.file, self.certificate.key_file)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        return f"https://{HOST}:{server.server_port}/token"

    def call(self, method, repository, path, headers=None, **options):
        if self._auth == "token":
            bearer = self._token(repository, ["pull", "push", "delete", "*"])
            headers = {"Authorization": f"Bearer {bearer}", **(headers or {})}
        else:
            options["auth"] = (USER, PASSWORD)
        url = path if path.startswith("https:") else f"/v2/{repository}/{path}"
        return self._http.request(method, url, headers=headers, **options).raise_for_status()

    def _blob(self, repository, media_type, data):
        digest = "sha256:" + hashlib.sha256(data).hexdigest()
        upload = self.call("POST", repository, "blobs/uploads/").headers["Location"]
        self.call("PUT", repository, f"{upload}&digest={digest}", content=data)
        return {"mediaType": media_type, "digest": digest, "size": len(data)}

    def _manifest(self, repository, name, media_type, **fields):
        data = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
        name = name or "sha256:" + hashlib.sha256(data).hexdigest()
        stored = self.call("PUT", repository, f"manifests/{name}", {"Content-Type": media_type}, content=data)
        return {"mediaType": media_type, "digest": stored.headers["Docker-Content-Digest"], "size": len(data)}

    def push(self, repository, tag, content=None, platforms=(), types=OCI):
        """Push an image, or with `platforms` an index of several. Gives the registry's own digest of it."""

        def image(name, architecture):
            config = json.dumps({"architecture": architecture, "os": "linux"}).encode()
            layer = f"{repository} {content or tag} {architecture}".encode()
            return self._manifest(
                repository,
                name,
                types[0],
                config=self._blob(repository, "application/vnd.oci.image.config.v1+json", config),
                layers=[self._blob(repository, "application/vnd.oci.image.layer.v1.tar", layer)],
            )

        if not platforms:
            return image(tag, "amd64")["digest"]
        each = [image(None, name) | {"platform": {"architecture": name, "os": "linux"}} for name in platforms]
        return self._manifest(repository, tag, types[1], manifests=each)["digest"]

    def manifest(self, repository, digest):
        return self.call("GET", repository, f"manifests/{digest}", {"Accept": ", ".join(OCI + DOCKER)}).json()
