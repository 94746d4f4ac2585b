"""Artifacts that are images in an OCI registry."""

import hashlib
import json
import os
import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from paraph import Invalid, Unavailable
from paraph.packs.deploy.contracts import DIGEST, Release
from paraph.packs.deploy.files import KEPT
from paraph.packs.deploy.settings import RegistrySettings
from paraph.packs.deploy.words import _
from paraph.sdk.actions import located

_ACCEPT = ", ".join(
    [
        "application/vnd.oci.image.index.v1+json",
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
        "application/vnd.docker.distribution.manifest.v2+json",
    ]
)
_TAG = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,127}")
_LARGEST_ANSWER = 4 * 2**20
_MOST_PARTS = 2000
_API_HOSTS = {"docker.io": "registry-1.docker.io"}


class Images:
    def __init__(self, image: str, registries: Mapping[str, RegistrySettings], workspace: Path) -> None:
        self.image = image
        self._host, _, self._repository = image.partition("/")
        self._settings = registries.get(self._host, RegistrySettings())
        self._workspace = workspace
        scheme = "http" if self._settings.plain_http else "https"
        self._base = f"{scheme}://{_API_HOSTS.get(self._host, self._host)}/v2/{self._repository}"
        self._authorization: dict[str, str] = {}

    @cached_property
    def password(self) -> str:
        variable, file = self._settings.password_env, self._settings.password_file
        if variable and not os.environ.get(variable):
            raise self._problem("registry_login", f"needs a password, and {variable} is not set")
        try:
            if file:
                return located(self._workspace, file).read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeError):
            raise self._problem("registry_login", f"needs a password, and {file} cannot be read") from None
        return os.environ[variable].strip() if variable else ""

    def resolve(self, version: str) -> Release:
        """A multi-platform tag resolves to its index, so that one digest holds on every node."""
        with self._session() as http:
            found = self._fetch(http, "HEAD", f"manifests/{version}") if _TAG.fullmatch(version) else None
            digest = found[0].get("Docker-Content-Digest", "") if found else None
            if digest is not None and not re.fullmatch(DIGEST, digest):  # Older registries leave it out.
                digest = self._download(http, version)[0]
        if digest is None:
            raise Invalid(
                "unknown_version",
                _("%(image)s has no tag %(tag)s.", image=self.image, tag=version),
                _("Check the version, and that its image has been pushed."),
            )
        return Release(digest=digest, version=version)

    def obtainable(self, release: Release) -> bool:
        """Each platform's manifest and layers too: garbage collection can leave an index without them."""
        wanted, seen = {("manifests", release.digest)}, set()
        with self._session() as http:
            while wanted:
                kind, digest = part = wanted.pop()
                seen.add(part)
                if self._fetch(http, "HEAD", f"{kind}/{digest}") is None:
                    return False
                if kind == "manifests":
                    if (manifest := self._manifest(http, digest)) is None:
                        return False
                    wanted |= _parts(manifest) - seen
                if len(wanted) + len(seen) > _MOST_PARTS:
                    raise self._problem("registry_error", f"lists over {_MOST_PARTS} parts for one image")
        return True

    def _manifest(self, http: httpx.Client, digest: str) -> bytes | None:
        """From the workspace's copy if there is one, because Docker Hub counts each download as a pull."""
        with suppress(OSError):
            if _digest(kept := self._copy(digest).read_bytes()) == digest:
                return kept
        found, manifest = self._download(http, digest)
        return manifest if found == digest else None

    def _download(self, http: httpx.Client, name: str) -> tuple[str | None, bytes]:
        """A manifest's digest and bytes, of which a copy is kept."""
        if (found := self._fetch(http, "GET", f"manifests/{name}")) is None:
            return None, b""
        manifest = found[1]
        copy = self._copy(digest := _digest(manifest))
        with suppress(OSError):
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(manifest)
        return digest, manifest

    def _copy(self, digest: str) -> Path:
        return self._workspace / KEPT / "manifests" / digest.removeprefix("sha256:")

    def pin(self, release: Release) -> str:
        """The tag is there for people to read. With a digest beside it, no runtime looks it up."""
        tag = f":{release.version}" if _TAG.fullmatch(release.version or "") else ""
        return f"{self.image}{tag}@{release.digest}"

    @contextmanager
    def _session(self) -> Iterator[httpx.Client]:
        """Libraries' own messages are left out, since they can quote a URL or a header."""
        settings = self._settings
        try:
            authority = settings.ca_file and located(self._workspace, settings.ca_file)
            trust = ssl.create_default_context(cafile=authority) if authority else True
        except OSError:
            raise self._problem("registry_error", "has a ca_file that cannot be read as PEM") from None
        try:
            with httpx.Client(verify=trust, timeout=settings.timeout_seconds, max_redirects=5) as http:
                yield http
        except httpx.TimeoutException:
            late = _("did not answer within %(seconds)s s", seconds=f"{settings.timeout_seconds:g}")
            raise self._problem("registry_unreachable", late) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            untrusted = _("cannot be reached: no trusted TLS connection could be made")
            why = untrusted if "SSL" in str(error) else _("cannot be reached")
            raise self._problem("registry_unreachable", why) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._problem("registry_error", "gave an answer that is not an OCI registry's") from None

    def _fetch(self, http: httpx.Client, method: str, path: str) -> tuple[httpx.Headers, bytes] | None:
        def ask() -> tuple[httpx.Response, bytes]:
            # httpx drops the Authorization header when a redirect leaves the registry's origin.
            headers = {"Accept": _ACCEPT, **self._authorization}
            # A blob's redirect leads to storage, whose signed URL may not allow HEAD.
            follow = path.startswith("manifests/")
            return _send(http, method, f"{self._base}/{path}", headers=headers, follow_redirects=follow)

        response, body = ask()
        if response.status_code == 401:
            self._authorization = self._log_in(http, response.headers.get("WWW-Authenticate", ""))
            response, body = ask()
        if response.status_code == 404:
            return None
        self._check(response)
        return response.headers, body

    def _log_in(self, http: httpx.Client, challenge: str) -> dict[str, str]:
        login = httpx.BasicAuth(self._settings.username, self.password) if self._settings.username else None
        scheme, _, rest = challenge.partition(" ")
        if scheme.lower() != "bearer":
            signed = next(login.auth_flow(httpx.Request("GET", self._base))) if login else None
            return {"Authorization": signed.headers["Authorization"]} if signed else {}
        asked = {name.lower(): value for name, value in re.findall(r'(\w+)="([^"]*)"', rest)}
        realm = httpx.URL(asked["realm"])
        if realm.scheme != "https" and not self._settings.plain_http:
            raise self._problem("registry_login", "sends its clients to a token service without TLS")
        query = {"service": asked.get("service", ""), "scope": f"repository:{self._repository}:pull"}
        response, body = _send(http, "GET", realm.copy_merge_params(query), auth=login)
        self._check(response)
        answer = json.loads(body)
        return {"Authorization": f"Bearer {answer.get('token') or answer['access_token']}"}

    def _check(self, response: httpx.Response) -> None:
        if response.status_code in (401, 403):
            who = "this login" if self._settings.username else "anyone without a login"
            raise self._problem("registry_login", f"does not let {who} read {self._repository}")
        if response.is_error:
            raise self._problem(
                "registry_error", _("answered with status %(status)s", status=response.status_code)
            )

    def _problem(self, code: str, what: str) -> Unavailable:
        hint = f'Check it, and [deploy.registries."{self._host}"] in paraph.toml. Trying again is safe.'
        return Unavailable(code, _("The registry %(host)s %(what)s.", host=self._host, what=what), hint)


def _send(
    http: httpx.Client, method: str, url: httpx.URL | str, **options: Any
) -> tuple[httpx.Response, bytes]:
    body = bytearray()
    with http.stream(method, url, **options) as response:
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > _LARGEST_ANSWER:
                raise ValueError("too large for a manifest")
    return response, bytes(body)


def _digest(manifest: bytes) -> str:
    return "sha256:" + hashlib.sha256(manifest).hexdigest()


def _parts(manifest: bytes) -> set[tuple[str, str]]:
    fields = json.loads(manifest)
    if "manifests" in fields:
        parts = {("manifests", each["digest"]) for each in fields["manifests"]}
    else:
        # A layer with `urls` is served from elsewhere.
        blobs = [fields["config"], *(each for each in fields["layers"] if not each.get("urls"))]
        parts = {("blobs", each["digest"]) for each in blobs}
    if not all(re.fullmatch(DIGEST, digest) for _, digest in parts):
        raise ValueError("not a SHA-256 digest")
    return parts
