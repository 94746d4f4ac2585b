import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pytest

from paraph import Gate
from paraph.agents.client import AsyncClient
from tests.web.serving import eventually
from tests.web.team import refusal

LATER = timedelta(days=7)
EVERYONE = ("bot", "ann", "ben", "mia", "max", "ada", "root")


def test_run_is_seen_by_those_who_asked_decide_or_audit(team):
    clients = {id: team.http(id) for id in EVERYONE}

    def seen_by(run):
        readers = {id for id, http in clients.items() if http.get(f"/runs/{run.id}").is_success}
        listers = {id for id, http in clients.items() if run.id in http.get("/runs").text}
        assert listers <= readers
        return readers, readers - listers

    run = team.gate.propose("pay", {"amount": 5000}, proposer="bot")
    assert seen_by(run) == ({"bot", "ann", "ada"}, set())
    team.gate.confirm(run.id, "ann")
    assert seen_by(run) == ({"bot", "ann", "ada", "mia", "max"}, set())
    team.gate.reject(run.id, "mia", "No.")
    assert seen_by(run) == ({"bot", "ann", "ada", "mia", "max"}, {"max"})
    for id in ("mia", "max"):
        team.gate.people.revoke(id, "manager")
    assert seen_by(run) == ({"bot", "ann", "ada", "mia"}, set())


def test_step_is_seen_when_its_plan_is(team):
    steps = [{"action": "pay", "input": {"amount": amount}} for amount in (500, 5000)]
    plan, mia = team.gate.propose("plan", {"steps": steps}, proposer="bot"), team.http("mia")
    ids = [plan.id, *(step["run"] for step in plan.brief.facts["steps"])]
    assert [mia.get(f"/runs/{id}").status_code for id in ids] == [404, 404, 404]
    team.gate.confirm(plan.id, "ann")
    assert [mia.get(f"/runs/{id}").status_code for id in ids] == [200, 200, 200]


def test_link_in_an_emergencys_alert_opens_before_it_is_confirmed(team):
    run = team.gate.propose("pay", {"amount": 5000, "to": "urgent"}, proposer="bot")
    assert team.client("mia").get(run.id).state == "AWAIT_CONFIRMATION"
    assert refusal(team.http("ben").get(f"/runs/{run.id}")) == (404, "unknown_run")


def test_person_lists_what_they_proposed_for_another(team):
    like, mia = team.gate.propose("pay", {"amount": 500}, proposer="bot"), team.client("mia")
    run = mia.propose("standing_approval", {"like": like.id, "max_uses": 2, "until": team.gate.now() + LATER})
    assert (run.requester, mia.runs(action="standing_approval")) == ("ann", [run])


def test_every_part_of_a_hidden_run_is_answered_like_a_missing_one(team):
    run, ben = team.gate.propose("pay", {"amount": 500}, proposer="bot"), team.http("ben")
    for rest in ("", "/wait", "/events", "/awaiting", f"/attachments/{run.brief.attachments[0].digest}"):
        hidden, missing = ben.get(f"/runs/{run.id}{rest}"), ben.get(f"/runs/run_0{rest}")
        assert refusal(hidden) == (404, "unknown_run")
        assert hidden.text.replace(run.id, "run_0") == missing.text


def test_attachment_is_a_download_and_never_a_page(team):
    run = team.gate.propose("pay", {"amount": 500}, proposer="bot")
    answer = team.http("mia").get(f"/runs/{run.id}/attachments/{run.brief.attachments[0].digest}")
    assert answer.content == b"<script>alert(1)</script>"
    assert answer.headers["content-type"] == "application/octet-stream"
    assert answer.headers["content-disposition"] == "attachment; filename*=UTF-8''in%20voice%3B%C3%A9.html"


@pytest.mark.parametrize(("path", "order"), [("/runs", -1), ("/inbox", 1)])
def test_pages_hold_each_run_once_while_new_ones_arrive(team, path, order):
    def propose(amount):
        team.clock.advance(seconds=1)
        return team.gate.propose("pay", {"amount": amount}, proposer="bot").id

    made, mia = [propose(100 + each) for each in range(5)], team.http("mia")
    pages = [mia.get(path, params={"limit": 2}).json()]
    late = propose(200)
    while pages[-1]["next"]:
        pages.append(mia.get(path, params={"limit": 2, "cursor": pages[-1]["next"]}).json())
    assert [run["id"] for page in pages for run in page["items"] if run["id"] != late] == made[::order]
    assert refusal(mia.get(path, params={"cursor": "é!"})) == (422, "invalid_cursor")


