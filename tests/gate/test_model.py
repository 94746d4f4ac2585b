"""Generated histories, run against the real gate and against a model small enough to check by eye."""

from contextlib import suppress
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule

from paraph import Conflict, Refused
from paraph.proof.verifier import verify_receipt
from paraph.signing.signers import SoftwareSigner
from paraph.testing import Sandbox
from tests.gate.refunds import POLICY, Shop, ask, staff

PEOPLE = st.sampled_from(["carol", "dave", "alice"])
KEYS = st.sampled_from([0, 1])
OPEN = ("AWAIT_APPROVAL", "READY")
REVIEWED = 150
RULES = f"""{POLICY}
@id("reviewed") @because("It is looked at again") @approvers("manager") @countersign("manager")
forbid (principal, action == Action::"refund", resource) when {{ context.intent.amount == {REVIEWED} }};
"""


@dataclass
class Modelled:
    id: str
    refunds: list
    """An order and an amount, or several for a plan."""
    requester: str
    needed: int
    state: str
    minutes_left: int
    moved: set = field(default_factory=set)
    signatures: set = field(default_factory=set)
    review_open: bool = False


class GateAgainstModel(RuleBasedStateMachine):
    runs = Bundle("runs")

    def __init__(self):
        super().__init__()
        self.shop = Shop()
        self.box = staff(Sandbox([self.shop.action()], RULES, inline=False))
        self.gate = self.box.gate
        self.keys = {(person, 0): self.box.signers[person] for person in ("carol", "dave", "alice")}
        for person, _ in list(self.keys):
            self.keys[person, 1] = SoftwareSigner.generate()
            self.gate.people.add_key(person, self.keys[person, 1].public_key.public)
        self.managers, self.revoked, self.strict, self.all, self.paid = (
            {"carol", "dave"},
            set(),
            False,
            [],
            [],
        )

    def teardown(self):
        trust = self.gate.audit.trust()
        for run in (each for each in self.all if each.state != "AWAIT_APPROVAL"):
            verified = verify_receipt(self.gate.receipt(run.id), trust)
            assert (verified.state, bool(verified.unreviewed)) == (run.state, run.review_open)
        assert self.gate.audit.verify().faults == ()
        self.box.close()

    def needed(self, refunds):
        amount = max(amount for _, amount in refunds)
        return 2 if amount >= (100 if self.strict else 1000) else int(amount >= 100)

    def counted(self, run):
        return {person for person, _ in run.signatures - self.revoked} & self.managers

    def asked(self, run):
        others = self.managers - {run.requester}
        if run.review_open:
            return others - {person for person, _ in run.signatures}
        if run.state != "AWAIT_APPROVAL":
            return set()
        return others - self.counted(run) if len(self.counted(run)) < run.needed else others

    def add(self, id, refunds, requester):
        needed = self.needed(refunds)
        hopeless = max(amount for _, amount in refunds) > 5000 or len(self.managers - {requester}) < needed
        state = "DENIED" if hopeless else "AWAIT_APPROVAL" if needed else "READY"
        self.all.append(Modelled(id, refunds, requester, needed, state, 24 * 60 if needed else 15))
        return self.all[-1]

    @rule(
        target=runs,
        amount=st.sampled_from([100, REVIEWED, 1000, 1, 9999]),
        by=st.sampled_from(["bot", "carol"]),
    )
    def propose(self, amount, by):
        order = f"o{len(self.all)}"
        return self.add(
            ask(self.box, amount, by, order, key=order).id, [(order, amount)], by.replace("bot", "alice")
        )

    @rule(target=runs, amounts=st.sampled_from([(1, 100), (1000, 1), (1, 1)]))
    def propose_plan(self, amounts):
        refunds = [(f"o{len(self.all)}.{step}", amount) for step, amount in enumerate(amounts)]
        steps = [
            {"action": "refund", "input": {"order": order, "amount": amount}} for order, amount in refunds
        ]
        return self.add(self.gate.propose("plan", {"steps": steps}, proposer="bot").id, refunds, "alice")

    @rule(run=runs, person=PEOPLE, key=KEYS)
    def sign(self, run, person, key):
        choice = "countersign" if run.state == "SUCCEEDED" else "approve"
        if person in self.asked(run) and (person, key) not in self.revoked:
            if run.review_open:
                run.review_open = False
            elif run.moved or self.needed(run.refunds) > max(run.needed, len(self.counted(run) | {person})):
                run.state = "STALE"
            else:
                run.signatures.add((person, key))
                run.state = "READY" if len(self.counted(run)) >= run.needed else run.state
        with suppress(Refused, Conflict):
            self.gate.decide(run.id, person, choice, self.keys[person, key])

    @rule(run=runs, person=PEOPLE)
    def reject(self, run, person):
        if run.state == "AWAIT_APPROVAL" and person in self.managers | {run.requester}:
            run.state = "REJECTED"
        with suppress(Refused, Conflict):
            self.gate.reject(run.id, person, "no")

    @rule(run=runs)
    def execute(self, run):
        if run.state == "READY" and len(self.counted(run)) < self.needed(run.refunds):
            run.state = "STALE"
        elif run.state == "READY":
            run.state = "SUCCEEDED"
            for refund in run.refunds:
                if refund in run.moved:
                    run.state = "FAILED" if run.refunds[1:] else "STALE"
                    break
                self.paid.append(refund)
            run.review_open = run.state == "SUCCEEDED" and run.refunds[0][1] == REVIEWED
        self.gate.execute(run.id)

    @rule(run=runs)
    def move_the_world(self, run):
        run.moved.add(run.refunds[-1])
        self.shop.versions[run.refunds[-1][0]] = 2

    @rule(minutes=st.sampled_from([5, 10, 12 * 60]))
    def wait(self, minutes):
        self.box.clock.advance(minutes=minutes)
        for run in self.all:
            run.minutes_left -= minutes
            run.state = "EXPIRED" if run.state in OPEN and run.minutes_left <= 0 else run.state

    @rule(person=st.sampled_from(["carol", "dave"]))
    def revoke_a_first_key(self, person):
        if (person, 0) not in self.revoked:
            self.revoked.add((person, 0))
            self.gate.people.revoke_key(self.keys[person, 0].public_key.id)

    @rule()
    def toggle_a_role(self):
        self.managers ^= {"dave"}
        (self.gate.people.grant if "dave" in self.managers else self.gate.people.revoke)("dave", "manager")

    @rule()
    def toggle_policy(self):
        self.strict = not self.strict
        self.box.set_policy(RULES.replace(">= 1000", ">= 100") if self.strict else RULES)

    @invariant()
    def agree(self):
        assert [self.gate.get(run.id).state for run in self.all] == [run.state for run in self.all]
        assert self.shop.paid == self.paid
        for person in ("carol", "dave"):
            theirs = {run.id for run in self.all if person in self.asked(run)}
            assert {run.id for run in self.gate.inbox(person)} == theirs


TestGateAgainstModel = GateAgainstModel.TestCase
TestGateAgainstModel.settings = settings(max_examples=15, stateful_step_count=40)
