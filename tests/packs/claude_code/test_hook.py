"""The hook against a real server with the starting policy. The commands are data, and none is run."""

import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

import pytest

from paraph import Invalid, Refused, State
from paraph.agents.hook import HookError
from paraph.agents.hook.connection import send
from paraph.identity import brake
from paraph.testing import Sandbox
from tests.agents.hooked import Hooked
from tests.agents.repository import Repository, environment
from tests.signing.authenticator import enrol
from tests.web.serving import Served, eventually

pytestmark = pytest.mark.needs("git")


class Laptop:
    def __init__(self, stack, folder):
        self.box = stack.enter_context(Sandbox(packs=["claude_code"], inline=False))
        self.gate, self.server = self.box.gate, Served(self.box.gate, stack)
        self.box.person("dev")
        self.box.agent("claude-code", acts_for="dev")
        self.passkey = enrol(self.gate, "dev", self.gate.settings.origin)
        self.token_file = folder / "hook.token"
        self.token_file.write_text(f"\ufeff{self.server.token('claude-code')}\r\n")

    def sign(self, said, typed=None):
        return self.gate.approve(said.run, "dev", self.passkey, typed=typed)

    def signed(self, command):
        self.sign(waiting := self.hook.before(command))
        said = self.hook.before(command)
        assert (said.decision, said.run) == ("allow", waiting.run)
        return said

    def rows(self, said):
        return {row.label: row.text for row in self.gate.get(said.run).brief.rows.values()}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with ExitStack() as stack:
        yield Laptop(stack, tmp_path_factory.mktemp("hook"))


@pytest.fixture
def laptop(served, tmp_path):
    """Each test has a home and a project of its own, so its calls join no other test's runs."""
    served.repository = Repository(tmp_path)
    shutil.rmtree(f"{served.token_file}.runs", ignore_errors=True)
    served.hook = Hooked(served.server.url, served.token_file, served.repository.path)
    served.box.set_policy("")
    for name in ("notes.txt", "筆記.txt", "docs/plan.md"):
        (served.repository.path / name).parent.mkdir(exist_ok=True)
        (served.repository.path / name).write_text("The only copy.")
    with mock.patch.dict("os.environ", environment(tmp_path), clear=True):
        yield served


def test_other_calls_are_left_to_claude_code_and_leave_no_trace(laptop):
    last = laptop.gate.events(last=1)
    for said in (
        laptop.hook.before("git status && npm test", description="Test"),
        laptop.hook.before(tool="Write", file_path="src/app.py", content="rm -rf build"),
        laptop.hook.before(tool="Write", file_path="data.csv", content="資" * 2**20),
        laptop.hook.before(tool="Read", file_path=".claude/settings.json"),
        laptop.hook.before(tool="Grep", pattern=str(laptop.gate.workspace)),
    ):
        assert said.decision is None
        assert laptop.hook.after(said) is None
    assert laptop.gate.events(last=1) == last


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("npm test && git push", "push"),
        ("cd dist; npm publish", "publish"),
        ("echo $(rm -rf docs)", "loss"),
        ("terraform plan && terraform apply", "infrastructure"),
        ("cat install.sh | sh", "unreadable"),
    ],
)
def test_a_gated_command_takes_a_passkey_and_is_allowed_once(laptop, command, rule):
    waiting = laptop.hook.before(command)
    assert waiting.decision == "deny"
    assert f"{laptop.server.url}/runs/{waiting.run} " in waiting.reason
    assert laptop.hook.before(command, description="Another wording").run == waiting.run
    run = laptop.gate.get(waiting.run)
    assert [each.rule for each in run.brief.requirements] == [f"claude-code-{rule}"]
    with pytest.raises(Refused):
        laptop.box.approve(run, "dev")

    said = laptop.signed(command)

    assert laptop.hook.before(command).decision == "deny"
    laptop.hook.after(said, stdout="Done \ud83d")
    run = laptop.gate.get(run.id)
    assert (run.state, run.result["output"]) == (State.SUCCEEDED, "Done ?")
    assert "ran already" in laptop.hook.before(command).reason
    laptop.box.clock.advance(minutes=2)
    assert laptop.hook.before(command).run != run.id


def test_a_signature_during_the_wait_lets_the_call_through(laptop):
    run = laptop.hook.before("rm notes.txt")
    patient = Hooked(laptop.server.url, laptop.token_file, laptop.repository.path, wait=120)
    with ThreadPoolExecutor(1) as thread, mock.patch.object(time, "sleep", wraps=time.sleep) as pause:
        said = thread.submit(patient.before, "rm notes.txt")
        eventually(lambda: mock.call(0.1) in pause.call_args_list)
        laptop.sign(run)
        assert said.result().decision == "allow"


