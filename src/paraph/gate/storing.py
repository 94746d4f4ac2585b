"""Writing a new run, with its brief, its first event and its place in people's inboxes."""

from dataclasses import replace
from typing import Any

from paraph.domain.brief import Brief
from paraph.domain.card import excerpt
from paraph.domain.run import Outcome
from paraph.domain.states import ASKING, State
from paraph.domain.verdict import Verdict, of_kind
from paraph.gate import drafting, moves
from paraph.gate.action import resolve
from paraph.gate.drafting import Gathered
from paraph.gate.guard import guarded
from paraph.gate.proposal import Understood
from paraph.policy.policy import Policy
from paraph.store import runs
from paraph.store.record import Record
from paraph.store.transaction import Transaction


def store(
    tx: Transaction,
    policy: Policy,
    asked: Understood,
    drafted: Brief,
    verdict: Verdict,
    *,
    previous: Record | None = None,
    parent: str | None = None,
    state: State | None = None,
) -> Record:
    data = drafted.to_bytes()
    # From here on, everything comes from the stored bytes.
    brief = Brief.from_bytes(data)
    state = state or (State.READY if parent else _first_state(verdict))
    outcome = Outcome(reason=verdict.denial) if verdict.denial else None
    run = Record(
        id=brief.run,
        action=brief.action,
        proposer=brief.proposer,
        requester=brief.requester,
        state=state,
        fingerprint=asked.fingerprint,
        keyed=asked.keyed,
        asked=state in ASKING,
        brief=brief,
        brief_digest=tx.put(brief.run, "brief", data, salted=False),
        policy=policy.digest,
        title=brief.action if outcome else excerpt(brief.rows["what"].text or brief.action, 200),
        target=brief.target,
        artifact=brief.artifact,
        parent=parent,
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
        if previous:
            runs.update(tx, replace(previous, revisable_until=None), expected=previous.state)
    return run


def _first_state(verdict: Verdict) -> State:
    if verdict.denial:
        return State.DENIED
    if of_kind(verdict.requirements, "confirm"):
        return State.AWAIT_CONFIRMATION
    return State.AWAIT_APPROVAL if verdict.requirements else State.READY


def _log(tx: Transaction, run: Record, asked: Understood, verdict: Verdict) -> None:
    denial, raw = verdict.denial, asked.raw_request
    more: dict[str, Any] = {"code": denial.code, "outcome": run.outcome_digest} if denial else {}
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
        **more | ({"parent": run.parent} if run.parent else {}),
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


def hold(tx: Transaction, asked: Understood, gathered: Gathered) -> None:
    action = asked.action
    if action.hold:
        with guarded(action, "hold"):
            resolve(action.hold(*action.values(asked.intent, gathered.values), drafting.context(tx, asked)))
