"""Generated histories, run against the gate and against a model small enough to check by eye."""

from contextlib import suppress
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule

from paraph import Conflict, Refused
from paraph.testing import Sandbox
from tests.gate.refunds import POLICY, Shop, ask, staff

PEOPLE = st.sampled_from(["carol", "dave", "alice"])
OPEN = ("AWAIT_APPROVAL", "READY")


@dataclass
class Modelled:
    id: str
    order: str
    amount: int
    requester: str
    needed: int
    state: str
    minutes_left: int
    moved: bool = False
    signers: set = field(default_factory=set)


class GateAgainstModel(RuleBasedStateMachine):
    runs = Bundle("runs")

    def __init__(self):
        super().__init__()
        self.shop = Shop()
        self.box = staff(Sandbox([self.shop.action()], POLICY, inline=False))
        self.managers, self.strict, self.all, self.paid = {"carol", "dave"}, False, [], []

    def teardown(self):
        self.box.close()

    def needed(self, amount):
        return 2 if amount >= (100 if self.strict else 1000) else int(amount >= 100)

    def met(self, run, needed):
        return len(run.signers & self.managers) >= needed

    @rule(target=runs, amount=st.sampled_from([100, 1000, 1, 9999]), by=st.sampled_from(["bot", "carol"]))
    def propose(self, amount, by):
        order, needed, requester = f"o{len(self.all)}", self.needed(amount), by.replace("bot", "alice")
        hopeless = amount > 5000 or len(self.managers - {requester}) < needed
        state = "DENIED" if hopeless else "AWAIT_APPROVAL" if needed else "READY"
        id = ask(self.box, amount, by, order, key=order).id
        self.all.append(Modelled(id, order, amount, requester, needed, state, 24 * 60 if needed else 15))
        return self.all[-1]

    @rule(run=runs, person=PEOPLE)
    def approve(self, run, person):
        if run.state == "AWAIT_APPROVAL" and person in self.managers - {run.requester}:
            run.signers.add(person)
            run.state = "READY" if self.met(run, run.needed) else run.state
        with suppress(Refused, Conflict):
            self.box.approve(run, person)

    @rule(run=runs, person=PEOPLE)
    def reject(self, run, person):
        if run.state == "AWAIT_APPROVAL" and person in self.managers | {run.requester}:
            run.state = "REJECTED"
        with suppress(Refused, Conflict):
            self.box.gate.reject(run.id, person, "no")

    @rule(run=runs)
    def execute(self, run):
        if run.state == "READY":
            run.state = "SUCCEEDED" if self.met(run, self.needed(run.amount)) and not run.moved else "STALE"
            self.paid += [(run.order, run.amount)] * (run.state == "SUCCEEDED")
        self.box.gate.execute(run.id)

    @rule(run=runs)
    def move_the_world(self, run):
        run.moved, self.shop.versions[run.order] = True, 2

    @rule(minutes=st.sampled_from([5, 10, 12 * 60]))
    def wait(self, minutes):
        self.box.clock.advance(minutes=minutes)
        for run in self.all:
            run.minutes_left -= minutes
            run.state = "EXPIRED" if run.state in OPEN and run.minutes_left <= 0 else run.state

    @rule()
    def toggle_a_role(self):
        self.managers ^= {"dave"}
        people = self.box.gate.people
        (people.grant if "dave" in self.managers else people.revoke)("dave", "manager")

    @rule()
    def toggle_policy(self):
        self.strict = not self.strict
        self.box.set_policy(POLICY.replace(">= 1000", ">= 100") if self.strict else POLICY)

    @invariant()
    def agree(self):
        assert [self.box.gate.get(run.id).state for run in self.all] == [run.state for run in self.all]
        assert self.shop.paid == self.paid


TestGateAgainstModel = GateAgainstModel.TestCase
TestGateAgainstModel.settings = settings(max_examples=30, stateful_step_count=50)