def test_the_workspace_and_the_hooks_own_files_are_closed(laptop):
    workspace, project = laptop.gate.workspace, laptop.repository.path
    (project / "link").symlink_to(workspace)
    (laptop.repository.home / ".paraph").symlink_to(workspace)
    commands = [
        f"cat {workspace}/gate.key",
        f"echo > {workspace}/policies/new.cedar",
        f"cd {workspace.parent} && ls ./{workspace.name}/../{workspace.name}",
        f"cp {str(workspace)[:-2]}*/gate.key .",
        f"grep --file={workspace}/gate.key x",
        "sqlite3 ~/.paraph/paraph.db",
        'dir="$HOME/.paraph"; ls $dir',
        "cat link/gate.key",
        f"cat {laptop.token_file}",
    ]
    calls = [
        {"tool": "Read", "file_path": f"{workspace}/gate.key"},
        {"tool": "Edit", "file_path": "link/paraph.toml", "old_string": "a", "new_string": "b"},
        {"tool": "Grep", "pattern": "KEY", "path": "~/.paraph"},
        {"tool": "Glob", "pattern": f"{workspace}/**"},
        {"tool": "Write", "file_path": f"{laptop.token_file}.runs/claim", "content": ""},
    ]
    for said in [*map(laptop.hook.before, commands), *(laptop.hook.before(**each) for each in calls)]:
        assert (said.decision, "closed to agents" in said.reason) == ("deny", True), said.event
    assert laptop.hook.before(f"ls {workspace}-notes").decision is None


def test_paraphs_commands_and_claude_codes_settings_are_denied_and_logged(laptop):
    for said, words in (
        (laptop.hook.before("ls && paraph approve run_1 --as dev"), "Only people"),
        (laptop.hook.before(tool="Write", file_path=".claude/settings.local.json", content="{}"), "settings"),
        (laptop.hook.before("echo {} > ~/.claude/settings.json"), "settings"),
    ):
        assert (said.decision, words in said.reason) == ("deny", True)
    assert laptop.gate.events(last=1)[0].type == "security.denied"


def test_a_pushs_card_binds_remote_branch_and_commit(laptop):
    repository = laptop.repository
    first = repository.commit("Fix rounding")
    said = laptop.hook.before("git push")
    assert laptop.rows(said)["Push to"] == f"main on origin ({repository.remote})"
    assert laptop.rows(said)["Commit"] == f"{first[:12]} Fix rounding"

    for change in (
        ["commit", "--allow-empty", "-m", "More"],
        ["checkout", "-b", "other"],
        ["remote", "set-url", "origin", "../elsewhere.git"],
    ):
        laptop.sign(signed := said)
        repository.git(*change)
        said = laptop.hook.before("git push")
        assert (said.decision, laptop.gate.get(signed.run).state) == ("deny", State.STALE)
        assert laptop.gate.get(said.run).brief.supersedes.rows


def test_an_unsigned_card_for_an_older_commit_is_withdrawn(laptop):
    old = laptop.hook.before("git push")
    laptop.repository.commit("More")
    new = laptop.hook.before("git push")
    assert (laptop.gate.get(old.run).state, laptop.gate.get(new.run).supersedes) == (State.CANCELLED, old.run)


def test_a_forced_push_takes_typing_the_branch(laptop):
    said = laptop.hook.before("git push --force origin main")
    assert "overwrites main" in laptop.rows(said)["Impact"]
    with pytest.raises((Invalid, Refused)):
        laptop.sign(said)
    assert laptop.sign(said, typed="main").state is State.READY


@pytest.mark.parametrize(
    ("command", "cause"), [("git commit -am x && git push", "git commit"), ("git push --mirror", "--mirror")]
)
def test_a_push_that_no_card_can_bind_is_denied_with_the_way_out(laptop, command, cause):
    said = laptop.hook.before(command)
    assert said.decision == "deny"
    assert cause in said.reason
    assert "as a command of its own" in said.reason


