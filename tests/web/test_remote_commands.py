"""The command line with PARAPH_URL and PARAPH_TOKEN."""

import json
import signal

import pytest

from paraph.web.server import Server
from tests.fixtures import Command, finish


class Remote(Command):
    def __init__(self, team, folder, monkeypatch):
        self.team, self.folder, self.monkeypatch = team, folder, monkeypatch

    def _arguments(self, arguments):
        return list(map(str, arguments))

    def be(self, person):
        self.monkeypatch.setenv("PARAPH_URL", self.team.server.url)
        self.monkeypatch.setenv("PARAPH_TOKEN", self.team.server.token(person))
        return self

    def key(self, person):
        self.team.signers[person].save(self.folder / person)
        return ["--ssh-key", self.folder / person]

    def waiting_job(self, **fields):
        (self.folder / "pay.json").write_text(json.dumps(fields))
        return self.be("bot").start("propose", "pay", "--input", self.folder / "pay.json", "--wait", "--json")


@pytest.fixture
def remote(team, tmp_path, monkeypatch):
    return Remote(team, tmp_path, monkeypatch)


def read_until(process, words):
    for line in process.stderr:
        if words in line:
            return
    pytest.fail(f"it never said {words!r}")


def test_run_is_proposed_confirmed_and_signed_with_no_workspace(remote, team):
    run = remote.be("bot")(
        "propose", "pay", "--key", "k", "--input", "-", "--json", input={"amount": 5000}
    ).json
    read = [run["id"], "--digest", run["brief_digest"]]
    confirmed = remote.be("ann")("confirm", *read, *remote.key("ann"))
    assert "AWAIT_APPROVAL  max, mia can sign" in confirmed.out
    assert f"{team.server.url}/runs/{run['id']}" in confirmed.out
    assert [each["id"] for each in remote.be("mia")("inbox", "--json").json] == [run["id"]]
    assert "Pay 5000 to supplier" in remote("show", run["id"]).out
    assert remote("show", run["id"], "--attachment", "in voice;é.html").out == "<script>alert(1)</script>"
    remote("approve", *read, *remote.key("mia"))
    done = remote.be("max")("approve", *read, *remote.key("max"), "--json")
    assert (done.status, done.json["state"], team.paid) == (0, "SUCCEEDED", [5000])
    assert remote("trace", run["id"], "--json").json[-1]["type"] == "run.succeeded"


@pytest.mark.parametrize(
    ("person", "arguments", "expected"),
    [
        ("mia", ["reject", "RUN", "--reason", "No.", "--digest", "DIGEST"], (1, "signature_needed")),
        ("mia", ["approve", "RUN", "KEY", "--digest", "0" * 64], (1, "brief_mismatch")),
        ("mia", ["approve", "RUN", "KEY"], (2, "digest_needed")),
        ("bot", ["approve", "RUN", "KEY", "--digest", "DIGEST"], (1, "agent_cannot_decide")),
        ("ben", ["cancel", "RUN", "--as", "ann"], (2, "local_only")),
        ("ben", ["show", "RUN"], (2, "unknown_run")),
        ("root", ["tokens", "create", "root"], (2, "local_only")),
    ],
)
def test_refusal_is_named_and_changes_nothing(remote, team, person, arguments, expected):
    run = team.gate.propose("pay", {"amount": 500}, proposer="bot")
    filled = {"RUN": [run.id], "DIGEST": [run.brief_digest], "KEY": remote.key("mia")}
    done = remote.be(person)(*(part for each in arguments for part in filled.get(each, [each])), "--json")
    assert (done.status, done.json["error"]["code"]) == expected
    assert team.gate.get(run.id) == run


def test_local_command_on_a_named_workspace_says_that_it_is_local(remote, paraph):
    remote.be("root")
    done = paraph("tokens", "--json")
    assert (done.status, "This command is local" in done.err) == (0, True)


@pytest.mark.parametrize(
    ("fields", "state", "status"),
    [
        ({"amount": 5}, "SUCCEEDED", 0),
        ({"amount": 5, "to": "closed"}, "FAILED", 1),
        ({"amount": 5, "to": "barred"}, "DENIED", 1),
        ({"amount": 500}, "AWAIT_APPROVAL", 1),
    ],
)
def test_waiting_gives_the_outcome_as_the_exit_status(remote, fields, state, status):
    timeout = 0 if state == "AWAIT_APPROVAL" else 60
    done = remote.be("bot")(
        "propose", "pay", "--input", "-", "--wait", "--timeout", timeout, "--json", input=fields
    )
    assert (done.json["state"], done.status) == (state, status)
    assert ("Stopped waiting" in done.err) == (timeout == 0)


def test_waiting_job_outlives_a_restart_and_shows_progress(remote, team):
    job = remote.waiting_job(amount=500, to="slow")
    try:
        read_until(job, "] AWAIT_APPROVAL")
        team.server.server.__exit__()
        read_until(job, "Trying again")
        with Server(team.gate, port=team.server.server.port):
            team.box.approve(team.gate.inbox("mia")[0], "mia")
            read_until(job, "EXECUTING  Talking to the bank")
            team.go_on.set()
            done = finish(job)
    finally:
        job.kill()
    assert (done.status, done.json["result"]) == (0, {"paid": 500})


SLOW_PACK = """
import pathlib, time
from paraph import Intent, action

class Nothing(Intent):
    pass

@action(Nothing)
def migrate(grant):
    grant.progress("Copying \\x1b[2Jrows")
    for _ in range(1200):
        if pathlib.Path(__file__).with_name("go-on").exists():
            return "copied"
        time.sleep(0.05)
"""


def test_local_approve_shows_a_slow_tools_progress(paraph, workspace):
    (workspace / "slow.py").write_text(SLOW_PACK)
    settings = workspace / "paraph.toml"
    settings.write_text(settings.read_text().replace("packs = [", 'packs = ["slow.py", ', 1))
    (workspace / "policies" / "slow.cedar").write_text(
        '@id("migrate") permit (principal, action == Action::"migrate", resource);'
    )
    run = paraph("propose", "migrate", "--as", "assistant", "--input", "-", "--json", input={}).json
    approving = paraph.start(*paraph.signing("approve", run, "alice"))
    try:
        read_until(approving, "EXECUTING  Copying ‹U+001B›[2Jrows")
    finally:
        (workspace / "go-on").touch()
    assert finish(approving).json["result"] == "copied"


@pytest.mark.parametrize(
    ("number", "state"),
    [(signal.SIGTERM, "CANCELLED"), (signal.SIGINT, "CANCELLED"), (signal.SIGHUP, "AWAIT_APPROVAL")],
)
def test_cancelled_job_withdraws_its_run_and_a_hang_up_does_not(remote, team, number, state):
    job = remote.waiting_job(amount=500)
    read_until(job, "] AWAIT_APPROVAL")
    [run] = team.gate.inbox("mia")
    job.send_signal(number)
    assert (finish(job).status != 0, team.gate.get(run.id).state) == (True, state)


def test_cancelled_job_leaves_a_started_run_alone(remote, team):
    job = remote.waiting_job(amount=5, to="slow")
    read_until(job, "EXECUTING")
    job.terminate()
    done = finish(job)
    team.go_on.set()
    assert (done.status, done.json["state"], "already started" in done.err) == (1, "EXECUTING", True)
    assert team.gate.wait(done.json["id"], 60).state == "SUCCEEDED"
