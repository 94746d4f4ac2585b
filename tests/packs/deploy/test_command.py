import os
import signal
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest

from paraph import Conflict, Invalid, State, Unavailable
from paraph.packs.deploy.files import Files
from paraph.sdk import process
from tests.fixtures import finish
from tests.packs.deploy.rigs import attached, sign
from tests.web.serving import eventually

pytestmark = pytest.mark.databases("sqlite")
HEX = "ab" * 32


def ended(pid_file):
    """Whether the process that wrote its id there is gone, or only waits to be reaped."""
    argv = ["ps", "-o", "stat=", "-p", pid_file.read_text().strip()]
    return subprocess.run(argv, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z")


def test_a_file_that_changes_after_signing_is_not_deployed(command):
    run = command.propose()
    command.build("2.0", "something else")
    run = sign(command.gate, run)
    assert (run.state, command.switches) == (State.STALE, 0)


def test_a_file_that_changes_after_the_claim_is_not_deployed(command):
    command.configure(inline=False)
    run = sign(command.gate, command.propose())
    command.hook("before-current", "echo something else > cart/cart-2.0.tar")
    run = command.gate.execute(run.id)
    assert (run.state, command.switches) == (State.FAILED, 0)
    assert "no longer the file on the card" in run.reason.message


def test_the_command_gets_a_checked_copy_that_outlives_the_build(command):
    command.hook("before-apply", 'echo something else > cart/cart-2.0.tar; cp "$4" cart/deployed')
    assert command.deploy().state is State.SUCCEEDED
    assert (command.folder / "deployed").read_text() == "cart 2.0"
    command.discard("1.0")
    assert sign(command.gate, command.propose(None, "rollback"), "carol").state is State.SUCCEEDED
    assert command.log == ["apply 2.0", "rollback 1.0"]


def test_a_changed_command_voids_the_card(command):
    run = command.propose()
    command.configure(health=["true"])
    run = sign(command.gate, run)
    assert (run.state, run.reason.message.endswith("settings.")) == (State.STALE, True)


@pytest.mark.parametrize(
    "version", ["--force", "-f", "../2.0", "2.0 --force", "2.0\n-f", "$(id)", "{run}", ""]
)
def test_a_version_cannot_be_an_option_a_path_or_two_arguments(command, version):
    with pytest.raises(Invalid, match="version"):
        command.propose(version)


def test_arguments_reach_the_command_whole_and_unexpanded(command):
    argv = [
        "printf",
        "<%s>",
        "a b",
        "$HOME;*",
        "{{.Image}}",
        "${home}%{http_code}{end}",
        "--tag={version}",
        "{service}/{target}",
    ]
    command.configure(health=argv)
    output = attached(command.gate, command.deploy(), "output.txt")
    assert "<a b><$HOME;*><{{.Image}}><${home}%{http_code}{end}><--tag=2.0><cart/production>" in output


@pytest.mark.parametrize(
    ("printed", "version"),
    [
        (f"sha256:{HEX}\n", None),
        (f"{HEX}  /srv/cart.tar\n", None),
        (f"registry.example:5000/cart@sha256:{HEX}", None),
        (f"registry.example/cart:1.4@sha256:{HEX}\r\n" * 3, "1.4"),
        (f'\ufeff{{"digest": "sha256:{HEX}", "version": "1.4", "more": 1}}', "1.4"),
    ],
)
def test_current_may_print_what_common_tools_print(command, printed, version):
    (command.folder / "live").write_text(printed, encoding="utf-8")
    assert command.propose().brief.facts["live"] == {"digest": f"sha256:{HEX}", "version": version}


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        ("1.0", "printed no digest"),
        (f"sha256:{HEX}\nsha256:{'0' * 64}", "2 different digests"),
        ('{"version": "1.0"}', "a JSON object with a `digest`"),
        (f'{{"digest": "sha256:{HEX}", "version": "--force"}}', "`version` that is not valid"),
    ],
)
def test_an_unclear_answer_from_current_is_an_error(command, printed, cause):
    (command.folder / "live").write_text(printed)
    with pytest.raises(Unavailable, match=cause):
        command.propose()


def test_a_version_that_current_does_not_print_comes_from_the_journal(command):
    command.hook("before-current", "grep -o 'sha256:[0-9a-f]*' cart/live; exit")
    assert command.deploy("1.1").state is State.SUCCEEDED
    assert command.propose().brief.facts["way_back"]["version"] == "1.1"