def test_list_is_narrowed_by_state_and_action(team):
    bot = team.client("bot")
    denied, shell = bot.propose("pay", {"amount": 1, "to": "barred"}), bot.propose("shell", {"command": "ls"})
    assert [each.id for each in bot.runs(state="DENIED")] == [denied.id]
    assert [each.id for each in bot.runs(action="shell")] == [shell.id]


def test_wait_that_times_out_leaves_the_run_waiting(team):
    bot = team.client("bot")
    assert (bot.wait(bot.propose("pay", {"amount": 500}).id, 0.05).state, team.paid) == ("AWAIT_APPROVAL", [])


def test_wait_hears_of_progress(team):
    bot = team.client("bot")
    run = team.box.approve(bot.propose("pay", {"amount": 500, "to": "slow"}), "mia")
    for _ in range(2):
        run = run if run.progress else bot.wait(run.id, 60, seen=run)
    assert (run.state, run.progress) == ("EXECUTING", "Talking to the bank")


def test_wait_hears_of_another_connections_commit(server, workspace):
    start = (server.gate.now().replace(hour=2, minute=0, second=0, microsecond=0) + LATER).isoformat()
    fields = {"resource_type": "room", "start": start, "duration_minutes": 60, "capacity": 2}
    run = server.gate.propose("create_booking", fields, proposer="assistant")
    with ThreadPoolExecutor(1) as pool, Gate.open(workspace) as other:
        waiting = pool.submit(server.http("alice").get, f"/runs/{run.id}/wait?timeout=60")
        eventually(lambda: server.app.state.changes._seen)
        other.cancel(run.id, "alice")
        assert waiting.result(45).json()["state"] == "CANCELLED"


def test_outcome_is_kept_for_an_agent_that_gave_up_waiting(team):
    bot = team.http("bot")
    run = team.gate.propose("pay", {"amount": 500}, proposer="bot")
    with pytest.raises(httpx.ReadTimeout):
        bot.get(f"/runs/{run.id}/wait?timeout=60", timeout=0.3)
    team.box.approve(run, "mia")
    eventually(lambda: team.paid and not team.server.app.state.changes._watches)
    assert team.client("ann").wait(run.id, 60).state == "SUCCEEDED"
    team.clock.advance(hours=1)
    assert bot.post("/runs", json={"action": "pay", "amount": 500}).json()["id"] == run.id
    team.clock.advance(minutes=2)
    assert bot.post("/runs", json={"action": "pay", "amount": 500}).json()["id"] != run.id


def test_waiting_clients_hold_no_thread(team):
    run, changes = team.gate.propose("pay", {"amount": 500}, proposer="bot"), team.server.app.state.changes
    threads = threading.active_count()

    async def crowd():
        async with AsyncClient(team.server.url, team.server.token("bot")) as bot:
            waits = [asyncio.create_task(bot.wait(run.id, 120)) for _ in range(120)]
            await asyncio.to_thread(eventually, lambda: len(changes._watches.get(run.id, ())) == 120)
            assert threading.active_count() - threads < 60
            assert (await bot.get(run.id)).state == "AWAIT_APPROVAL"
            await bot.cancel(run.id)
            return {each.state for each in await asyncio.gather(*waits)}

    assert asyncio.run(crowd()) == {"CANCELLED"}


def test_stopping_server_answers_those_who_wait(team):
    run = team.gate.propose("pay", {"amount": 500}, proposer="bot")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(team.http("bot").get, f"/runs/{run.id}/wait?timeout=60")
        eventually(lambda: team.server.app.state.changes._watches)
        team.server.server.stop()
        assert waiting.result(45).json()["state"] == "AWAIT_APPROVAL"


def test_events_and_actions_come_whole_or_in_pages(team):
    bot = team.http("bot")
    run = bot.post("/runs", json={"action": "pay", "amount": 1}).json()
    for path, key in ((f"/runs/{run['id']}/events", "id"), ("/actions", "name")):
        whole, paged = bot.get(path).json(), bot.get(path, params={"limit": 2}).json()
        assert len(paged) == 2 < len(whole)
        while page := bot.get(path, params={"limit": 2, "after": paged[-1][key]}).json():
            paged += page
        assert paged == whole
