import pytest

from paraph import State
from paraph.core.change import Blob
from paraph.domain.canonical import sha256
from paraph.signing.signers import SoftwareSigner
from paraph.store import runs, tables
from tests.gate.refunds import POLICY, ask
from tests.refusal import refused

MEMBERS = '@id("members") permit (principal, action, resource);'


def rule(annotations):
    return f'{MEMBERS} @id("rule") {annotations} forbid (principal, action == Action::"refund", resource);'


def signed(box, run, person="carol", **changes):
    statement = box.gate.statement(run.id, person, "approve").model_copy(update=changes)
    return statement, box.signers[person].sign(statement.to_bytes())


def test_replayed_signature_runs_its_own_run_once_and_no_other(box, shop):
    staging, production = ask(box, 100, order="staging"), ask(box, 100, order="production")
    statement, signature = signed(box, staging)
    box.gate.submit(statement, signature)
    with refused("wrong_state"):
        box.gate.submit(statement, signature)
    with refused("statement_mismatch"):
        box.gate.submit(statement.model_copy(update={"run": production.id}), signature)
    with refused("bad_signature"):
        box.gate.submit(signed(box, production)[0], signature)
    assert box.gate.get(production.id).state is State.AWAIT_APPROVAL
    assert shop.paid == [("staging", 100)]


@pytest.mark.parametrize("field", ["gate", "brief", "policy", "name", "meaning", "nonce"])
def test_statement_in_other_words_is_refused_though_well_signed(box, field):
    with refused("statement_mismatch"):
        box.gate.submit(*signed(box, ask(box, 100), **{field: "other"}))


def test_statement_kept_for_later_is_refused(box):
    kept = signed(box, ask(box, 100))
    box.clock.advance(minutes=11)
    with refused("statement_expired"):
        box.gate.submit(*kept)


def test_one_person_with_two_keys_counts_once(box, shop):
    second = SoftwareSigner.generate()
    box.gate.people.add_key("carol", second.public_key.public)
    run = box.approve(ask(box, 1000), "carol")
    with refused("already_signed"):
        box.gate.approve(run.id, "carol", second)
    assert (box.gate.inbox("carol"), shop.paid) == ([], [])
    assert box.approve(run, "dave").state is State.SUCCEEDED


def test_brief_swapped_with_its_digest_does_not_run(paused, shop):
    run = paused.approve(ask(paused, 100), "carol")
    edited = run.brief.to_bytes().replace(b'"amount":100', b'"amount":999')
    with paused.gate.transaction(write=True) as tx:
        runs.keep_blob(tx, Blob(run.id, "brief", edited))
        tx.db.execute(tables.runs.update().values(brief_digest=sha256(edited)))
    assert (paused.gate.execute(run.id).reason.code, shop.paid) == ("tampered", [])


def test_state_set_to_ready_by_hand_does_not_run(box, shop):
    run = ask(box, 100)
    with box.gate.transaction(write=True) as tx:
        tx.db.execute(tables.runs.update().values(state="READY"))
    assert (box.gate.execute(run.id).reason.code, shop.paid) == ("signatures_short", [])


def test_approval_used_thirty_days_later_is_expired(paused, shop):
    run = paused.approve(ask(paused, 100), "carol")
    paused.clock.advance(days=30)
    assert (paused.gate.execute(run.id).state, shop.paid) == (State.EXPIRED, [])


def test_confirmation_expires_in_fifteen_minutes_and_is_the_requesters(office):
    box = office(rule('@confirm @approvers("manager")'))
    late, timely = ask(box, 1), ask(box, 2)
    with refused("not_asked"):
        box.gate.confirm(timely.id, "carol")
    with refused("wrong_state"):
        box.approve(timely, "carol")
    box.clock.advance(minutes=14)
    box.gate.confirm(timely.id, "alice")
    box.clock.advance(minutes=1)
    assert [box.gate.get(run.id).state for run in (late, timely)] == [State.EXPIRED, State.AWAIT_APPROVAL]


def test_risky_action_without_an_unattended_permit_needs_the_requesters_key(office):
    box = office(MEMBERS)
    run = ask(box, 1)
    assert [each.rule for each in run.brief.requirements] == ["paraph:attended"]
    assert box.approve(run, "alice").state is State.SUCCEEDED


def test_requester_counts_only_where_the_rule_says_so(office):
    box = office(rule('@approvers("manager") @including_requester'))
    assert box.approve(ask(box, 1, by="carol"), "carol").state is State.SUCCEEDED


