"""Code that proposes by itself: to a gate in its own process, and to a server."""

from uuid import uuid4

from paraph import ParaphError, State
from paraph.agents.client import Client
from paraph.web.server import Server
from tests.ways_in.way import Answer, Embedded, Way


class Direct:
    holds_tool = True

    def call(self, target):
        return self.resume(Answer(False, "", str(uuid4()), target))

    def resume(self, answer, target=None):
        try:
            fields = {"target": target or answer.target}
            run = self.gate.propose("release", fields, proposer="assistant", key=answer.state)
            run = self.gate.wait(run.id, 0.01 if run.state is State.AWAIT_APPROVAL else 120)
        except ParaphError as error:
            return Answer(False, str(error))
        return Answer(run.state is State.SUCCEEDED, f"{run.state} {run.reason} /runs/{run.id}", answer.state)


class EmbeddedGate(Direct, Embedded):
    pass


class HttpClient(Direct, Way):
    def start(self):
        served = self.running.enter_context(self.open(inline=False))
        self.server = self.running.enter_context(Server(served, port=0))
        self.gate = self.running.enter_context(Client(self.server.origin, self.token))

    def cut_off(self):
        self.server.stop()
        self.server.wait()


WAYS = [EmbeddedGate, HttpClient]
