"""The example service and its policy."""

import json
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest

from paraph import Conflict, Gate, Invalid, ParaphError, State, ssh_signer
from paraph.cli.example import make_example
from tests.packs.deploy.rigs import sign
from tests.signing.authenticator import enrol


def propose(gate, build, **changes):
    fields = json.loads((gate.workspace / "example-builds" / f"{build}.json").read_text())
    return gate.propose("deploy", fields | changes, proposer="assistant")


def switched(gate, target="production"):
    return (gate.workspace / "shop" / "live" / f"{target}.log").read_text().split()[::2]


def freeze(rig):
    policy, today = rig.workspace / "policies" / "deploy.cedar", rig.gate.now()
    text = policy.read_text().replace("2025-12-20", f"{today + timedelta(days=-1):%Y-%m-%d}")
    policy.write_text(text.replace("2026-01-05", f"{today + timedelta(days=2):%Y-%m-%d}"))


@pytest.mark.needs("git")
def test_the_good_build_goes_live_with_two_signatures(gate, paraph):
    run = propose(gate, "good")
    assert {name: row.text for name, row in run.brief.rows.items()} == {
        "what": "Deploy shop 2.4.1 to production",
        "target": "production · shop/live/production.py",
        "artifact": f"2.4.0 → 2.4.1 · {run.brief.artifact[:19]}…",
        "why": "Fixes rounding at checkout",
        "tests": "412 passed · 0 failed · 31 skipped",
        "impact": "6 replicas · 2 dependants · 2 commits · 2 files · 1 migration",
        "rollback": "to 2.4.0, automatic if unhealthy; the migration stays",
    }
    assert [name for name, row in run.brief.rows.items() if row.provenance == "claimed"] == ["why"]
    assert (run.state, run.brief.decisive.value) == (State.AWAIT_APPROVAL, "2.4.1")
    assert sign(gate, run).state is State.SUCCEEDED
    live = [sys.executable, gate.workspace / "shop" / "live" / "production.py"]
    assert "20.99" in subprocess.run(live, capture_output=True, text=True).stdout
    assert [each["version"] for each in paraph("services", "--json").json] == ["2.4.0", "2.4.1"]


@pytest.mark.databases("sqlite")
def test_failing_tests_are_denied_on_production_and_not_on_staging(gate):
    assert propose(gate, "failing-tests").reason.rules == ("production-tests",)
    assert propose(gate, "failing-tests", emergency=True).state is State.DENIED
    assert propose(gate, "failing-tests", target="staging").state is State.SUCCEEDED
    assert (switched(gate), switched(gate, "staging")) == ([], ["2.4.2"])


def test_the_unhealthy_build_is_rolled_back(gate):
    assert sign(gate, propose(gate, "unhealthy")).state is State.ROLLED_BACK
    assert switched(gate) == ["2.4.3", "2.4.0"]


@pytest.mark.needs("git")
@pytest.mark.databases("sqlite")
def test_a_card_can_be_read_in_the_approvers_language(gate, paraph):
    gate.people.update("carol", language="fr")
    run = sign(gate, propose(gate, "unhealthy"))
    shown = " ".join(paraph("show", run.id, "--language", "fr").out.split())
    for expected in (
        "Déployer shop 2.4.3 sur production",
        "414 réussis · 0 en échec",
        "vers 2.4.0, automatique en cas de défaillance",
        "La production exige deux responsables",
    ):
        assert expected in shown
    assert "`health` s’est terminé avec le code 1. 2.4.0 est de nouveau en service" in shown


def test_a_failed_rollback_is_told_in_the_approvers_language(command, paraph):
    command.gate.people.update("carol", language="fr")
    for version in ("1.0", "2.0"):
        command.sicken(version)
    assert "ÉCHEC DU RETOUR ARRIÈRE" in paraph("show", command.deploy().id, "--language", "fr").out


def test_the_example_works_without_git_and_after_a_move(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    make_example(tmp_path / "first").close()
    with Gate.open(shutil.move(tmp_path / "first", tmp_path / "-another {run} 台北")) as gate:
        run = propose(gate, "good")
        impact = run.brief.rows["impact"]
        assert impact.text.endswith("changes unknown")
        assert (impact.warning, impact.source) == (True, "git is not installed")
        assert sign(gate, run).state is State.SUCCEEDED


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"service": "shoop"}, "unknown_service"),
        ({"target": "prod"}, "unknown_target"),
        ({"reason": "  "}, "invalid_intent"),
        ({"digest": "sha256:0"}, "invalid_intent"),
    ],
)
@pytest.mark.databases("sqlite")
def test_a_proposal_that_names_nothing_known_is_refused(gate, changes, code):
    with pytest.raises(Invalid) as raised:
        propose(gate, "good", **changes)
    assert raised.value.code == code


def test_in_a_freeze_a_release_manager_rolls_back_alone(command):
    command.deploy("1.1")
    waiting = command.propose()
    freeze(command)
    assert command.propose().reason.rules == ("deploy-freeze",)
    assert sign(command.gate, waiting).state is State.STALE

    run = command.propose(None, "rollback", proposer="carol")
    assert run.brief.rows["what"].text == "Roll back cart to 1.0 on production"
    with pytest.raises(ParaphError):
        sign(command.gate, run, "bob")
    assert (sign(command.gate, run, "carol").state, command.live) == (State.SUCCEEDED, command.digests["1.0"])


def test_a_rollback_reaches_only_what_was_live_and_each_goes_further_back(command):
    def roll_back(version=None):
        return sign(command.gate, command.propose(version, "rollback"), "carol").result["version"]

    command.deploy("1.1")
    with pytest.raises(Conflict, match=r"2\.0 is not an earlier release"):
        roll_back("2.0")
    command.deploy("2.0")
    assert [roll_back(), roll_back()] == ["1.1", "1.0"]
    with pytest.raises(Conflict, match="No earlier release"):
        roll_back()
    command.build("1.1", "rebuilt since")
    assert (roll_back("1.1"), command.live) == ("1.1", command.digests["1.1"])


def test_an_emergency_takes_one_device_signature_and_waits_to_be_countersigned(command):
    gate = command.gate
    freeze(command)
    passkey = enrol(gate, "carol")
    run = command.propose(proposer="carol", emergency=True)
    assert run.brief.rows["what"].text == "EMERGENCY: deploy cart 2.0 to production"
    with pytest.raises(ParaphError):
        sign(gate, run, "dave")
    assert gate.approve(run.id, "carol", passkey, typed="2.0").state is State.SUCCEEDED

    command.ahead = timedelta(days=30)
    assert [each.id for each in gate.inbox("dave")] == [run.id]
    with pytest.raises(ParaphError):
        gate.decide(run.id, "carol", "countersign", passkey)
    gate.decide(run.id, "dave", "countersign", ssh_signer(gate.workspace / "example-keys" / "dave"))
    assert gate.inbox("dave") == gate.inbox("carol") == []
