import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from paraph import Action, Facts, Unavailable
from paraph.web.server import Server
from tests.fixtures import finish
from tests.web.serving import eventually
from tests.web.team import Shell


def test_serve_listens_on_loopback_links_to_localhost_and_stops_cleanly(paraph):
    process = paraph.start("serve", "--port", "0", "--json")
    try:
        said = json.loads(process.stdout.readline())
        assert (said["host"], said["url"]) == ("127.0.0.1", f"http://localhost:{said['port']}")
        assert httpx.get(f"{said['url']}/api/v1/health", trust_env=False, timeout=60).is_success
    finally:
        process.send_signal(signal.SIGTERM)
    done = finish(process)
    assert (done.status, done.out, "Traceback" in done.err) == (0, "", False)


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_example_workspace_is_not_served_beyond_loopback(paraph, monkeypatch, host):
    monkeypatch.setattr("socket.socket.bind", lambda *_: pytest.fail("it tried to bind"))
    done = paraph("serve", "--host", host, "--port", "0", "--json")
    assert (done.status, done.json["error"]["code"]) == (1, "example_workspace")


def test_port_in_use_is_named(team):
    with pytest.raises(Unavailable, match=f"Port {team.server.server.port} of 127.0.0.1"):
        Server(team.gate, port=team.server.server.port)


def test_run_that_became_ready_while_no_server_ran_is_executed(team, serve):
    team.server.server.__exit__()
    run = team.box.approve(team.gate.propose("pay", {"amount": 500}, proposer="bot"), "mia")
    assert (run.state, team.paid) == ("READY", [])
    serve(team.gate)
    assert (team.gate.wait(run.id, 60).state, team.paid) == ("SUCCEEDED", [500])


def test_stopping_lets_a_tool_finish(team):
    run = team.gate.propose("pay", {"amount": 5, "to": "slow"}, proposer="bot")
    eventually(lambda: team.gate.get(run.id).progress)
    team.server.server.stop()
    eventually(lambda: team.server.app.state.changes.closed)
    team.go_on.set()
    team.server.server.wait()
    assert team.gate.get(run.id).state == "SUCCEEDED"


@pytest.mark.databases("sqlite", "postgres")
def test_gatherer_that_hangs_stalls_only_its_own_action(server):
    hanging, go_on = [], threading.Event()

    def gather(*_):
        hanging.append(1)
        go_on.wait(60)
        return Facts()

    server.gate.register(
        Action("hang", Shell, kind="delegated", gather=gather), Action("quick", Shell, kind="delegated")
    )
    permit = '@id("hang") permit (principal, action == Action::"hang", resource);'
    (server.gate.workspace / "policies" / "hang.cedar").write_text(permit)
    http = server.http("assistant")
    with ThreadPoolExecutor(45) as pool:
        proposals = [
            pool.submit(http.post, "/runs", json={"action": "hang", "command": "x"}) for _ in range(45)
        ]
        try:
            lane = eventually(lambda: server.app.state.lanes.get("hang"))
            eventually(lambda: len(hanging) + lane.statistics().tasks_waiting == 45)
            assert http.get("/runs", timeout=30).json()["items"] == []
            assert http.post("/runs", json={"action": "quick", "command": "x"}, timeout=30).is_success
        finally:
            go_on.set()
    assert {each.result().status_code for each in proposals} == {201}
