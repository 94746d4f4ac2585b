"""A small team with one action of each kind, behind a real server."""

import threading
from types import SimpleNamespace

import pytest

from paraph import Action, Attachment, Facts, Failed, Intent, Risk
from paraph.agents.client import Client

POLICY = """
@id("staff") @unattended
permit (principal, action, resource) when { context.requester in Role::"staff" };

@id("large") @because("Large payments need a manager") @approvers("manager") @expires("4h")
forbid (principal, action == Action::"pay", resource)
when { context.intent.amount >= 100 && context.intent.amount < 1000 };

@id("huge") @because("Huge payments need two managers") @confirm @approvers("manager") @quorum("2")
forbid (principal, action == Action::"pay", resource) when { context.intent.amount >= 1000 };

@id("sanctions") @because("That payee is barred")
forbid (principal, action == Action::"pay", resource)
when { context.intent.to == "barred" && resource != Target::"cleared" };

@id("urgent") @because("It is reviewed afterwards") @approvers("manager") @countersign("manager")
forbid (principal, action == Action::"pay", resource) when { context.intent.to == "urgent" };

@id("shell") @because("A shell needs a manager") @approvers("manager")
forbid (principal, action == Action::"shell", resource);
"""


class Payment(Intent):
    to: str = "supplier"
    amount: int


class Shell(Intent):
    command: str


def make_team(sandbox, settings="", policy=POLICY):
    """ann and ben are staff, mia and max managers, ada an auditor and root an admin. bot acts for ann."""
    team = SimpleNamespace(paid=[], go_on=threading.Event())

    def gather(intent, _):
        return Facts(
            what=f"Pay {intent.amount} to {intent.to}",
            target_id=f"account-of-{intent.amount}",
            attachments=(Attachment("in voice;é.html", b"<script>alert(1)</script>", "text/html"),),
        )

    def pay(grant):
        if grant.intent.to == "slow":
            team.clock.advance(seconds=1)
            grant.progress("Talking to the bank")
            assert team.go_on.wait(60)
        if grant.intent.to == "closed":
            raise Failed("The account is closed.")
        team.paid.append(grant.intent.amount)
        return {"paid": grant.intent.amount}

    risk = Risk(hard_to_undo=False)
    actions = [
        Action("pay", Payment, pay, risk=risk, gather=gather),
        Action("shell", Shell, kind="delegated"),
    ]
    team.box = sandbox(actions, policy, inline=False, settings=settings)
    team.gate, team.signers, team.clock = team.box.gate, team.box.signers, team.box.clock
    roles = {
        "ann": "staff",
        "ben": "staff",
        "mia": "manager",
        "max": "manager",
        "ada": "auditor",
        "root": "admin",
    }
    for id, role in roles.items():
        team.box.person(id, role, email=f"{id}@example.org")
    team.box.agent("bot", "staff", acts_for="ann")
    return team


@pytest.fixture
def served_team(sandbox, serve):
    """Makes a team, with `http(id)` and `client(id)` for its members."""
    clients, teams = [], []

    def make(settings=""):
        team = make_team(sandbox, settings)
        team.server = serve(team.gate)
        team.http = team.server.http

        def client(id, *scopes):
            clients.append(Client(team.server.url, team.server.token(id, *scopes)))
            return clients[-1]

        team.client = client
        teams.append(team)
        return team

    yield make
    for each in teams:
        each.go_on.set()
    for each in clients:
        each.close()


@pytest.fixture
def team(served_team):
    return served_team()


def refusal(response):
    """The status and code of a problem document."""
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert (body["status"], body["type"]) == (response.status_code, f"urn:paraph:error:{body['code']}")
    assert body["detail"]
    return response.status_code, body["code"]


def denials(gate):
    return [(event.actor, event.data["code"]) for event in gate.events(type="security.denied")]
