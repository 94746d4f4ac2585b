"""Reading an OpenID Connect issuer: a company's sign-in service, or the one that vouches for CI jobs."""

from importlib.util import find_spec
from typing import Annotated, Any
from urllib.parse import urlsplit

import httpx
from pydantic import AfterValidator

from paraph.domain.errors import Invalid, Unavailable
from paraph.domain.text import visible

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "EdDSA", "Ed25519"]
LEEWAY_SECONDS = 60


def _protected(address: str) -> str:
    url = urlsplit(address)
    if url.scheme != "https" and (url.scheme, url.hostname) not in (
        ("http", "localhost"),
        ("http", "127.0.0.1"),
    ):
        raise ValueError("must be an https:// address")
    return address


Issuer = Annotated[str, AfterValidator(_protected)]


def need_extra(section: str) -> None:
    if not find_spec("authlib"):
        raise Invalid("extra_needed", f"[{section}] needs Authlib.", "In a clone: pip install '.[oidc]'.")


def fetch(method: str, address: str, **options: Any) -> dict[str, Any]:
    try:
        answer = httpx.request(method, _protected(address), timeout=10, **options)
        fields = dict(answer.json())
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError) as error:
        raise unusable(type(error).__name__) from None
    if not answer.is_success:
        raise unusable(visible(str(fields.get("error", answer.status_code))[:80]))
    return fields


def unusable(cause: str) -> Unavailable:
    return Unavailable(
        "provider_unavailable", f"The identity provider gave no usable answer ({cause}).", "Try again."
    )


def discover(issuer: str, *endpoints: str) -> dict[str, Any]:
    """The issuer's description of itself, which has `jwks_uri` and these `endpoints`."""
    found = fetch("GET", f"{issuer.rstrip('/')}/.well-known/openid-configuration")
    if found.get("issuer") != issuer:
        raise unusable("it names another issuer")
    if not all(isinstance(found.get(name), str) for name in ("jwks_uri", *endpoints)):
        raise unusable("it lacks an endpoint")
    return found


def keys(described: dict[str, Any]) -> Any:
    """The issuer's public keys, as a joserfc `KeySet`."""
    from joserfc.errors import JoseError
    from joserfc.jwk import KeySet

    published: Any = fetch("GET", described["jwks_uri"])
    try:
        return KeySet.import_key_set(published)
    except (JoseError, KeyError, ValueError, TypeError):
        raise unusable("its keys cannot be read") from None