@pytest.mark.parametrize("file", ["cart/cart-{version}.tar", "~/[builds]/{version}/cart-{version}.tar"])
def test_a_first_deploy_finds_its_way_back_among_the_builds(command, monkeypatch, file):
    monkeypatch.setenv("HOME", str(command.folder))
    for version in command.digests:
        (folder := command.folder / "[builds]" / version).mkdir(parents=True)
        (folder / f"cart-{version}.tar").write_text(f"cart {version}")
    command.sections["services.cart"]["file"] = file
    command.configure()
    command.hook("before-current", "grep -o 'sha256:[0-9a-f]*' cart/live; exit")
    command.sicken("2.0")
    assert (command.deploy().state, command.log) == (State.ROLLED_BACK, ["apply 2.0", "rollback 1.0"])


def test_a_change_by_hand_while_the_artifact_is_copied_is_not_overwritten(command, monkeypatch):
    pin = Files.pin
    monkeypatch.setattr(Files, "pin", lambda *arguments: command.change_by_hand("1.1") or pin(*arguments))
    assert (command.deploy().state, command.live) == (State.FAILED, command.digests["1.1"])


def test_the_health_check_is_tried_again_until_it_passes(command):
    command.configure(healthy_within_seconds=100)
    command.hook("before-health", "[ -f cart/warm ] || { touch cart/warm; exit 1; }")
    assert (command.deploy().state, command.log) == (State.SUCCEEDED, ["apply 2.0"])


@pytest.mark.parametrize(
    ("hook", "code", "state", "log"),
    [
        ("before-apply", "exit 3", State.FAILED, []),
        ("after-apply", "exit 3", State.ROLLED_BACK, ["apply 2.0", "rollback 1.0"]),
        ("before-apply", "exit 0", State.ROLLED_BACK, ["rollback 1.0"]),
    ],
    ids=["fails at once", "fails half-way", "succeeds and nothing shows"],
)
def test_an_apply_that_goes_wrong_is_rolled_back_unless_it_changed_nothing(command, hook, code, state, log):
    command.hook(hook, code)
    assert (command.deploy().state, command.log, command.live) == (state, log, command.digests["1.0"])


def test_a_rollback_that_only_steps_back_is_used_only_where_one_step_is_right(command):
    command.hook("step-back", "cp cart/first cart/live; echo step back >> cart/log")
    (command.folder / "first").write_bytes((command.folder / "live").read_bytes())
    command.configure(rollback=["sh", "cart/step-back"])
    command.sicken("2.0")
    assert command.deploy().state is State.ROLLED_BACK

    command.hook("before-apply", "[ $3 = 1.0 ] && rm cart/sick-1.0 || { touch cart/sick-1.0; exit 1; }")
    assert command.deploy("1.1").state is State.ROLLED_BACK
    assert command.log == ["apply 2.0", "step back", "apply 1.0"]


def test_a_failed_rollback_is_loud_and_blocks_the_target_until_it_is_put_right(command, caplog):
    command.sicken("2.0")
    command.hook("before-rollback", "echo disk full; exit 1")
    run = command.deploy()
    assert (run.state, run.reason.code) == (State.UNKNOWN, "rollback_failed")
    assert run.reason.message.startswith("ROLLBACK FAILED. 2.0 is not healthy")
    assert "disk full" in attached(command.gate, run, "output.txt")
    assert "CRITICAL" in caplog.text
    assert command.gate.events(type="deploy.rollback_failed")[0].run == run.id
    assert [each.id for each in command.gate.inbox("dave")] == [run.id]
    with pytest.raises(Conflict, match="unknown"):
        command.propose("1.1")

    (command.folder / "sick-2.0").unlink()
    assert command.gate.execute(run.id).state is State.UNKNOWN
    command.change_by_hand("1.0")
    assert command.gate.execute(run.id).state is State.ROLLED_BACK


def test_an_unhealthy_first_deploy_is_loud_since_it_has_no_way_back(command):
    (command.folder / "live").write_text("")
    command.sicken("2.0")
    run = command.deploy()
    assert run.brief.rows["artifact"].text.startswith("nothing → 2.0")
    assert (run.state, run.reason.code, command.log) == (State.UNKNOWN, "unhealthy_and_live", ["apply 2.0"])


def test_commands_get_only_the_named_variables_and_their_secrets_are_masked(command, monkeypatch, caplog):
    for name in ("REGION", "API_KEY", "OTHER_KEY"):
        monkeypatch.setenv(name, f"value-of-{name}")
    command.configure(env=["REGION"], secret_env=["API_KEY"])
    command.hook("before-apply", 'env; echo "https://bot:hunter$((1+1))@git.example/x" >&2')
    output = attached(command.gate, command.deploy(), "output.txt")
    for expected in ("REGION=value-of-REGION", "API_KEY=***", "https://***@git.example/x"):
        assert expected in output
    command.hook("before-current", 'echo "bad key $API_KEY" >&2; exit 1')
    with pytest.raises(Unavailable, match=r"bad key \*\*\*"):
        command.propose("1.1")
    stored = b"".join(file.read_bytes() for file in command.workspace.glob("paraph.db*"))
    for secret in ("value-of-API_KEY", "OTHER_KEY", "hunter2"):
        assert secret.encode() not in stored
        assert secret not in caplog.text


