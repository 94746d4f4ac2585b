"""A workspace that a release left in mid-work goes on under this version. If these fail, change the code.

keep.py says how each run was made.
"""

import json
from datetime import datetime
from zipfile import ZipFile

import psycopg
import pytest

from paraph import Gate, verify_receipt
from paraph.testing import FakeClock
from tests.releases.driving import command, commands_use, refund, releases, seen, sign

pytestmark = [
    pytest.mark.parametrize("release", releases(), ids=lambda path: path.name),
    pytest.mark.databases("sqlite", "postgres"),
]


class Kept:
    """An unpacked archive, with its gate open at the time when the release stopped."""

    def __init__(self, folder, gate, clock):
        self.folder, self.gate, self.clock = folder, gate, clock
        self.runs = json.loads((folder / "runs.json").read_bytes())
        self.trust = (folder / "trust.json").read_bytes()
        self._paid_before = len(self._paid())

    def _paid(self):
        return (self.gate.workspace / "paid.txt").read_text().split()

    def paid(self):
        """The names of the runs whose tool has acted since, once for each time."""
        names = {id: name for name, id in self.runs.items()}
        return [names.get(id, "new") for id in self._paid()[self._paid_before :]]

    def state(self, name):
        return self.gate.get(self.runs[name]).state

    def sign(self, name, person, *arguments, **options):
        return sign(self.gate, self.runs[name], person, *arguments, **options).state

    def command(self, *arguments):
        return command(self.gate.workspace, *arguments)

    def check_log(self):
        """The log agrees with the tables, and extends the checkpoint that the release signed."""
        self.gate.audit.seal()
        since = (self.folder / "checkpoint.txt").read_text(encoding="utf-8")
        assert not self.gate.audit.verify(since=since).faults

    def check_receipts(self, *names):
        for name in names:
            proved = verify_receipt(self.gate.receipt(self.runs[name]), self.trust)
            assert (proved.run, proved.state) == (self.runs[name], self.state(name))


@pytest.fixture
def kept(release, database, tmp_path, request):
    with ZipFile(release / f"{database}.zip") as archive:
        archive.extractall(tmp_path)
    workspace = tmp_path / "workspace"
    for key in [workspace / "gate.key", *workspace.glob("example-keys/*")]:
        key.chmod(0o600)
    if database == "postgres":
        url = request.getfixturevalue("new_database")()
        with psycopg.connect(url) as connection:
            connection.execute((tmp_path / "dump.sql").read_bytes())
        (workspace / "database.url").write_text(url)
    clock = FakeClock(datetime.fromisoformat((tmp_path / "now.txt").read_text()))
    with commands_use(clock), Gate.open(workspace) as gate:
        yield Kept(tmp_path, gate, clock)


def like(present, released):
    """`present` without the keys that were added since the release, which break no reader."""
    if isinstance(present, dict) and isinstance(released, dict):
        return {key: like(value, released[key]) for key, value in present.items() if key in released}
    if isinstance(present, list) and isinstance(released, list):
        return [*map(like, present, released), *present[len(released) :]]
    return present


def test_runs_log_inboxes_and_receipts_read_as_they_did(kept):
    receipts = {file.stem: file.read_bytes() for file in kept.folder.glob("receipts/*")}
    released = json.loads((kept.folder / "seen.json").read_bytes())
    present = like(seen(kept.gate, kept.runs, receipts, kept.trust), released)
    # Opening under a new version may add events.
    del present["events"][len(released["events"]) :]
    for part, value in released.items():
        assert present[part] == value, part
    kept.check_receipts(*receipts)
    kept.check_log()
    kept.command("verify", kept.folder / "export.zip", "--trust", kept.folder / "trust.json")


def test_waiting_runs_are_signed_and_run_once(kept):
    gate, runs = kept.gate, kept.runs
    assert gate.execute(runs["ready"]).state == "SUCCEEDED"
    assert gate.confirm(runs["confirm"], "alice").state == "SUCCEEDED"
    assert gate.confirm(runs["booking"], "alice").state == "SUCCEEDED"
    # The signatures that Carol gave under the release still count.
    assert kept.sign("quorum", "dave") == "SUCCEEDED"
    assert kept.sign("two-rules", "erin") == "SUCCEEDED"
    assert kept.sign("deploy", "carol", typed="2.4.1") == "AWAIT_APPROVAL"
    assert kept.sign("deploy", "dave", typed="2.4.1") == "SUCCEEDED"
    assert kept.sign("plan", "carol") == "SUCCEEDED"
    kept.sign("countersign", "dave", "countersign")
    assert kept.sign("unknown", "carol", "settle_failed") == "FAILED"
    kept.sign("half-plan-2", "carol", "settle_succeeded")
    assert gate.execute(runs["half-plan"]).state == "SUCCEEDED"
    hold = gate.workspace / "held" / runs["held"]
    assert hold.exists()
    assert gate.reject(runs["held"], "carol", "Not now").state == "REJECTED"
    assert not hold.exists()

    assert kept.paid() == ["ready", "confirm", "quorum", "two-rules", "plan-1", "plan-2", "half-plan-3"]
    assert [run.id for person in ("alice", "carol", "erin") for run in gate.inbox(person)] == []
    assert runs["countersign"] not in [run.id for run in gate.inbox("dave")]
    kept.check_receipts("ready", "quorum", "two-rules", "deploy", "plan-2", "countersign", "half-plan-3")
    kept.check_log()


def test_standing_approval_keeps_what_was_spent_and_deadlines_hold(kept):
    used = refund(kept.gate, "regular", 250)
    assert (used.state, used.parent) == ("SUCCEEDED", kept.runs["standing"])
    # 200 under the release, and 250 now, leave 50 of the 500.
    assert refund(kept.gate, "regular", 100).state == "AWAIT_APPROVAL"
    assert verify_receipt(kept.gate.receipt(used.id), kept.trust).parent.run == kept.runs["standing"]

    kept.clock.advance(days=2)
    assert {kept.state(name) for name in ("confirm", "quorum", "held", "plan", "booking")} == {"EXPIRED"}
    assert not (kept.gate.workspace / "held" / kept.runs["held"]).exists()
    assert kept.paid() == ["new"]
    kept.check_log()


def test_changes_to_the_locked_workspace_take_effect_when_signed(kept):
    changes = [name for name, id in kept.runs.items() if kept.gate.get(id).proposer == "erin"]
    assert len(changes) == 12
    assert refund(kept.gate, "closed", 5).state == "SUCCEEDED"
    assert {name: kept.sign(name, "dave") for name in changes} == dict.fromkeys(changes, "SUCCEEDED")

    people = {each["id"]: each for each in kept.command("people", "list")}
    assert people.keys() >= {"frank", "grace"}
    assert (people["bob"]["name"], "visitor" in people["bob"]["roles"]) == ("Robert", True)
    assert "attic" in [each["id"] for each in kept.command("resources", "list")]
    assert kept.gate.propose("refund", {"order": "new", "amount": 5}, proposer="robot").requester == "bob"
    assert refund(kept.gate, "closed", 6).reason.rules == ("closed",)
    kept.gate.people.add_person("heidi")  # The last change unlocked it.
    kept.check_receipts(*changes)
    kept.check_log()
