"""Seeded mutations of real inputs, a bounded number of each: only Paraph's own errors may come out."""

import copy
import io
import json
import random
from contextlib import suppress

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from paraph import ParaphError
from paraph.proof import envelope
from paraph.proof.bundle import verify_export
from paraph.proof.checkpoint import Checkpoint
from paraph.proof.keys import decode, encode
from paraph.proof.trust import Trust
from paraph.proof.verifier import verify_receipt
from paraph.signing import sshsig
from paraph.signing.signers import SoftwareSigner
from tests.proof.forging import Forgery

pytestmark = pytest.mark.databases("sqlite")
_PIECES = [b"", b"\n", b"\n\n", b"\0", b"\xff" * 4, b"\\ud800", b"9" * 5000, b"[" * 3000, "— ".encode(), b"-"]
_VALUES = [
    None,
    True,
    -1,
    2**70,
    1.5,
    "",
    "\0",
    "0001-01-01T00:00:00+23:00",
    "9999-12-31T23:59:59-23:00",
    [],
    {},
]


def mutations(data, count):
    rng = random.Random(5)
    for _ in range(count):
        changed = bytearray(data)
        for _ in range(rng.choice([1, 1, 2, 6])):
            at = rng.randrange(len(changed) + 1)
            piece = rng.choice([rng.randbytes(1), rng.choice(_PIECES), data[at // 2 :][:20]])
            changed[at : at + rng.choice([0, 1, 1, len(piece), len(data)])] = piece
        if changed != data:
            yield bytes(changed)


def refusals(parse, inputs):
    """How many of the inputs were refused, as a share."""
    inputs, passed = list(inputs), 0
    for each in inputs:
        with suppress(ParaphError):
            parse(each)
            passed += 1
    return 1 - passed / len(inputs)


@pytest.mark.parametrize(
    "generate",
    [
        ed25519.Ed25519PrivateKey.generate,
        lambda: ec.generate_private_key(ec.SECP256R1()),
        lambda: rsa.generate_private_key(65537, 2048),
    ],
)
def test_sshsig(generate):
    signer = SoftwareSigner(generate())
    public, armoured = signer.public_key.public, signer.sign(b"message").value
    begin, *body, end = armoured.splitlines()
    inner = (f"{begin}\n{encode(each)}\n{end}" for each in mutations(decode("".join(body)), 2000))
    outer = (each.decode(errors="surrogateescape") for each in mutations(armoured.encode(), 500))
    assert refusals(lambda text: sshsig.verify(public, b"message", text), inner) == 1
    assert refusals(lambda text: sshsig.verify(public, b"message", text), outer) > 0.9
    kind, blob = public.split()
    keys = (f"{kind} {encode(each)}" for each in mutations(decode(blob), 500))
    assert refusals(lambda key: sshsig.verify(key, b"message", armoured), keys) == 1


def test_checkpoint(box):
    note, keys = box.gate.audit.checkpoint(), Trust.parse(box.gate.audit.trust()).keys
    assert Checkpoint.parse(note).signed_by(keys)
    for each in mutations(note.encode(), 5000):
        with suppress(ParaphError):
            assert not Checkpoint.parse(each.decode(errors="surrogateescape")).signed_by(keys)


def test_envelope_payload_and_trust_file(box, approved):
    receipt, trust, forgery = (
        box.gate.receipt(approved.id),
        box.gate.audit.trust(),
        Forgery(box.gate, approved),
    )
    signed = (
        envelope.wrap(each, forgery.signer) for each in mutations(json.dumps(forgery.payload).encode(), 500)
    )
    assert refusals(lambda each: verify_receipt(each, trust), mutations(receipt, 500)) > 0.95
    assert refusals(lambda each: verify_receipt(each, trust), signed) > 0.95
    assert refusals(lambda each: verify_receipt(receipt, each), mutations(trust, 500)) > 0.7


def test_odd_values_in_events_that_are_in_the_log(box, approved):
    trust, rng, original = box.gate.audit.trust(), random.Random(5), Forgery(box.gate, approved)

    def forged():
        forgery = copy.copy(original)
        forgery.payload = copy.deepcopy(original.payload)
        forgery.run = forgery.payload["predicate"]["run"]
        entry = rng.choice([*forgery.run["events"], forgery.run["statements"][0]["enrolment"]])
        event = json.loads(entry["event"])
        fields = rng.choice([event, event["data"], event["data"]])
        fields[rng.choice(sorted(fields))] = rng.choice(_VALUES)
        entry["event"] = json.dumps(event)
        return forgery.relogged()

    assert refusals(lambda each: verify_receipt(each, trust), (forged() for _ in range(600))) > 0.6


def test_export(box, approved):
    file, trust = io.BytesIO(), Trust.parse(box.gate.audit.trust())
    box.gate.audit.export(file)
    assert (
        refusals(lambda each: verify_export(io.BytesIO(each), trust), mutations(file.getvalue(), 500)) > 0.8
    )