@pytest.mark.parametrize("watched", [False, True])
def test_a_time_out_ends_the_whole_process_group(tmp_path, watched):
    done = process.run(["sh", "-c", "sleep 100 & echo $! > child; wait"], tmp_path, 2, watched=watched)
    assert done.problem == "was stopped after 2 s"
    eventually(lambda: ended(tmp_path / "child"))


def test_a_daemon_that_a_command_starts_is_neither_awaited_nor_ended(tmp_path):
    done = process.run(["sh", "-c", "sleep 100 & echo $! > child"], tmp_path, 90, watched=True)
    try:
        assert (done.problem, ended(tmp_path / "child")) == (None, False)
    finally:
        os.kill(int((tmp_path / "child").read_text()), signal.SIGKILL)


def test_long_output_is_cut_to_its_last_whole_lines():
    done = process.run(["seq", "100000"], Path(), 60, limit=16)
    assert (done.out, done.cut) == (b"99999\n100000\n", True)


@pytest.mark.parametrize(
    ("step", "state", "log"),
    [
        ("before-apply", State.FAILED, []),
        ("after-apply", State.SUCCEEDED, ["apply 2.0"]),
        ("before-rollback", State.UNKNOWN, ["apply 2.0"]),
        ("after-rollback", State.ROLLED_BACK, ["apply 2.0", "rollback 1.0"]),
    ],
)
def test_a_kill_inside_a_command_never_runs_it_again_nor_lets_it_outlive_its_time_out(
    command, paraph, step, state, log
):
    command.configure(timeout_seconds=4 if step == "before-apply" else 100)
    if "rollback" in step:
        command.sicken("2.0")
    hung = command.folder / "hung"
    command.hook(step, "echo $$ > cart/pid; mv cart/pid cart/hung; exec sleep 100")
    run = sign(command.gate, command.propose(), "carol")
    approver = paraph.start(*paraph.signing("approve", run.model_dump(), "dave"), "--type", "2.0")
    try:
        eventually(hung.exists)
    finally:
        approver.kill()
        finish(approver)
    if step != "before-apply":
        command.ahead = timedelta(seconds=35)
        assert command.gate.execute(run.id).state is State.UNKNOWN, "the command may still be acting"
        os.kill(int(hung.read_text()), signal.SIGKILL)
    eventually(lambda: ended(hung))
    command.ahead = timedelta(minutes=10)
    assert (command.gate.execute(run.id).state, command.log) == (state, log)


@pytest.mark.parametrize(
    ("point", "state", "switches"),
    [
        ("after_decision", State.SUCCEEDED, 1),
        ("after_claim", State.FAILED, 0),
    ],
)
def test_a_crash_around_the_tool_deploys_at_most_once(command, paraph, point, state, switches):
    run = sign(command.gate, command.propose(), "carol")
    approve = (*paraph.signing("approve", run.model_dump(), "dave"), "--type", "2.0")
    assert paraph.process(*approve, PARAPH_CRASH_AT=point).status == -signal.SIGKILL
    command.ahead = timedelta(minutes=15)
    assert (command.gate.execute(run.id).state, command.switches) == (state, switches)


def test_an_attempt_that_wakes_after_it_was_declared_failed_does_not_act(command, monkeypatch):
    pin = Files.pin

    def slow(self, release):
        command.ahead = timedelta(minutes=15)
        assert command.gate.execute(run.id).state is State.FAILED
        return pin(self, release)

    run = command.propose()
    monkeypatch.setattr(Files, "pin", slow)
    assert (sign(command.gate, run).state, command.switches) == (State.FAILED, 0)


@pytest.mark.databases("sqlite")
def test_a_job_that_is_cancelled_while_the_facts_are_read_deploys_nothing(command, paraph):
    command.sections["services.cart.targets.staging"] = command.sections["services.cart.targets.production"]
    command.configure()
    command.hook("before-current", f"kill -TERM {os.getpid()}")
    fields = {"service": "cart", "target": "staging", "version": "2.0", "reason": "A test"}
    done = paraph("propose", "deploy", "--as", "alice", "--input", "-", "--wait", "--json", input=fields)
    assert (done.status, done.json["state"], command.switches) == (1, "CANCELLED", 0)
