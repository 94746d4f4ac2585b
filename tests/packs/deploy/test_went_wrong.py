"""A rollback fails, and the new version stays live and unhealthy."""

import pytest

from paraph import Refused, State, verify_receipt
from paraph.domain.messages import say
from tests.packs.deploy.rigs import sign

pytestmark = pytest.mark.databases("sqlite")


@pytest.fixture
def stuck(command):
    command.gate.people.update("dave", language="fr")
    command.sicken("2.0")
    command.hook("before-rollback", "exit 1")
    return command.deploy()


def settle(paraph, run, finding):
    return paraph(*paraph.signing("settle", run.model_dump(), "carol"), finding, "--comment", "Still 503")


def test_a_deploy_that_went_wrong_says_so_on_its_receipt_and_is_no_release(command, stuck, paraph, tmp_path):
    done = settle(paraph, stuck, "went-wrong")
    assert (done.status, done.json["state"], done.json["reason"]["code"]) == (0, "FAILED", "partly_done")
    why = command.gate.get(stuck.id).reason.message
    assert why.startswith("Settled as gone wrong by carol: Still 503 (Before that: ROLLBACK FAILED. 2.0 is")
    assert "ROLLBACK FAILED" not in say(why, "fr")
    assert "Ran and went wrong" in paraph("show", stuck.id).out

    receipt, trust = command.gate.receipt(stuck.id), command.gate.audit.trust()
    with pytest.raises(Refused, match=r"ran and went wrong: .*ROLLBACK FAILED"):
        verify_receipt(receipt, trust, artifact=command.digests["2.0"], target="production")
    (tmp_path / "receipt").write_bytes(receipt)
    (tmp_path / "trust").write_bytes(trust)
    printed = " ".join(paraph("verify", tmp_path / "receipt", "--trust", tmp_path / "trust").out.split())
    for words in ("Ran and went wrong", "this took effect, and it went wrong", "ROLLBACK FAILED"):
        assert words in printed

    (command.folder / "before-rollback").unlink()
    back = sign(command.gate, command.propose(None, "rollback", proposer="carol"), "carol")
    assert (back.state, command.live) == (State.SUCCEEDED, command.digests["1.0"])


def test_a_later_rollback_passes_over_the_version_that_went_wrong(command, stuck, paraph):
    settle(paraph, stuck, "went-wrong")
    assert command.deploy("1.1").state is State.SUCCEEDED
    assert command.propose(None, "rollback").brief.artifact == command.digests["1.0"]


def test_the_terminal_names_the_run_that_holds_a_card_up(command, paraph):
    behind = command.propose("1.1")
    command.sicken("2.0")
    command.hook("before-rollback", "exit 1")
    stuck = command.deploy()
    shown = paraph("show", behind.id, "--language", "fr").out
    assert f"Bloquée par {stuck.id}" in shown
    assert f"paraph show {stuck.id}" in shown


@pytest.mark.parametrize("finding", ["done", "not-done"])
def test_no_finding_loses_the_failures_message(command, stuck, paraph, finding):
    assert settle(paraph, stuck, finding).status == 0
    verified = verify_receipt(command.gate.receipt(stuck.id), command.gate.audit.trust())
    assert "ROLLBACK FAILED" in verified.outcome.reason.message
