import json

import pytest

from tests.web.team import denials, refusal

PAY = {"action": "pay", "amount": 5}
LARGE = {"action": "pay", "amount": 500}


def test_quick_tool_has_run_by_the_time_of_the_answer_or_of_a_wait(team):
    bot = team.http("bot")
    answer = bot.post("/runs", json=PAY)
    assert answer.status_code == 201
    run = bot.get(team.server.url + answer.headers["location"] + "/wait").json()
    assert (run["state"], run["result"], run["requester"]) == ("SUCCEEDED", {"paid": 5}, "ann")
    assert answer.links["alternate"]["url"] == f"{team.server.url}/runs/{run['id']}"


def test_key_names_one_run_on_every_way_in(team):
    bot, key = team.http("bot"), {"Idempotency-Key": "clé-1".encode()}
    first = bot.post("/runs", json=LARGE, headers=key).json()
    assert bot.post("/runs", json=LARGE, headers=key).json()["id"] == first["id"]
    assert team.gate.propose("pay", {"amount": 500}, proposer="bot", key="clé-1").id == first["id"]
    clash = bot.post("/runs", json=PAY, headers=key)
    assert (*refusal(clash), clash.json()["run"]) == (409, "key_conflict", first["id"])
    assert team.http("ben").post("/runs", json=LARGE, headers=key).json()["id"] != first["id"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b'{"action": "pay", "amount": 1, "amount": 900}', (400, "duplicate_key")),
        (b'{"action": "pay", "amount": NaN}', (422, "inexact_number")),
        (b'{"action": "pay", "amount": 9007199254740993}', (422, "inexact_number")),
        (b'{"action": "pay", "amount": 1, "to": "\\ud800"}', (400, "malformed_json")),
        (b'{"action": "pay", "amount": 1, "proposer": "mia"}', (422, "invalid_intent")),
        (b'{"action": "pay", "to": ' + b"[" * 40 + b"]" * 40 + b"}", (422, "too_deep")),
        (b"[" * 100_000, (422, "too_deep")),
        (b'{"action": "steal"}', (404, "unknown_action")),
        (b'{"amount": 1}', (422, "invalid_request")),
        (b"[]", (422, "invalid_request")),
        (b"amount=1", (400, "malformed_json")),
    ],
    ids=lambda each: each[1] if isinstance(each, tuple) else "",
)
def test_bad_proposal_is_refused_by_name_and_stores_nothing(team, body, expected):
    assert refusal(team.http("bot").post("/runs", content=body)) == expected
    assert team.gate.events(type="run.proposed") == []


def test_file_saved_by_a_windows_editor_is_read(team):
    body = json.dumps(LARGE, indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    assert team.http("bot").post("/runs", content=body).json()["state"] == "AWAIT_APPROVAL"


def test_agent_cannot_name_a_requester_that_it_is_not_linked_to(team):
    sent = {"action": "pay", "proposal": {"amount": 5}, "requester": "ben"}
    assert refusal(team.http("bot").post("/proposals", json=sent)) == (403, "not_delegated")
    assert denials(team.gate) == [("bot", "not_delegated")]


def test_raw_request_and_the_replaced_run_reach_the_gate(team):
    ann = team.client("ann")
    first = ann.propose("pay", {"amount": 500})
    second = ann.propose("pay", {"amount": 400}, raw_request="make it 400", supersedes=first.id)
    assert (first.brief.typed, second.brief.typed, second.supersedes) == (True, False, first.id)
    assert ann.get(first.id).state == "CANCELLED"


def test_denied_proposer_gets_reasons_and_never_facts(team):
    bot = team.http("bot")
    run = bot.post("/runs", json=PAY | {"to": "barred"}).json()
    assert (run["state"], run["brief"], run["reason"]["rules"]) == ("DENIED", None, ["sanctions"])
    assert "account-of" not in bot.get(f"/runs/{run['id']}/events").text
    assert "account-of" in team.http("ada").get(f"/runs/{run['id']}/events").text


def test_actions_are_listed_with_their_schemas(team):
    listed = {each.name: each for each in team.client("bot").definitions()}
    assert listed["pay"].intent_schema["required"] == ["amount"]
    assert listed["shell"].kind == "delegated"
