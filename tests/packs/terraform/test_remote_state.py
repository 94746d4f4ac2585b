"""A stack in git whose state is on a server, as most teams have it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.packs.terraform.stacks import data

pytestmark = pytest.mark.needs("tofu")


class StateHandler(BaseHTTPRequestHandler):
    """The `http` backend's protocol."""

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def sent(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def do_GET(self):
        self.answer(200 if self.server.state else 404, self.server.state)

    def do_POST(self):
        state = self.sent()
        if self.server.writable:
            self.server.state = state
        self.answer(200 if self.server.writable else 403)

    def do_LOCK(self):
        self.sent()
        self.answer(423 if self.server.lock else 200, self.server.lock)

    do_UNLOCK = do_LOCK

    def log_message(self, *_):
        pass


@pytest.fixture
def backend(infra):
    with HTTPServer(("127.0.0.1", 0), StateHandler) as server:
        server.state, server.lock, server.writable = b"", b"", True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        keys = "".join(f'{key} = "{url}"\n' for key in ("address", "lock_address", "unlock_address"))
        infra.write(f'terraform {{\nbackend "http" {{\n{keys}}}\n}}', data("a"))
        infra.git("init", "-b", "main")
        infra.commit("Add a")
        infra.configure(source='repository = "../network"')
        yield server
        server.shutdown()


def test_first_apply_waits_for_the_servers_lock_and_then_stores_the_state(infra, backend):
    run = infra.propose()
    backend.lock = json.dumps({"ID": "1", "Who": "bob@laptop"}).encode()
    run = infra.sign(run)
    assert (run.state, "is locked" in run.progress, backend.state) == ("READY", True, b"")
    backend.lock = b""
    assert infra.gate.execute(run.id).state == "SUCCEEDED"
    assert [each["name"] for each in json.loads(backend.state)["resources"]] == ["a"]


def test_state_that_could_not_be_saved_is_unknown_and_outlives_the_checkout(infra, backend):
    run = infra.propose()
    backend.writable = False
    run = infra.sign(run)
    assert run.state == "UNKNOWN"
    assert "created terraform_data.a" in run.reason.message
    assert "push errored.tfstate" in run.reason.message

    rescued = infra.workspace / "terraform-plans" / f"errored-{run.id}.tfstate"
    assert [each["name"] for each in json.loads(rescued.read_bytes())["resources"]] == ["a"]
    assert rescued.name in infra.paraph("doctor").out
