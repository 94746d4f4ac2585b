"""Company sign-in through OpenID Connect, for people whom Paraph already knows."""

import hmac
import os
import secrets
from typing import Any
from urllib.parse import parse_qsl, quote_plus, urlencode

from fastapi import APIRouter, Response

from paraph.domain.errors import Invalid, NotFound, Refused
from paraph.domain.text import visible
from paraph.domain.value import Value
from paraph.facade import Gate
from paraph.identity import accounts, invitations
from paraph.web import openid
from paraph.web.pages.visit import Anyone, Guest, cookie_name, set_cookie

router = APIRouter()
CALLBACK = "/login/oidc/callback"
_COOKIE = "-oidc"


class Provider(Value):
    """The table `[oidc]`."""

    issuer: openid.Issuer
    client_id: str
    client_secret_env: str | None = None
    """The environment variable that holds the client's secret. A public client has none."""
    name: str = ""
    trust_email: bool = False
    """Accept an address without `email_verified`, from a provider that vouches for all and never says so."""


def provider(gate: Gate) -> Provider | None:
    if "oidc" not in gate.settings.sections:
        return None
    openid.need_extra("oidc")
    found = gate.settings.section("oidc", Provider)
    if found.client_secret_env and not os.environ.get(found.client_secret_env):
        message = f"{found.client_secret_env}, which [oidc] names, is not set."
        raise Invalid("invalid_settings", message, "Set it to the client's secret.")
    return found


def _configured(visit: Guest) -> Provider:
    if found := provider(visit.gate):
        return found
    raise NotFound("not_found", "Company sign-in is not set up.", "See [oidc] in docs/identity.md.")


def _discover(settings: Provider) -> dict[str, Any]:
    return openid.discover(settings.issuer, "authorization_endpoint", "token_endpoint")


@router.get("/login/oidc")
def company_start(visit: Anyone, next: str = "/") -> Response:
    settings = _configured(visit)
    from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
    from authlib.oauth2.rfc7636 import create_s256_code_challenge

    kept = {name: secrets.token_urlsafe(32) for name in ("state", "nonce", "verifier")}
    address = prepare_grant_uri(
        _discover(settings)["authorization_endpoint"],
        settings.client_id,
        "code",
        visit.origin + CALLBACK,
        "openid email",
        kept["state"],
        nonce=kept["nonce"],
        code_challenge=create_s256_code_challenge(kept["verifier"]),
        code_challenge_method="S256",
    )
    response = visit.redirect(address)
    set_cookie(visit.gate, response, urlencode(kept | {"next": next[:1000]}), 600, _COOKIE)
    return response


@router.get(CALLBACK)
def company_finish(visit: Anyone, state: str = "", code: str = "", error: str = "") -> Response:
    settings = _configured(visit)
    kept = dict(parse_qsl(visit.request.cookies.get(cookie_name(visit.gate) + _COOKIE, "")))
    # The state ties the answer to this browser, so that nobody can log someone else in as themselves.
    if not (
        kept.keys() >= {"state", "nonce", "verifier"}
        and hmac.compare_digest(kept["state"].encode(), state.encode())
    ):
        raise _refused("it did not start in this browser in the last 10 minutes")
    if error or not code:
        raise _refused(f"the provider answered {visible(error[:60]) or 'with no code'}")
    claims = _claims(settings, visit.origin, code, kept)
    verified = claims.get("email_verified", settings.trust_email) in (True, "true")
    email = str(claims.get("email", "")) if verified else ""
    secret = accounts.log_in(visit.gate, settings.issuer, str(claims["sub"]), email)
    next = kept.get("next", "/")
    response = visit.logged_in(visit.redirect(next if invitations.is_local_path(next) else "/"), secret)
    set_cookie(visit.gate, response, "", 0, _COOKIE)
    return response


def _claims(settings: Provider, origin: str, code: str, kept: dict[str, str]) -> dict[str, Any]:
    from authlib.oidc.core import CodeIDToken
    from joserfc import jwt
    from joserfc.errors import JoseError

    found = _discover(settings)
    form = {
        "grant_type": "authorization_code",
        "code": code,
        "redirect_uri": origin + CALLBACK,
        "code_verifier": kept["verifier"],
        "client_id": settings.client_id,
    }
    basic = None
    if settings.client_secret_env:  # RFC 6749 has both parts form-encoded before they go into the header.
        basic = quote_plus(settings.client_id), quote_plus(os.environ[settings.client_secret_env])
    granted = openid.fetch("POST", found["token_endpoint"], data=form, auth=basic)
    keys = openid.keys(found)
    try:
        token = jwt.decode(granted["id_token"], keys, openid.ALGORITHMS)
        expected: Any = {"iss": {"values": [settings.issuer]}, "aud": {"values": [settings.client_id]}}
        sent = {
            "nonce": kept["nonce"],
            "client_id": settings.client_id,
            "access_token": granted["access_token"],
        }
        CodeIDToken(token.claims, token.header, expected, sent).validate(leeway=openid.LEEWAY_SECONDS)
    except (JoseError, KeyError, ValueError) as failure:
        raise _refused(f"its ID token is not valid ({type(failure).__name__})") from None
    if "email" in token.claims or not found.get("userinfo_endpoint"):
        return token.claims
    more = openid.fetch(
        "GET", found["userinfo_endpoint"], headers={"Authorization": f"Bearer {granted['access_token']}"}
    )
    if more.get("sub") != token.claims["sub"]:
        raise _refused("its answers are about different accounts")
    return more


def _refused(cause: str) -> Refused:
    return Refused(
        "sign_in_failed", f"The company sign-in failed: {cause}.", "Start again from the login page."
    )