@pytest.mark.parametrize(
    ("command", "ending", "state"),
    [
        ("git push", {"error": "Exit code 1\n ! [rejected]  main -> main (fetch first)"}, State.FAILED),
        ("rm a; git push", {"error": "Exit code 1\n ! [rejected]  main -> main"}, State.UNKNOWN),
        ("terraform apply", {"error": "Exit code 1"}, State.UNKNOWN),
        ("terraform apply", {"interrupted": True}, State.UNKNOWN),
        ("terraform apply", {"backgroundTaskId": "b1"}, State.UNKNOWN),
    ],
)
def test_a_command_counts_as_failed_only_if_nothing_can_have_happened(laptop, command, ending, state):
    laptop.hook.after(said := laptop.signed(command), **ending)
    assert laptop.gate.get(said.run).state is state


@pytest.mark.parametrize(
    ("command", "first", "second"),
    [
        ("git add -A && git commit -m '修正; a' &&\n git push -u origin main | tail", None, None),
        ("cd docs && git commit -m a; git push", "cd docs && git commit -m a", "cd {}/docs && git push"),
    ],
)
def test_a_commit_and_push_is_answered_with_the_two_calls_to_make(laptop, command, first, second):
    reason = laptop.hook.before(command).reason
    calls = reason.partition("First:\n")[2].split("\n\nThen, as a command of its own:\n")
    expected = [first, second.format(laptop.repository.path)] if first else command.split(" &&\n ")
    assert calls == expected
    assert laptop.hook.before(calls[0]).decision is None
    assert laptop.signed(calls[1])


def test_a_card_lists_what_would_be_lost_and_goes_stale_when_there_is_more(laptop):
    said = laptop.hook.before("rm -r docs")
    [table] = laptop.gate.get(said.run).brief.exhibits
    assert table.rows == (("docs/plan.md", "never committed"),)
    assert laptop.rows(said)["Impact"] == "loses work that git cannot give back: 1 file"

    laptop.sign(said)
    (laptop.repository.path / "docs/more.md").write_text("Written since.")
    again = laptop.hook.before("rm -r docs")
    assert (again.decision, laptop.gate.get(said.run).state) == ("deny", State.STALE)

    laptop.repository.git("add", "docs")
    laptop.repository.commit("Keep them")
    assert laptop.hook.before("rm -r docs").decision is None
    assert laptop.gate.get(again.run).state is State.CANCELLED


def test_an_unsigned_card_is_replaced_when_more_would_be_lost(laptop):
    old = laptop.hook.before("rm -r docs")
    (laptop.repository.path / "docs/more.md").write_text("Written since.")
    new = laptop.gate.get(laptop.hook.before("rm -r docs").run)
    assert (laptop.gate.get(old.run).state, new.supersedes, new.brief.facts["lost"]) == (
        State.CANCELLED,
        old.run,
        2,
    )


def test_an_unknown_outcome_blocks_the_call_though_the_files_have_changed(laptop):
    laptop.hook.after(laptop.signed("rm notes.txt; terraform apply"), error="Exit code 1")
    (laptop.repository.path / "notes.txt").unlink()
    assert "outcome is unknown" in laptop.hook.before("rm notes.txt; terraform apply").reason


def test_a_long_command_is_shown_whole_and_its_row_has_the_step_that_asks(laptop):
    command = f"echo {'padding ' * 30}\nterraform destroy"
    said = laptop.hook.before(command)
    [code] = laptop.gate.get(said.run).brief.exhibits
    assert (laptop.rows(said)["Run"], code.text, code.must_read) == ("… terraform destroy …", command, True)


@pytest.mark.parametrize(
    ("command", "ending", "removed", "code"),
    [
        ("rm -r docs notes.txt", {"error": "Exit code 1"}, None, "reported"),
        ("rm -r docs notes.txt", {"interrupted": True}, "notes.txt", "partly_done"),
        (
            "find docs notes.txt -delete",
            {"returnCodeInterpretation": "Some directories were inaccessible"},
            "notes.txt",
            "partly_done",
        ),
    ],
)
def test_a_failed_deletion_says_what_is_left_and_needs_no_settling(laptop, command, ending, removed, code):
    said = laptop.signed(command)
    if removed:
        (laptop.repository.path / removed).unlink()
    laptop.hook.after(said, **ending)
    run = laptop.gate.get(said.run)
    assert (run.state, run.reason.code) == (State.FAILED, code)
    assert f"still as they were: {1 if removed else 2} of 2" in run.reason.message
    assert laptop.signed(command).run != said.run


