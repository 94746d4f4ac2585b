"""Makes the files that test_releases.py reads. Every account is synthetic, and no private key is kept."""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from paraph import Risk, ssh_signer
from paraph.cli.example import make_example
from paraph.testing import FakeClock
from tests.gate.refunds import POLICY, Shop
from tests.proof.forging import payload_of
from tests.signing.authenticator import enrol

RELEASES = Path(__file__).with_name("releases")
REFUNDS = POLICY.replace('@id("large")', '@id("large") @standing("7d")').replace(
    "permit (principal, action, resource)", 'permit (principal, action == Action::"refund", resource)'
)


def actions():
    return [Shop().action(risk=Risk(hard_to_undo=False))]


def make_runs(gate, clock):
    """One run of each kind that has a receipt, by name, and one more that still waits."""
    gate.register(*actions())
    (gate.workspace / "policies" / "refund.cedar").write_text(REFUNDS)
    carol, dave = ssh_signer(gate.workspace / "example-keys" / "carol"), enrol(gate, "dave")
    build = json.loads((gate.workspace / "example-builds" / "good.json").read_text())

    def ask(action, **fields):
        clock.advance(minutes=1)
        return gate.propose(action, fields, proposer="assistant").id

    def book(hours):
        start = f"{clock() + timedelta(days=1):%F}T{hours:02}:00:00Z"
        return ask("create_booking", resource_type="room", start=start, duration_minutes=60, capacity=2)

    runs = {"expired": gate.get(book(3))}
    deploy = gate.approve(ask("deploy", **build), "carol", carol, typed=build["version"])
    runs["deploy"] = gate.approve(deploy.id, "dave", dave, typed=build["version"])
    runs["confirmed"] = gate.confirm(book(5), "alice")
    runs["rejected"] = gate.reject(ask("refund", amount=101), "carol", "Not this month")
    runs["denied"] = gate.get(ask("refund", amount=9000))
    runs["unasked"] = gate.get(ask("refund", amount=5))
    plan = gate.approve(ask("plan", steps=[{"action": "refund", "input": {"amount": 102}}]), "dave", dave)
    runs["step"] = gate.get(plan.brief.facts["steps"][0]["run"])
    terms = {"like": ask("refund", amount=103), "until": clock() + timedelta(days=2), "max_uses": 2}
    terms |= {"at_most": {"amount": 200}}
    gate.approve(gate.propose("standing_approval", terms, proposer="carol").id, "carol", carol)
    runs["standing"] = gate.get(ask("refund", amount=104))
    clock.advance(hours=1)
    book(7)
    return runs


def keep(folder):
    with tempfile.TemporaryDirectory() as temporary:
        workspace = Path(temporary, "workspace")
        with make_example(workspace, clock=(clock := FakeClock())) as gate:
            runs = make_runs(gate, clock)
            files = {f"{name}.receipt.json": gate.receipt(run.id) for name, run in runs.items()}
            files["checkpoint.txt"] = gate.audit.checkpoint().encode()
            gate.people.revoke_key(runs["deploy"].decisions[0].signature.key)
            gate.audit.erase(runs["deploy"].id)  # Its tool's output names this machine's paths.
            gate.audit.rotate_key()
            files["trust.json"] = gate.audit.trust()
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            with (folder / "export.zip").open("wb") as file:
                gate.audit.export(file)
        with closing(sqlite3.connect(workspace / "paraph.db")) as db:
            db.execute("VACUUM")
        texts = [str(payload_of(files[f"{name}.receipt.json"])).encode() for name in runs]
        with ZipFile(folder / "workspace.zip", "w", ZIP_DEFLATED) as kept:
            for path in (workspace / "paraph.toml", workspace / "paraph.db", *workspace.glob("policies/*")):
                data = path.read_bytes()
                texts.append(data)
                kept.writestr(path.relative_to(workspace).as_posix(), data)
    for private in (temporary, sys.prefix, str(Path(__file__).parents[2]), "PRIVATE KEY"):
        assert not any(private.encode() in each for each in texts), f"Do not commit it: it holds {private}."
    for name, data in files.items():
        (folder / name).write_bytes(data)


if __name__ == "__main__":
    keep(RELEASES / version("paraph"))
