"""The promises that hold whichever way an agent comes in."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta
from importlib import import_module
from pathlib import Path

import pytest

from paraph import Conflict, Refused, State, ssh_signer
from paraph.proof.verifier import verify_receipt
from tests.ways_in.way import make_workspace

WAYS = [
    pytest.param(way, id=way.__name__, marks=[pytest.mark.needs(*getattr(way, "needs", ()))])
    for file in sorted(Path(__file__).with_name("drivers").glob("*.py"))
    for way in import_module(f"tests.ways_in.drivers.{file.stem}").WAYS
]


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    make_workspace(folder := tmp_path_factory.mktemp("ways") / "workspace")
    return folder


@pytest.fixture(params=WAYS)
def way(request, template, tmp_path):
    way = request.param(shutil.copytree(template, tmp_path / "workspace"))
    if way.holds_tool:
        (way.folder / "held").touch()
    way.prepare()
    way.start()
    yield way
    way.stop()


class Office:
    """The people's side. It executes nothing."""

    def __init__(self, way, gate):
        self.way, self.gate = way, gate

    def ask(self, target):
        """The agent's answer to a call that has to wait, and its run."""
        before = len(self.proposed())
        answer = replace(self.way.call(target), target=target)
        [id] = self.proposed()[before:]
        assert not answer.ran
        assert f"/runs/{id}" in answer.text
        assert self.state(id) is State.AWAIT_APPROVAL
        return answer, id

    def proposed(self):
        return [event.run for event in self.gate.events(type="run.proposed")]

    def state(self, id):
        return self.gate.get(id).state

    def sign(self, id, person="carol", key=None):
        return self.gate.approve(id, person, ssh_signer(self.way.folder / f"{key or person}.key"))

    def signed_while_stopped(self, target):
        answer, id = self.ask(target)
        self.way.stop()
        assert self.sign(id).state is State.READY
        return answer, id


@pytest.fixture
def office(way):
    with way.open(inline=False) as gate:
        yield Office(way, gate)


def test_a_waiting_call_survives_a_restart_and_its_receipt_names_the_approver(way, office):
    answer, id = office.ask("production")
    way.stop()
    way.start()
    assert not way.resume(answer).ran
    assert (way.effects(), office.proposed()) == ([], [id])

    office.sign(id)

    assert way.resume(answer).ran
    run = office.gate.get(id)
    assert (run.state, run.proposer, run.requester) == (State.SUCCEEDED, "assistant", "alice")
    assert [each.statement.signer for each in run.decisions] == ["carol"]
    assert way.effects() == ["production"]
    receipt, trust = office.gate.audit.receipt(id), office.gate.audit.trust()
    way.stop()
    (way.folder / "gate.key").unlink()
    verified = verify_receipt(receipt, trust)
    assert (verified.run, verified.state, verified.brief) == (id, State.SUCCEEDED, run.brief)
    assert [each.statement.signer for each in verified.decisions] == ["carol"]


def test_arguments_edited_on_resuming_are_refused(way, office):
    answer, id = office.ask("staging")
    office.sign(id)
    assert not way.resume(answer, "production").ran
    assert "production" not in way.effects()


def test_arguments_edited_in_the_database_are_refused(way, office):
    answer, id = office.signed_while_stopped("staging")
    with closing(sqlite3.connect(way.folder / "paraph.db")) as database, database:
        edit = "UPDATE blobs SET data = CAST(replace(data, 'staging', 'production') AS BLOB) WHERE run = ?"
        database.execute(edit, [id])
    way.start()
    assert not way.resume(answer).ran
    assert (way.effects(), office.state(id)) == ([], State.STALE)
    assert office.gate.events(run=id, type="security.tampered")


def test_resuming_twice_and_at_once_gives_one_effect(way, office):
    answer, id = office.ask("production")
    office.sign(id)
    with ThreadPoolExecutor(3) as threads:
        answers = list(threads.map(way.resume, [answer] * 3))
    way.resume(answer)
    assert any(each.ran for each in answers)
    assert (way.effects(), office.proposed()) == (["production"], [id])


def test_neither_the_requester_nor_the_agent_can_approve(way, office):
    answer, id = office.ask("production")
    with pytest.raises(Refused):
        office.sign(id, "alice")
    with pytest.raises(Refused):
        office.sign(id, "assistant", key="carol")
    assert not way.resume(answer).ran
    assert (way.effects(), office.state(id)) == ([], State.AWAIT_APPROVAL)


def test_an_approval_that_was_not_used_expires(way, office):
    answer, id = office.signed_while_stopped("production")
    way.ahead = timedelta(days=30)
    assert office.state(id) is State.EXPIRED
    way.start()
    assert not way.resume(answer).ran
    assert way.effects() == []


def test_a_changed_precondition_is_noticed(way, office):
    answer, id = office.signed_while_stopped("production")
    way.change_world()
    way.start()
    assert not way.resume(answer).ran
    assert (way.effects(), office.gate.get(id).reason.code) == ([], "precondition_failed")


def test_a_crash_after_the_effect_does_not_repeat_it(way, office):
    answer, id = office.signed_while_stopped("production")
    way.crash(answer)
    way.ahead = timedelta(hours=1)
    assert office.state(id) is State.UNKNOWN
    way.start()
    for again in (way.resume(answer), way.call("production")):
        assert not again.ran
        assert "unknown" in again.text.lower()
    assert way.effects() == ["production"]


def test_one_signature_sent_twice_runs_its_own_call_once_and_no_other(way, office):
    (staging, first), (production, second) = office.ask("staging"), office.ask("production")
    assert office.gate.get(first).brief_digest != office.gate.get(second).brief_digest
    statement = office.gate.statement(first, "carol", "approve")
    signature = ssh_signer(way.folder / "carol.key").sign(statement.to_bytes())
    office.gate.submit(statement, signature)
    with suppress(Conflict, Refused):
        office.gate.submit(statement, signature)

    assert not way.resume(production).ran
    assert way.resume(staging).ran
    assert (way.effects(), office.state(second)) == (["staging"], State.AWAIT_APPROVAL)


def test_an_approval_that_comes_after_the_agent_gave_up_can_be_collected(way, office):
    answer, id = office.signed_while_stopped("production")
    office.gate.execute(id)
    assert way.effects() == ["production"] * way.holds_tool
    way.ahead = timedelta(hours=3)
    way.start()
    assert way.resume(answer).ran
    assert (way.effects(), office.proposed()) == (["production"], [id])


def test_a_rejection_reaches_the_model_and_nobody_is_asked_again(way, office):
    answer, id = office.ask("production")
    office.gate.reject(id, "carol", "Not on a Friday")
    for again in (way.resume(answer), way.call("production")):
        assert not again.ran
        assert "Not on a Friday" in again.text
    assert (way.effects(), office.proposed()) == ([], [id])


def test_nothing_runs_without_a_grant_or_while_the_gate_cannot_answer(way, office):
    _, id = office.ask("production")
    run = office.gate.get(id)
    with pytest.raises(Refused if way.holds_tool else Conflict):
        office.gate.delegated.claim(id, "assistant")
    if action := office.gate.actions.get(run.action):
        with pytest.raises(Refused, match="grant"):
            action(run.brief.intent)

    assert way.call("scratch-1").ran
    way.cut_off()
    assert not way.call("scratch-2").ran
    assert way.effects() == ["scratch-1"]
