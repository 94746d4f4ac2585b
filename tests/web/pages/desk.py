"""The refund shop behind a server, and the requests that a card's script makes."""

import html
import re

import pytest

from tests.gate.refunds import POLICY, Shop, staff
from tests.signing.authenticator import enrol


@pytest.fixture
def desk(sandbox, serve):
    """`desk(**action_options)` is a server, with the sandbox at `.box`, the world at `.shop` and `.keys`."""

    def make(policy=POLICY, settings="", **options):
        shop = Shop()
        box = staff(sandbox([shop.action(**options)], policy, inline=False, settings=settings))
        server = serve(box.gate)
        server.box, server.shop = box, shop
        server.keys = {name: enrol(box.gate, name, server.url) for name in ("carol", "dave")}
        return server

    return make


def words(response):
    """The text of a page's main part."""
    main = response.text.partition("<main")[2].partition(">")[2].partition("</main>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", re.sub(r"</?bdi[^>]*>", "", main))).split())


def listed(response):
    """The ids of the runs that a list links to, in order."""
    return re.findall(r'<a href="/runs/(\w+)">', response.text)


def signed(http, run, passkey, decision="approve", **reading):
    """The body with which a card's script would sign, or the refusal that it would get first."""
    reading |= {"brief": run.brief_digest}
    asked = http.post(f"/runs/{run.id}/statement", json=reading | {"decision": decision})
    if asked.is_error:
        return asked.json()
    signature = passkey.get(asked.json()["options"]["challenge"])
    return reading | {"statement": asked.json()["statement"], "signature": signature.model_dump()}


def sign(http, run, passkey, decision="approve", **reading):
    body = signed(http, run, passkey, decision, **reading)
    return body if "code" in body else http.post(f"/runs/{run.id}/sign", json=body).json()


def decide(http, run, decision, **fields):
    return http.post(
        f"/runs/{run.id}/decide", data={"brief": run.brief_digest, "decision": decision} | fields
    )