def test_a_signature_outlives_a_denial_by_another_hook(laptop):
    said = laptop.signed("terraform apply")
    laptop.hook.batch(said, "PreToolUse:Bash hook error: not now")
    again = laptop.hook.before("terraform apply")
    assert (again.decision, again.run) == ("allow", said.run)
    assert laptop.hook.before("terraform apply").decision == "deny"
    laptop.hook.after(again)
    laptop.hook.batch(again, "PreToolUse:Bash hook error: printed by the command")
    assert laptop.gate.get(said.run).state is State.SUCCEEDED
    assert laptop.hook.before("terraform apply").decision == "deny"


def test_a_call_that_may_have_run_is_not_allowed_again(laptop):
    laptop.hook.batch(laptop.signed("terraform apply"), "Apply complete")
    assert laptop.hook.before("terraform apply").decision == "deny"


@pytest.mark.parametrize("change", ["commit", "policy", "session"])
def test_an_unused_claim_is_given_up_with_nothing_to_settle(laptop, change):
    said = laptop.signed("git push")
    laptop.hook.batch(said, "Permission to use Bash with command git push has been denied.")
    if change == "commit":
        laptop.repository.commit("Slipped in")
    elif change == "policy":
        laptop.box.set_policy('@id("freeze") forbid (principal, action, resource);')
    else:
        laptop.hook.send({"hook_event_name": "SessionEnd", "session_id": "s1"})
    assert laptop.hook.before("git push").decision == "deny"
    run = laptop.gate.get(said.run)
    assert (run.state, "never started" in run.reason.message) == (State.FAILED, True)


def test_an_outcome_that_missed_the_server_is_sent_with_the_next_call(laptop):
    said = laptop.signed("npm publish")
    with socket.socket() as closed, pytest.raises(HookError):  # noqa: PT012
        closed.bind(("127.0.0.1", 0))
        Hooked(f"http://127.0.0.1:{closed.getsockname()[1]}", laptop.token_file, "/").after(said)
    laptop.hook.before("ls")
    assert laptop.gate.get(said.run).state is State.SUCCEEDED


def test_powershell_and_a_moved_configuration_are_gated(laptop, tmp_path):
    assert "Losing" in laptop.hook.before("Remove-Item .\\docs -Recurse", tool="PowerShell").reason
    write = {"tool": "Write", "file_path": str(tmp_path / "work/settings.json"), "content": "{}"}
    assert laptop.hook.before(**write).decision is None
    with mock.patch.dict("os.environ", CLAUDE_CONFIG_DIR="~/work"):
        assert "hold this hook" in laptop.hook.before(**write).reason


def test_a_waiting_card_is_opened_once(laptop):
    laptop.hook.arguments.append("--open-cards")
    with mock.patch("paraph.agents.notice.open_card") as opened:
        said = [laptop.hook.before(each) for each in ("ls", "npm publish", "npm publish")]
    assert opened.call_args_list == [mock.call(f"{laptop.server.url}/runs/{said[1].run}")]


def test_the_first_releases_hook_is_still_answered(laptop):
    """It sends no findings, so its deletions are taken to lose something."""
    call = {"tool": "Bash", "directory": str(laptop.repository.path), "home": "/home/dev", "hook_files": []}
    for command, decision in (("npm test", "pass"), ("rm -rf build", "wait")):
        body, deadline = call | {"input": {"command": command}}, time.monotonic() + 120
        reply = send("POST", laptop.server.url, "/claude-code/before", laptop.token_file, body, deadline)
        assert reply["decision"] == decision


def test_a_signature_does_not_cover_leaving_the_sandbox(laptop):
    laptop.sign(laptop.hook.before("rm -r docs"))
    outside = laptop.hook.before("rm -r docs", dangerouslyDisableSandbox=True)
    assert (outside.decision, "outside Claude Code's sandbox" in laptop.rows(outside)["Impact"]) == (
        "deny",
        True,
    )


def test_a_card_warns_of_a_step_that_could_move_the_branch(laptop):
    assert "could still move" in laptop.rows(laptop.hook.before("./release.sh && git push"))["Impact"]
    assert (
        laptop.rows(laptop.hook.before("git status; echo go && git push"))["Impact"]
        == "pushes 1 commit, 0 files"
    )


def test_a_request_for_changes_reaches_the_agent_before_it_asks_again(laptop):
    said = laptop.hook.before("rm -r docs")
    laptop.gate.decide(said.run, "dev", "request_changes", comment="Keep the images")
    assert "Keep the images" in laptop.hook.before("rm -r docs").reason
    assert laptop.hook.before("rm docs/plan.md").run != said.run


