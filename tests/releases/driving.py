"""What the generator and the tests share. It must also run on the code of every kept release."""

import io
import json
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from unittest import mock

from paraph import Gate, cli, ssh_signer, verify_receipt

KEPT = Path(__file__).with_name("kept")


def releases():
    return sorted(file.parent for file in KEPT.glob("*/interface.json"))


@contextmanager
def commands_use(clock):
    """Give this clock to each gate that is opened. With today's date, every kept run would be overdue."""

    def with_clock(method):
        return lambda *arguments, **options: method(*arguments, **options | {"clock": clock})

    with (
        mock.patch.object(Gate, "open", with_clock(Gate.open)),
        mock.patch.object(Gate, "create", with_clock(Gate.create)),
    ):
        yield


def command(workspace, *arguments):
    """Run `paraph -w WORKSPACE … --json`, which must succeed, and return what it prints."""
    with redirect_stdout(io.StringIO()) as out:
        status = cli.run(["-w", str(workspace), *map(str, arguments), "--json"])
    assert status == 0, out.getvalue()
    return json.loads(out.getvalue())


def sign(gate, run, person, decision="approve", **options):
    return gate.decide(run, person, decision, ssh_signer(gate.workspace / "example-keys" / person), **options)


def refund(gate, order, amount):
    return gate.propose("refund", {"order": order, "amount": amount}, proposer="assistant")


def seen(gate, runs, receipts, trust):
    """What a program can read of a workspace and its receipts, as JSON values."""
    return {
        "runs": {name: gate.get(id).model_dump(mode="json") for name, id in runs.items()},
        "events": [event.model_dump(mode="json") for event in gate.events()],
        "inboxes": {
            person: sorted(run.id for run in gate.inbox(person))
            for person in ("alice", "bob", "carol", "dave", "erin")
        },
        "receipts": {
            name: verify_receipt(receipt, trust).model_dump(mode="json") for name, receipt in receipts.items()
        },
    }
