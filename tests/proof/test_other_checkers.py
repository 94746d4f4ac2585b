"""Other people's implementations accept what the gate signs."""

import json
import os
import subprocess
from itertools import combinations_with_replacement
from pathlib import Path

import pytest
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

from paraph.audit.sealing import span_hashes
from paraph.proof import merkle
from paraph.proof.checkpoint import Checkpoint
from paraph.proof.keys import encode
from paraph.proof.trust import Trust
from tests.gate.refunds import ask
from tests.proof.forging import payload_of


def test_securesystemslib_accepts_the_envelope(box, approved):
    [ours] = Trust.parse(box.gate.audit.trust()).keys
    key = SSlibKey(ours.id.hex(), "ed25519", "ed25519", {"public": ours.public.hex()})
    envelope = Envelope.from_dict(json.loads(box.gate.receipt(approved.id)))
    assert envelope.verify([key], 1) == {key.keyid: key}
    envelope.payload += b" "
    with pytest.raises(VerificationError):
        envelope.verify([key], 1)


@pytest.mark.needs("go", "/usr/share/gocode/src/golang.org/x/mod/sumdb")
def test_go_sumdb_accepts_checkpoints_and_both_kinds_of_proof(box, approved):
    notes, questions = [], []
    for amount in range(1, 12):
        predicate = payload_of(box.gate.receipt(ask(box, amount).id))["predicate"]
        notes.append(predicate["checkpoint"])
        questions += [entry | {"note": notes[-1]} for entry in predicate["run"]["events"]]
    box.gate.audit.rotate_key()
    notes.append(box.gate.audit.checkpoint())
    with box.gate.transaction() as tx:
        for older, newer in combinations_with_replacement(notes, 2):
            spans = merkle.consistency_spans(Checkpoint.parse(older).size, Checkpoint.parse(newer).size)
            proof = [encode(each) for each in span_hashes(tx.db, spans).values()]
            questions.append({"older": older, "note": newer, "proof": proof})
    wrong = [questions[0] | {"event": "{}"}, questions[-2] | {"older": notes[0]}]
    key = json.loads(box.gate.audit.trust())["gate_keys"][0]
    done = subprocess.run(
        ["go", "run", Path(__file__).with_name("sumdb.go")],
        input=json.dumps([each | {"key": key} for each in (*questions, *wrong)]),
        env=os.environ | {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOTELEMETRY": "off"},
        capture_output=True,
        text=True,
        timeout=220,
    )
    assert done.stdout.split() == ["true"] * len(questions) + ["false"] * 2, done.stderr
