"""The OIDC token of the GitHub Actions job that this process runs in."""

import os
import time

import httpx

from paraph.domain.errors import Unavailable

_URL, _SECRET = "ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
# GitHub's tokens last five minutes, and a job may wait for a signature much longer.
_RENEW_SECONDS = 120


def available() -> bool:
    """GitHub sets these for a job that has the permission `id-token: write`."""
    return bool(os.environ.get(_URL) and os.environ.get(_SECRET))


class JobToken:
    def __init__(self, audience: str) -> None:
        self._audience = audience
        self._token, self._renew_at = "", 0.0

    def __call__(self) -> str:
        if time.monotonic() >= self._renew_at:
            self._token, self._renew_at = self._fetch(), time.monotonic() + _RENEW_SECONDS
        return self._token

    def _fetch(self) -> str:
        try:
            url = httpx.URL(os.environ[_URL]).copy_set_param("audience", self._audience)
            answer = httpx.get(url, headers={"Authorization": f"Bearer {os.environ[_SECRET]}"}, timeout=10)
            return str(answer.raise_for_status().json()["value"])
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError) as error:
            message = f"GitHub gave this job no OIDC token ({type(error).__name__})."
            raise Unavailable("unreachable", message, "Run the job again, or set PARAPH_TOKEN.") from None
