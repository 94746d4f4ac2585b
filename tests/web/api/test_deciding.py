import pytest

from paraph import Conflict, Refused
from paraph.signing.signers import SoftwareSigner
from tests.web.team import denials, refusal


def signed(team, run, person, decision, signer=None, comment=""):
    statement = team.gate.statement(run.id, person, decision, comment=comment)
    signature = (signer or team.signers[person]).sign(statement.to_bytes())
    return {"statement": statement.model_dump(mode="json"), "signature": signature.model_dump()}


def test_run_is_confirmed_signed_twice_and_executed_once(team):
    bot = team.client("bot")
    run = bot.propose("pay", {"amount": 5000})
    assert [each.people for each in bot.awaiting(run.id)] == [("ann",)]
    team.client("ann").confirm(run.id, "ann", team.signers["ann"])
    assert team.client("mia").approve(run.id, "mia", team.signers["mia"]).state == "AWAIT_APPROVAL"
    assert [(each.needed, each.people) for each in bot.awaiting(run.id)] == [(1, ("max",))]
    team.client("max").approve(run.id, None, team.signers["max"])
    assert (bot.wait(run.id, 60).state, team.paid) == ("SUCCEEDED", [5000])


@pytest.mark.parametrize("decision", ["confirm", "reject", "request_changes"])
def test_token_alone_decides_nothing(team, decision):
    run = team.gate.propose("pay", {"amount": 5000}, proposer="bot")
    with pytest.raises(Refused, match="token alone"):
        team.client("ann").decide(run.id, "ann", decision, comment="No.")
    assert team.gate.get(run.id).state == "AWAIT_CONFIRMATION"
    assert denials(team.gate) == [("ann", "signature_needed")]


def test_agents_token_cannot_even_carry_a_persons_signature(team):
    run, bot = team.gate.propose("pay", {"amount": 5000}, proposer="bot"), team.http("bot")
    answers = [
        bot.post(f"/runs/{run.id}/statement", json={"decision": "confirm"}),
        bot.post(f"/runs/{run.id}/decisions", json=signed(team, run, "ann", "confirm")),
    ]
    assert {refusal(each) for each in answers} == {(403, "agent_cannot_decide")}
    assert denials(team.gate) == [("bot", "agent_cannot_decide")] * 2


def test_statement_counts_only_for_its_own_run_signer_and_key(team):
    run, other = (team.gate.propose("pay", {"amount": amount}, proposer="bot") for amount in (500, 600))
    mia = team.http("mia")
    tries = {
        "another run's": (signed(team, other, "mia", "approve"), "statement_mismatch"),
        "another signer's": (signed(team, run, "max", "approve"), "statement_mismatch"),
        "a stranger's key": (signed(team, run, "mia", "approve", SoftwareSigner.generate()), "wrong_key"),
    }
    for sent, code in tries.values():
        assert refusal(mia.post(f"/runs/{run.id}/decisions", json=sent)) == (403, code)
    assert [team.gate.get(each.id).decisions for each in (run, other)] == [(), ()]


def test_replayed_approval_changes_nothing(team):
    run, mia = team.gate.propose("pay", {"amount": 500}, proposer="bot"), team.http("mia")
    sent = signed(team, run, "mia", "approve")
    assert mia.post(f"/runs/{run.id}/decisions", json=sent).status_code == 200
    assert refusal(mia.post(f"/runs/{run.id}/decisions", json=sent)) == (409, "wrong_state")
    assert (team.gate.wait(run.id, 60).state, team.paid) == ("SUCCEEDED", [500])


def test_outsider_learns_nothing_from_a_refusal(team):
    run = team.gate.propose("pay", {"amount": 500}, proposer="bot")
    team.client("mia").reject(run.id, "mia", "The supplier is a fraud", team.signers["mia"])
    ben = team.http("ben")
    answers = [ben.post(f"/runs/{run.id}/{step}", json={}) for step in ("cancel", "claim")]
    answers.append(ben.post(f"/runs/{run.id}/statement", json={"decision": "approve"}))
    for answer in answers:
        assert answer.status_code == 403
        assert "fraud" not in answer.text
        assert "REJECTED" not in answer.text
    assert len(denials(team.gate)) == 3


def test_admin_cancels_a_run_without_being_shown_it(team):
    run = team.gate.propose("pay", {"amount": 500}, proposer="bot")
    cancelled = team.client("root").cancel(run.id)
    assert (cancelled.state, cancelled.brief) == ("CANCELLED", None)


def test_admin_who_cancels_too_late_is_not_told_why_the_run_ended(team):
    run = team.gate.propose("pay", {"amount": 500}, proposer="bot")
    team.gate.reject(run.id, "mia", "The supplier is a fraud")
    admin, own = (team.http(id).post(f"/runs/{run.id}/cancel") for id in ("root", "ann"))
    assert refusal(admin) == refusal(own) == (409, "wrong_state")
    assert ("fraud" in admin.text, "fraud" in own.text) == (False, True)


def test_delegated_grant_is_spent_once_and_only_by_its_proposer(team):
    bot, ann = team.client("bot"), team.client("ann")
    run = bot.propose("shell", {"command": "make"})
    with pytest.raises(Conflict):
        bot.delegated.claim(run.id)
    team.box.approve(run, "mia")
    assert bot.wait(run.id, 60).state == "READY"
    with pytest.raises(Refused):
        ann.delegated.claim(run.id)
    claim = bot.delegated.claim(run.id)
    assert claim.intent == {"command": "make"}
    with pytest.raises(Conflict):
        bot.delegated.claim(run.id)
    for client, attempt in ((ann, claim.attempt), (bot, "guess")):
        with pytest.raises(Refused):
            client.delegated.report(run.id, attempt)
    assert bot.delegated.renew(run.id, claim.attempt, "Compiling")
    assert bot.get(run.id).progress == "Compiling"
    assert bot.delegated.report(run.id, claim.attempt, result="x" * 2**21).result == "x" * 2**21
    assert not bot.delegated.renew(run.id, claim.attempt)


def test_outcome_is_recorded_even_if_its_result_cannot_be(team):
    bot = team.client("bot")
    run = team.box.approve(bot.propose("shell", {"command": "make"}), "mia")
    ended = bot.delegated.report(run.id, bot.delegated.claim(run.id).attempt, result=2**60)
    assert (ended.state, ended.result) == ("SUCCEEDED", None)
