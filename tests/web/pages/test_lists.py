import html
import re

from paraph import Action, Facts, Risk
from tests.gate.refunds import POLICY, Refund, ask
from tests.web.pages.desk import decide, listed, words

NOTE = """
@id("note") @because("Notes need a manager") @approvers("manager") @expires("1h")
forbid (principal, action == Action::"note", resource);
"""


def every_page(http, path):
    found = []
    for _ in range(10):
        answer = http.get(path)
        found += listed(answer)
        if not (following := re.search(r'href="(\?[^"]*)" rel="next"', answer.text)):
            return found
        path = path.partition("?")[0] + html.unescape(following[1])
    raise AssertionError("the pages do not end")


def test_the_inbox_orders_by_risk_then_deadline_and_holds_only_ones_own_decisions(desk, client):
    server = desk()
    server.gate.register(Action("note", Refund, print, risk=Risk.none()))
    server.box.set_policy(POLICY + NOTE)
    urgent_but_safe = server.gate.propose("note", {"amount": 1}, proposer="bot")
    earlier = ask(server.box, 200)
    server.box.clock.advance(minutes=1)
    later, own = ask(server.box, 300), ask(server.box, 400, by="carol")
    assert listed(client(server, "carol").get("/inbox")) == [earlier.id, later.id, urgent_but_safe.id]
    assert own.id in listed(client(server, "dave").get("/inbox"))
    assert "Nothing waits for you" in words(client(server, "alice").get("/inbox"))
    assert "<form" not in client(server, "carol").get("/inbox").text


def test_long_lists_are_paged_without_losing_a_run(desk, client):
    server = desk()
    ids = [ask(server.box, 100 + n).id for n in range(55)]
    assert sorted(every_page(client(server, "carol"), "/inbox")) == sorted(ids)
    alice = client(server, "alice")
    assert every_page(alice, "/requests") == every_page(alice, "/history?action=refund") == ids[::-1]


def test_history_filters_by_person_action_target_artifact_state_and_local_day(desk, client):
    def gather(intent, _):
        digest = f"sha256:{intent.amount:a<64}"
        return Facts(what=f"Refund 100% of {intent.order}", target_id=intent.order, artifact_digest=digest)

    server = desk(gather=gather, facts=None)
    server.gate.people.grant("erin", "auditor")
    server.gate.people.update("erin", zone="America/Chicago")
    sunday = ask(server.box, 200, order="north")  # 19:00 on 6 January in Chicago
    server.box.clock.advance(hours=6)
    monday = ask(server.box, 300, by="bob", order="south")
    decide(client(server, "dave"), monday, "reject", comment="No")
    erin = client(server, "erin")
    expected = {
        "": [monday, sunday],
        "person=bot": [sunday],
        "person=alice": [sunday],
        "person=dave": [monday],
        "action=deploy": [],
        "target=SOU": [monday],
        "artifact=sha256:200aaa…": [sunday],
        "artifact=300a": [monday],
        "state=REJECTED": [monday],
        "since=2030-01-07": [monday],
        "until=2030-01-06": [sunday],
        "words=north+refund": [sunday],
        "words=n_rth": [],
        "words=%00": [],
        f"words={monday.id}": [monday],
    }
    assert {query: listed(erin.get(f"/history?{query}")) for query in expected} == {
        query: [run.id for run in runs] for query, runs in expected.items()
    }
    assert listed(client(server, "alice").get("/history?target=south")) == []
    assert "'soon' is not a date" in words(erin.get("/history?since=soon"))


def test_history_finds_a_person_by_any_part_of_their_name(desk, client):
    server = desk()
    server.gate.people.update("carol", name="Çağla Işık")
    server.gate.people.grant("erin", "auditor")
    signed, erin = server.box.approve(ask(server.box, 200), "carol"), client(server, "erin")
    ask(server.box, 300)
    for person in ("carol", "Carol", "isik cagla", " IŞIK "):
        assert listed(erin.get("/history", params={"person": person})) == [signed.id], person
    assert listed(erin.get("/history", params={"person": "nobody"})) == []
