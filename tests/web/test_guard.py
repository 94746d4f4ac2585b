import http.client
import json

import pytest

from tests.web.team import denials, refusal

SMALL = (
    "[limits]\nproposal_bytes = 1000\nraw_request_bytes = 100\nproposals_per_minute = 3\nwaiting_runs = 2\n"
)


def unfinished_post(team, path, headers, start=b""):
    """The answer to a request whose body never ends. It can come only if the server does not wait for it."""
    connection = http.client.HTTPConnection("127.0.0.1", team.server.server.port, timeout=30)
    connection.putrequest("POST", path)
    for name, value in headers.items():
        connection.putheader(name, value)
    connection.endheaders(start)
    answer = connection.getresponse()
    body = json.loads(answer.read())
    connection.close()
    return answer.status, body["code"], body["hint"]


@pytest.mark.parametrize("path", ["/api/v1/runs", "/api/v1/proposals", "/api/v1/runs/any/claim"])
def test_body_past_the_limit_is_refused_without_being_read(served_team, path):
    team = served_team(SMALL)
    token = {"Authorization": f"Bearer {team.server.token('bot')}"}
    expected = (413, "too_large", "Send less, or raise limits.proposal_bytes.")
    assert unfinished_post(team, path, token | {"Content-Length": 10**10}) == expected
    chunk = b"2000\r\n" + b" " * 0x2000 + b"\r\n"
    assert unfinished_post(team, path, token | {"Transfer-Encoding": "chunked"}, chunk) == expected
    assert unfinished_post(team, path, {"Content-Length": 10})[0] == 401


def test_proposal_at_the_limit_is_accepted(served_team):
    bot, body = served_team(SMALL).http("bot"), b'{"action": "pay", "amount": 500}'
    assert bot.post("/runs", content=body.ljust(1000)).status_code == 201
    assert refusal(bot.post("/runs", content=body.ljust(1001))) == (413, "too_large")


def test_proposer_past_the_rate_is_refused_unread_and_can_still_repeat_a_key(served_team):
    team = served_team(SMALL)
    bot, pay = team.http("bot"), {"action": "pay", "amount": 1}
    ids = [bot.post("/runs", json=pay, headers={"Idempotency-Key": key}).json()["id"] for key in "abc"]
    headers = {"Authorization": bot.headers["authorization"], "Content-Length": 1000}
    assert unfinished_post(team, "/api/v1/runs", headers)[:2] == (429, "rate_limited")
    assert bot.post("/runs", json=pay).headers["retry-after"] == "60"
    assert bot.post("/runs", json=pay, headers={"Idempotency-Key": "a"}).json()["id"] == ids[0]
    assert team.http("ben").post("/runs", json=pay).status_code == 201
    team.clock.advance(seconds=61)
    assert bot.post("/runs", json=pay).status_code == 201


def test_too_many_waiting_runs_is_429(served_team):
    bot = served_team(SMALL).http("bot")
    *_, last = (bot.post("/runs", json={"action": "pay", "amount": amount}) for amount in (500, 600, 700))
    assert refusal(last) == (429, "too_many_waiting")


def test_refusals_cannot_flood_the_log(served_team):
    team = served_team(SMALL)
    ci = team.http("bot", "evidence")
    assert [ci.get("/runs").status_code for _ in range(5)] == [403, 403, 403, 429, 429]
    assert len(denials(team.gate)) == 3


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/runs", {"action": "pay", "amount": 1}),
        ("/runs/{}/cancel", {}),
        ("/runs/{}/claim", {}),
        ("/runs/{}/statement", {"decision": "confirm"}),
    ],
)
def test_conflicts_cannot_flood_the_log(served_team, path, body):
    team = served_team(SMALL)
    run, ann = team.gate.propose("shell", {"command": "ls"}, proposer="ann", key="k"), team.http("ann")
    team.gate.cancel(run.id, "ann")
    answers = [ann.post(path.format(run.id), json=body, headers={"Idempotency-Key": "k"}) for _ in range(5)]
    assert [each.status_code for each in answers] == [409, 409, 409, 429, 429]


def test_server_answers_only_to_its_own_names(served_team):
    team = served_team('origin = "https://gate.example.org"\n[web]\nallowed_hosts = ["paraph"]\n')
    anyone = team.http()
    anyone.base_url = f"http://127.0.0.1:{team.server.server.port}/api/v1"
    for host in ("gate.example.org", "GATE.example.org:443", "paraph:8750", "localhost", "[::1]:1", "[::1]"):
        assert anyone.get("/actions", headers={"Host": host}).status_code == 401
    for host in ("other.example", "localhost.other.example", "other.example:localhost", "x@localhost", ""):
        assert refusal(anyone.get("/actions", headers={"Host": host})) == (400, "unknown_host")
    probe = anyone.get("/health", headers={"Host": "balancer.example"})
    assert (probe.status_code, probe.headers["strict-transport-security"]) == (200, "max-age=31536000")


def test_every_answer_forbids_framing_and_foreign_content(team, monkeypatch):
    http = team.http("bot")
    answers = [http.get("/health"), http.get("/nothing"), http.put("/runs"), http.get(team.server.url)]
    answers.append(http.get("/runs", headers={"Host": "other.example"}))
    monkeypatch.setattr(team.gate, "propose", lambda *_, **__: {}["a secret"])
    answers.append(crash := http.post("/runs", json={"action": "pay"}))
    assert (*refusal(crash), "secret" in crash.text) == (500, "internal_error", False)
    assert [refusal(each) for each in answers[1:3]] == [(404, "not_found"), (405, "method_not_allowed")]
    for each in answers:
        policy = each.headers["content-security-policy"]
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
        assert "unsafe" not in policy
        assert (each.headers["x-frame-options"], each.headers["x-content-type-options"]) == (
            "DENY",
            "nosniff",
        )
        assert "access-control-allow-origin" not in each.headers
