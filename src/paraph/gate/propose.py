"""From a proposal to a stored run: contract, facts, verdict, brief."""

from dataclasses import replace

from paraph.domain.brief import Brief
from paraph.domain.card import excerpt
from paraph.domain.errors import Conflict, Invalid, ParaphError, Refused
from paraph.domain.run import Outcome
from paraph.domain.states import ASKING, State
from paraph.domain.verdict import Verdict, of_kind
from paraph.gate import drafting, moves, quorum, repeats
from paraph.gate.action import resolve
from paraph.gate.core import Core, crash_point
from paraph.gate.drafting import Gathered
from paraph.gate.guard import guarded
from paraph.gate.proposal import Proposal, Understood, check_rate, check_waiting, understand, within_limits
from paraph.policy.policy import Policy
from paraph.policy.request import Request
from paraph.store import runs
from paraph.store.record import Record
from paraph.store.transaction import Transaction


def propose(core: Core, proposal: Proposal) -> Record:
    action = core.catalog.action(proposal.action)
    fields = within_limits(core.settings.limits, proposal, action)
    policy = core.catalog.policy()
    with core.refusals(proposal.proposer, "proposal", action=action.name):
        gathered = None
        # Facts about the outside world are slow to get, so they are gathered before the write lock is taken.
        # A transactional action's facts are in the database, and are read under the lock that its hold needs.
        if action.gather and action.kind != "transactional":
            with core.database.read() as tx:
                early = understand(core, tx, proposal, action, fields)
                if not repeats.Repeats(tx, early, bool(proposal.key)).same_run():
                    gathered = early, _gather(core, tx, early)
        with core.database.write() as tx:
            moves.sweep(core, tx)
            asked = understand(core, tx, proposal, action, fields)
            if gathered:
                first = gathered[0]
                asked = replace(asked, run=first.run, intent=first.intent, fingerprint=first.fingerprint)
            run = _admit(core, tx, policy, proposal, asked, gathered and gathered[1])
            crash_point("before_proposal_commit")
    crash_point("after_proposal")
    return run


def _admit(
    core: Core,
    tx: Transaction,
    policy: Policy,
    proposal: Proposal,
    asked: Understood,
    gathered: Gathered | ParaphError | None,
) -> Record:
    seen = repeats.Repeats(tx, asked, bool(proposal.key))
    if run := seen.same_run():
        return repeats.collect(tx, run)
    previous = repeats.withdraw(core, tx, asked, proposal.supersedes) if proposal.supersedes else None
    gathered = gathered or _gather(core, tx, asked)
    if isinstance(gathered, ParaphError):
        # A gatherer's refusal tells of the world ("that room is taken"), so policy speaks first where it can.
        verdict = policy.decide(_request(tx, asked, None))
        if not verdict.denial:
            raise gathered
        run = _store(core, tx, policy, proposal, asked, drafting.NOTHING, verdict, None)
    else:
        run = seen.standing_rejection(gathered)
        if run:
            tx.log("proposal.refused", asked.proposer.id, run=run.id, code="already_rejected")
        else:
            verdict = _judge(core, tx, policy, asked, gathered)
            previous = previous or _revised(tx, asked, gathered)
            run = _store(core, tx, policy, proposal, asked, gathered, verdict, previous)
    if proposal.key:
        runs.bind_key(tx, asked.proposer.id, proposal.key, run.id)
    return run


def _gather(core: Core, tx: Transaction, asked: Understood) -> Gathered | ParaphError:
    check_rate(core.settings.limits, tx, asked.proposer.id)
    try:
        return drafting.gather(core, tx, asked)
    except (Invalid, Conflict, Refused) as refusal:
        return refusal


def _request(tx: Transaction, asked: Understood, gathered: Gathered | None) -> Request:
    return Request(
        action=asked.action.name,
        proposer=asked.proposer,
        requester=asked.requester,
        intent=asked.intent,
        facts=gathered.values if gathered else None,
        target=gathered.target if gathered else None,
        typed=asked.typed,
        flagged=asked.flagged,
        now=tx.now,
    )


