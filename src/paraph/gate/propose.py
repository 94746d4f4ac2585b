"""From a proposal to a stored run: contract, facts, verdict, brief."""

from pydantic_core import to_json

from paraph.builtins import plans, standing
from paraph.domain.authority import PLAN
from paraph.domain.errors import Conflict, ParaphError
from paraph.domain.states import State
from paraph.gate import claim, drafting, judging, moves, repeats, storing
from paraph.gate.base import BaseGate, crash_point
from paraph.gate.drafting import Gathered
from paraph.gate.proposal import Proposal, Understood, check_rate, understand, within_limits
from paraph.policy.policy import Policy
from paraph.store import runs
from paraph.store.record import Record
from paraph.store.transaction import Transaction

# A larger proposal passes its contract before the write lock is taken.
_SLOW_TO_PARSE = 8192


def propose(gate: BaseGate, proposal: Proposal, *, executes: bool = False) -> tuple[Record, bool]:
    """The run, and whether it is already claimed for a caller who `executes`."""
    action = gate.catalog.action(proposal.action)
    fields = within_limits(gate.settings.limits, proposal, action)
    with gate.refusals(proposal.proposer, "proposal", action=action.name):
        first, found = None, {}
        # Facts about the outside world are slow to get, so they are gathered before the write lock is taken.
        # A transactional action's facts are in the database, and are read under the lock that its hold needs.
        if action.looks_outside or action.name == PLAN or len(to_json(fields)) > _SLOW_TO_PARSE:
            with gate.database.read() as tx:
                first = understand(gate, tx, proposal, action, fields)
                found = _gather_outside(gate, tx, first)
        with gate.database.write() as tx:
            moves.sweep(gate, tx)
            asked = understand(gate, tx, proposal, action, fields, first)
            policy = gate.catalog.in_force(tx)
            run = _admit(gate, tx, policy, proposal, asked, found)
            if claimed := executes and run.id == asked.run and _only_reads(run):
                run = claim.start(gate, tx, policy, run, action, None, None)
            crash_point("before_proposal_commit")
    crash_point("after_proposal")
    return run, claimed and run.state is State.EXECUTING


def _only_reads(run: Record) -> bool:
    """An allowed call with no risk and nothing to look at first. Claiming it at once saves a commit."""
    brief = moves.brief_of(run)
    riskless = brief.kind == "external" and not brief.risk.score
    return run.state is State.READY and riskless and run.target is None and brief.precondition is None


def _gather_outside(gate: BaseGate, tx: Transaction, asked: Understood) -> dict[str, Gathered | ParaphError]:
    if repeats.Repeats(tx, asked).same_run():
        return {}
    check_rate(gate.settings.limits, tx, asked.proposer.id)
    parts = plans.steps(gate, asked) if asked.action.name == PLAN else [asked]
    return {each.run: judging.gather(gate, tx, each) for each in parts if each.action.looks_outside}


def _admit(
    gate: BaseGate,
    tx: Transaction,
    policy: Policy,
    proposal: Proposal,
    asked: Understood,
    found: dict[str, Gathered | ParaphError],
) -> Record:
    seen = repeats.Repeats(tx, asked)
    if run := seen.same_run():
        return repeats.collect(tx, run)
    check_rate(gate.settings.limits, tx, asked.proposer.id)
    previous = repeats.withdraw(gate, tx, asked, proposal.supersedes) if proposal.supersedes else None
    if asked.action.name == PLAN:
        run = plans.admit(gate, tx, policy, asked, found, seen, previous)
    else:
        run = _admit_one(gate, tx, policy, asked, found.get(asked.run), seen, previous)
    if run.id != asked.run:
        if previous:
            raise Conflict(
                "already_rejected", f"That was rejected as {run.id}.", "Nothing was replaced.", run=run.id
            )
        tx.log("proposal.refused", asked.proposer.id, run=run.id, code="already_rejected")
    if proposal.key:
        runs.bind_key(tx, asked.proposer.id, proposal.key, run.id)
    return run


def _admit_one(
    gate: BaseGate,
    tx: Transaction,
    policy: Policy,
    asked: Understood,
    found: Gathered | ParaphError | None,
    seen: repeats.Repeats,
    previous: Record | None,
) -> Record:
    gathered, verdict = judging.judge(gate, tx, policy, asked, found)
    if rejected := seen.standing_rejection(gathered.same_as):
        return rejected
    previous = previous or repeats.revised(tx, asked, gathered.target)
    brief = drafting.draft(gate, tx, asked, gathered, verdict.requirements, previous)
    if not verdict.denial:
        repeats.check_target(tx, gathered.target)
    parent = standing.spend(tx, brief) if standing.possible(brief) and not seen.in_rejected_plan() else None
    if parent:
        brief = brief.model_copy(update={"deadline": min(brief.deadline, drafting.deadline(tx.now, ()))})
    else:
        verdict = judging.askable(gate, tx, asked, verdict)
    run = storing.store(tx, policy, asked, brief, verdict, previous=previous, parent=parent)
    if not verdict.denial:
        storing.hold(tx, asked, gathered)
    return run
