"""The claim, the inbox, the run, the audit and the verifier agree on whose signature counts."""

import pytest

from paraph import Conflict, State
from paraph.core import claim
from paraph.signing.signers import SoftwareSigner
from tests.gate.refunds import POLICY, ask
from tests.refusal import refused

REVIEWED = POLICY.replace('@id("large")', '@id("large") @countersign("manager")')


def another_key(box, person):
    signer = SoftwareSigner.generate()
    box.gate.people.add_key(person, signer.public_key.public)
    return signer


def revoke_first_key(box, person):
    box.gate.people.revoke_key(box.signers[person].public_key.id)


def inbox(box, person):
    return [run.id for run in box.gate.inbox(person)]


@pytest.mark.parametrize("key_is_new", [False, True])
def test_approver_cannot_countersign_with_another_key(office, key_is_new):
    box = office(REVIEWED)
    key = None if key_is_new else another_key(box, "carol")
    run = box.approve(ask(box, 100), "carol")
    revoke_first_key(box, "carol")
    box.clock.advance(minutes=1)
    with refused("already_signed"):
        box.gate.decide(run.id, "carol", "countersign", key or another_key(box, "carol"))
    assert (inbox(box, "carol"), inbox(box, "dave")) == ([], [run.id])


def test_closed_review_stays_closed_when_its_reviewer_leaves(office):
    box = office(REVIEWED)
    run = box.approve(ask(box, 100), "carol")
    box.gate.decide(run.id, "dave", "countersign", box.signers["dave"])
    box.person("frank", "manager")
    revoke_first_key(box, "dave")
    assert inbox(box, "frank") == []
    assert box.gate.audit.erase(run.id)


def test_signer_whose_key_was_revoked_is_asked_again(box):
    second = another_key(box, "carol")
    run = box.approve(ask(box, 1000), "carol")
    revoke_first_key(box, "carol")
    run = box.approve(run, "dave")
    assert {(each.counted, each.void["carol"]) for each in run.signatures} == {(("dave",), "key_revoked")}
    assert (inbox(box, "carol"), inbox(box, "dave")) == ([run.id], [])
    assert box.gate.approve(run.id, "carol", second).state is State.SUCCEEDED


def test_quorum_that_a_returned_role_completes_is_moved_on_by_one_more_signature(box):
    run = box.approve(ask(box, 1000), "carol")
    box.gate.people.revoke("carol", "manager")
    run = box.approve(run, "dave")
    assert run.signatures[-1].void == {"carol": "not_asked"}
    box.gate.people.grant("carol", "manager")
    assert inbox(box, "dave") == [run.id]
    assert box.approve(run, "dave").state is State.SUCCEEDED


def test_run_is_not_in_the_inbox_of_someone_whose_keys_are_all_too_new(box):
    earlier = ask(box, 100)
    box.clock.advance(minutes=1)
    box.person("frank", "manager")
    later = ask(box, 100, order="o2")
    assert (inbox(box, "frank"), inbox(box, "dave")) == ([later.id], [earlier.id, later.id])


@pytest.mark.parametrize("loss", ["role", "key"])
def test_claim_that_the_gate_should_have_refused_does_not_verify(paused, monkeypatch, loss):
    run = paused.approve(ask(paused, 100), "carol")
    paused.gate.people.revoke("carol", "manager") if loss == "role" else revoke_first_key(paused, "carol")
    paused.clock.advance(minutes=1)
    monkeypatch.setattr(
        claim, "CHECKS", [each for each in claim.CHECKS if each is not claim.enough_signatures]
    )
    assert paused.gate.execute(run.id).state is State.SUCCEEDED
    # The gate puts each receipt through the offline verifier before it hands it out.
    with pytest.raises(Conflict, match="needs 1 to sign, and 0 had validly done so"):
        paused.gate.receipt(run.id)
    assert [(each.code, each.subject) for each in paused.gate.audit.verify().faults] == [
        ("claim_unauthorised", run.id)
    ]


def test_statement_that_is_sent_again_is_refused_even_where_its_signer_is_asked_again(box):
    run = ask(box, 1000)
    statement = box.gate.statement(run.id, "carol", "approve")
    signature = box.signers["carol"].sign(statement.to_bytes())
    box.gate.submit(statement, signature)
    box.gate.people.revoke("carol", "manager")
    box.approve(run, "dave")
    box.gate.people.grant("carol", "manager")
    with refused("already_signed"):
        box.gate.submit(statement, signature)
    assert box.approve(run, "carol").state is State.SUCCEEDED