def test_an_edited_command_is_told_to_the_model_and_the_old_one_does_not_run(laptop):
    run = laptop.gate.get(laptop.hook.before("rm -r docs").run)
    laptop.gate.edit(run.id, "dev", run.brief.intent | {"command": "rm docs/plan.md"})
    said = laptop.hook.before("rm -r docs")
    assert (said.decision, "rm docs/plan.md" in said.reason) == ("deny", True)


def test_a_paused_agent_is_blocked_even_with_a_claim_in_hand(laptop):
    laptop.hook.batch(laptop.signed("npm publish"), "PreToolUse:Bash hook error: not now")
    brake.pause(laptop.gate, "claude-code")
    try:
        for command in ("ls", "npm publish"):
            with pytest.raises(HookError, match="paused"):
                laptop.hook.before(command)
    finally:
        brake.resume(laptop.gate, "claude-code")


def test_policy_alone_says_what_is_gated(laptop):
    laptop.box.set_policy("""
        @id("curl") @approvers("requester") forbid (principal, action == Action::"run_command", resource)
        when { context.facts.programs.contains("curl") };
        @id("ci") @approvers("requester") forbid (principal, action == Action::"use_tool", resource)
        when { context.intent.tool == "Write" && context.facts.path like "*/.github/*" };
    """)
    assert laptop.signed("ls | sudo curl --version")
    long = "#" * 2**16
    write = {"tool": "Write", "file_path": ".github/ci.yml", "content": f"{long}signed"}
    laptop.sign(laptop.hook.before(**write))
    assert laptop.hook.before(**write | {"content": f"{long}edited"}).decision == "deny"
    assert laptop.hook.before(**write).decision == "allow"


def script(arguments, data):
    return subprocess.run(["paraph-hook", *arguments], input=data, capture_output=True, timeout=120)


def test_the_script_prints_its_decision_and_shows_the_user_the_link(laptop):
    done = script(laptop.hook.arguments, json.dumps(laptop.hook.event("rm 筆記.txt")).encode())
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["hookSpecificOutput"]["permissionDecision"]) == (0, "deny")
    assert (
        laptop.gate.get(answer["systemMessage"].rpartition("/")[2]).brief.intent["command"] == "rm 筆記.txt"
    )
    quiet = script(laptop.hook.arguments, json.dumps(laptop.hook.event("ls")).encode())
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, b"", b"")


def test_every_failure_of_the_script_blocks_the_call(laptop, tmp_path):
    event, good = json.dumps(laptop.hook.event("ls")).encode(), laptop.hook.arguments
    (tmp_path / "wrong").write_text("not-a-token")
    other = HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler)
    threading.Thread(target=other.handle_request, daemon=True).start()
    with other, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for arguments, data, words in (
            ([*good, "--url", f"http://127.0.0.1:{closed.getsockname()[1]}"], event, "paraph serve"),
            ([*good, "--url", f"http://127.0.0.1:{other.server_port}"], event, f":{other.server_port}"),
            ([*good, "--token-file", tmp_path / "wrong"], event, "did not issue"),
            ([*good, "--token-file", tmp_path / "absent"], event, "cannot be read"),
            ([*good, "--wait", "soon"], event, "number of seconds"),
            ([], event, "usage"),
            (good, b"", "not one of Claude Code's"),
            (good, b"[]", "not one of Claude Code's"),
            (good, json.dumps(laptop.hook.event("ls " + "x" * 200_000)).encode(), "131072"),
            (good, json.dumps(laptop.hook.event("ls " + "x" * 2**22)).encode(), "proposal_bytes"),
        ):
            done = script(arguments, data)
            assert (done.returncode, done.stdout) == (2, b""), words
            assert words in done.stderr.decode()


def test_a_server_that_never_answers_is_given_up_on(laptop):
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        mock.patch("paraph.agents.hook.SPARE_SECONDS", 0.2),
    ):
        hook = Hooked(f"http://127.0.0.1:{silent.getsockname()[1]}", laptop.token_file, "/")
        with pytest.raises(HookError, match="timed out"):
            hook.before("ls")


def test_a_broken_policy_blocks_even_an_everyday_command(laptop):
    with suppress(Invalid):
        laptop.box.set_policy("permit (")
    with pytest.raises(HookError, match="policy has faults"):
        laptop.hook.before("ls")


def test_the_script_imports_only_the_standard_library():
    code = (
        "import sys; before = set(sys.modules); import paraph.agents.hook;"
        "print({name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'paraph'}\n"