def _judge(core: Core, tx: Transaction, policy: Policy, asked: Understood, gathered: Gathered) -> Verdict:
    verdict = policy.decide(_request(tx, asked, gathered))
    if verdict.denial:
        return verdict
    repeats.check_target(tx, gathered.target)
    if verdict.requirements:
        check_waiting(core.settings.limits, tx, asked.proposer.id)
    hopeless = quorum.unmeetable(tx, verdict.requirements, asked.requester.id)
    return Verdict(denial=hopeless) if hopeless else verdict


def _revised(tx: Transaction, asked: Understood, gathered: Gathered) -> Record | None:
    return runs.revisable(
        tx,
        proposer=asked.proposer.id,
        requester=asked.requester.id,
        action=asked.action.name,
        fingerprint=asked.fingerprint,
        target=gathered.target,
    )


def _first_state(verdict: Verdict) -> State:
    if verdict.denial:
        return State.DENIED
    if of_kind(verdict.requirements, "confirm"):
        return State.AWAIT_CONFIRMATION
    return State.AWAIT_APPROVAL if verdict.requirements else State.READY


def _store(
    core: Core,
    tx: Transaction,
    policy: Policy,
    proposal: Proposal,
    asked: Understood,
    gathered: Gathered,
    verdict: Verdict,
    previous: Record | None,
) -> Record:
    data = drafting.draft(core, tx, asked, gathered, verdict.requirements, previous).to_bytes()
    # From here on, everything comes from the stored bytes.
    brief = Brief.from_bytes(data)
    state = _first_state(verdict)
    outcome = Outcome(reason=verdict.denial) if verdict.denial else None
    run = Record(
        id=brief.run,
        action=brief.action,
        proposer=brief.proposer,
        requester=brief.requester,
        state=state,
        fingerprint=asked.fingerprint,
        keyed=bool(proposal.key),
        asked=state in ASKING,
        brief=brief,
        brief_digest=tx.put(brief.run, "brief", data, salted=False),
        policy=policy.digest,
        title=brief.action if outcome else excerpt(brief.rows["what"].text or brief.action, 200),
        target=brief.target,
        artifact=brief.artifact,
        supersedes=previous.id if previous else None,
        proposed_at=tx.now,
        updated_at=tx.now,
        outcome=outcome,
        outcome_digest=tx.put(brief.run, "outcome", outcome.to_bytes()) if outcome else None,
    )
    run = replace(run, due=moves.due(run))
    runs.insert(tx, run)
    _log(tx, run, asked, verdict)
    if not verdict.denial:
        moves.ask(tx, run)
        _hold(tx, asked, brief)
        if previous:
            runs.update(tx, replace(previous, revisable_until=None), expected=previous.state)
    return run


def _log(tx: Transaction, run: Record, asked: Understood, verdict: Verdict) -> None:
    denial, raw = verdict.denial, asked.raw_request
    tx.log(
        "run.proposed",
        run.proposer,
        run=run.id,
        state=run.state.value,
        action=run.action,
        requester=run.requester,
        brief=run.brief_digest,
        policy=run.policy,
        request=None if raw is None else tx.put(run.id, "request", raw.encode()),
        target=run.target,
        artifact=run.artifact,
        supersedes=run.supersedes,
        # With the brief, these are all of Cedar's inputs.
        roles={each.id: each.roles for each in (asked.proposer, asked.requester)},
        rules=denial.rules if denial else sorted({each.rule for each in verdict.requirements}),
        **({"code": denial.code, "outcome": run.outcome_digest} if denial else {}),
    )
    if denial and denial.code != "unmeetable_rule":
        tx.log(
            "security.denied",
            run.proposer,
            run=run.id,
            attempted="proposal",
            action=run.action,
            code=denial.code,
            rules=denial.rules,
        )


def _hold(tx: Transaction, asked: Understood, brief: Brief) -> None:
    action = asked.action
    if action.hold:
        with guarded(action, "hold"):
            resolve(action.hold(*action.values(brief), drafting.context(tx, asked)))
