"""What each released version wrote, which scripts/keep-release kept. If these fail, change the code."""

from datetime import UTC, datetime
from zipfile import ZipFile

import pytest

from paraph import Gate
from paraph.proof.bundle import verify_export
from paraph.proof.trust import Trust
from paraph.proof.verifier import verify_receipt
from paraph.testing import FakeClock
from tests.proof.keep_release import RELEASES, actions

pytestmark = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)
# name: (state, authority, each decision's signer and kind of key)
SAYS = {
    "deploy": ("SUCCEEDED", "statements", [("carol", "ssh"), ("dave", "passkey")]),
    "confirmed": ("SUCCEEDED", "statements", [("alice", None)]),
    "rejected": ("REJECTED", None, [("carol", None)]),
    "denied": ("DENIED", None, []),
    "expired": ("EXPIRED", None, []),
    "unasked": ("SUCCEEDED", "policy", []),
    "step": ("SUCCEEDED", "parent", []),
    "standing": ("SUCCEEDED", "parent", []),
}


def verified(release, name):
    return verify_receipt(
        (release / f"{name}.receipt.json").read_bytes(), (release / "trust.json").read_bytes()
    )


def gist(found):
    keys = [(each.statement.signer, each.enrolment and each.enrolment.key.kind) for each in found.decisions]
    return found.state, found.authority, keys


def test_its_receipts_and_its_export_verify(release):
    assert {name: gist(verified(release, name)) for name in SAYS} == SAYS
    with (release / "export.zip").open("rb") as file:
        found = verify_export(file, Trust.parse((release / "trust.json").read_bytes()))
    assert (found.receipts, len(found.erased)) == (9, 1)


def test_its_database_opens_verifies_and_goes_on(release, tmp_path):
    with ZipFile(release / "workspace.zip") as kept:
        kept.extractall(tmp_path)
    clock = FakeClock(datetime(2030, 1, 7, 2, 20, tzinfo=UTC))
    with Gate.open(tmp_path, actions(), clock=clock) as gate:
        since = (release / "checkpoint.txt").read_text(encoding="utf-8")
        assert gate.audit.verify(since=since, trust=(release / "trust.json").read_bytes()).faults == ()
        gate.audit.rotate_key(lost=True)
        for name in SAYS.keys() - {"deploy"}:  # That one was erased.
            again = verify_receipt(gate.receipt(verified(release, name).run), gate.audit.trust())
            assert gist(again) == SAYS[name]
        [waiting] = gate.inbox("alice")
        run = gate.confirm(waiting.id, "alice")
        assert run.state == "SUCCEEDED" or run.reason.code == "action_changed"
        assert gate.audit.verify(since=since).faults == ()
