from datetime import timedelta

import pytest

from paraph import ssh_signer
from paraph.domain.statement import Attention
from tests.test_boundary import DAY, ROOM
from tests.web.pages.browsing import axe


def long_booking(gate, day=0):
    fields = ROOM | {"duration_minutes": 180, "start": f"{DAY + timedelta(days=day)}T10:00+08:00"}
    return gate.confirm(gate.propose("create_booking", fields, proposer="assistant").id, "alice")


def sign(gate, run, person="carol"):
    statement = gate.statement(run, person, "approve")
    signature = ssh_signer(gate.workspace / "example-keys" / person).sign(statement.to_bytes())
    gate.submit(statement, signature, attention=Attention(seconds=2, opened_details=False))


@pytest.fixture
def allowing(workspace):
    policy = workspace / "policies" / "booking.cedar"
    policy.write_text(
        policy.read_text().replace('@id("long-booking")', '@id("long-booking") @standing("7d")')
    )


def test_insights_are_for_admins_and_auditors(server, client):
    assert client(server, "alice").get("/insights").status_code == 403
    assert "Nobody was asked" in client(server, "erin").get("/insights").text


@pytest.mark.needs("chromium", "pages/node_modules/axe-core")
def test_insights_chart_the_load_and_flag_a_rubber_stamp(server, browse):
    for day in range(10):
        sign(server.gate, long_booking(server.gate, day).id)
    page = browse(server, "erin")
    page.goto("/insights")
    assert "long-booking is always approved" in page.inner_text("main")
    assert page.locator("svg.chart rect.asked").bounding_box()["height"] > 50
    assert axe(page) == []


@pytest.mark.needs("chromium", "pages/node_modules/axe-core")
def test_standing_approval_is_proposed_from_a_card_used_and_revoked(allowing, server, browse):
    gate, page = server.gate, browse(server, "carol")
    page.goto(f"/runs/{long_booking(gate).id}")
    page.click("text=Allow more like this")
    page.check("[name=free][value=start]")
    page.fill("[name='at_most:duration_minutes']", "240")
    assert axe(page) == []
    page.click("text=Draw the card")
    page.wait_for_selector("text=10 calls, duration_minutes 2,400 in all")

    offered = page.url.rpartition("/")[2]
    sign(gate, offered, "alice")
    sign(gate, offered)
    gate.wait(offered, 60)
    fields = ROOM | {"duration_minutes": 240, "start": f"{DAY + timedelta(days=1)}T10:00+08:00"}
    assert gate.propose("create_booking", fields, proposer="assistant").parent == offered

    page.goto("/standing")
    assert "1/10" in page.inner_text("main")
    page.click("button:text('Revoke')")
    page.wait_for_selector("text=None is in force")