def test_device_rule_is_unmeetable_with_software_keys(office):
    reason = ask(office(rule('@approvers("manager") @assurance("device")')), 1).reason
    assert reason.code == "unmeetable_rule"
    assert "hardware key" in reason.message


def test_quorum_that_counts_on_the_requester_is_reported_at_once(box):
    assert "it needs 2 to sign as manager, and 1 can" in ask(box, 1000, by="carol").reason.message


def test_hard_to_undo_takes_the_decisive_value(office, shop):
    box = office(decisive="amount")
    run = ask(box, 100)
    for typed in (None, "yes", "10"):
        with refused("decisive_value"):
            box.approve(run, "carol", typed=typed)
    assert box.approve(run, "carol", typed=" 100 ").state is State.SUCCEEDED


def test_stale_run_is_asked_again_with_what_changed(box, shop):
    first = ask(box, 100)
    shop.versions["o1"] = 2
    assert box.approve(first, "carol").state is State.STALE
    second = ask(box, 100)
    assert (second.state, second.supersedes, second.decisions) == (State.AWAIT_APPROVAL, first.id, ())
    assert second.brief.supersedes.rows == {"artifact": "order version 1 (secret-fact)"}


def test_changes_asked_for_reach_the_proposer_and_the_next_card(box):
    first = box.gate.decide(ask(box, 300).id, "carol", "request_changes", comment="Half of it")
    assert (first.state, first.reason.message) == (
        State.CANCELLED,
        "Sent back for changes by carol: Half of it",
    )
    assert ask(box, 150).brief.supersedes.fields == ("amount",)


def test_revision_voids_the_signatures_so_far(box):
    first = box.approve(ask(box, 1000), "carol")
    second = ask(box, 1001, supersedes=first.id)
    assert box.gate.get(first.id).state is State.CANCELLED
    assert box.approve(second, "dave").state is State.AWAIT_APPROVAL
    with refused("not_yours"):
        ask(box, 1, by="bob", supersedes=second.id)


def test_only_its_own_people_or_an_admin_cancel_a_run(box):
    for actor in ("bot", "alice", "erin"):
        run = ask(box, 100)
        with refused("not_yours"):
            box.gate.cancel(run.id, "carol")
        assert box.gate.cancel(run.id, actor).state is State.CANCELLED


def test_review_stays_in_the_inbox_until_another_countersigns(office):
    box = office(rule('@approvers("manager") @countersign("manager")'))
    run = box.approve(ask(box, 1), "carol")
    assert (run.state, box.gate.inbox("carol"), box.gate.inbox("dave")) == (State.SUCCEEDED, [], [run])
    with refused("already_signed"):
        box.gate.decide(run.id, "carol", "countersign", box.signers["carol"])
    box.gate.decide(run.id, "dave", "countersign", box.signers["dave"])
    assert box.gate.inbox("dave") == []


def test_inbox_is_by_deadline_and_holds_only_what_one_can_decide(office):
    box = office(POLICY.replace('@quorum("2")', '@quorum("2") @expires("1h")'))
    later, sooner, own = ask(box, 100), ask(box, 1000), ask(box, 100, by="carol")
    assert [run.id for run in box.gate.inbox("carol")] == [sooner.id, later.id]
    assert own in box.gate.inbox("dave")
    assert box.gate.inbox("bob") == box.gate.inbox("bot") == []


def test_rejection_ends_the_same_call_where_it_waits_under_other_keys(box):
    first, twin, other = ask(box, 100, key="a"), ask(box, 100, key="b"), ask(box, 101, key="c")
    box.gate.reject(first.id, "carol", "Fraud")
    assert (box.gate.get(twin.id).reason.code, box.gate.inbox("dave")) == ("same_call_rejected", [other])
    with refused("already_rejected"):
        ask(box, 100, supersedes=other.id)
    assert box.gate.get(other.id) == other


def test_decisive_number_may_be_typed_as_the_card_writes_it(office):
    box = office(decisive="amount")
    assert box.approve(ask(box, 100), "carol", typed="100.00").state is State.SUCCEEDED


def test_release_that_raises_does_not_keep_a_run_alive(office):
    box = office(release=lambda run, db: 1 / 0)
    assert box.gate.reject(ask(box, 100).id, "carol", "No").state is State.REJECTED
    assert len(box.gate.events(type="hold.stuck")) == 1
