"""The last look before an effect. Everything that allowed the run is checked again, as it is today."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from paraph import signing
from paraph.domain.authority import PLAN, STANDING, Steps, as_standing, covers
from paraph.domain.brief import Brief
from paraph.domain.canonical import plain
from paraph.domain.errors import Conflict, Invalid, ParaphError, Refused
from paraph.domain.statement import Decision
from paraph.domain.states import State
from paraph.domain.verdict import Verdict, of_kind
from paraph.gate import moves, quorum, repeats
from paraph.gate.action import Action, Context, resolve
from paraph.gate.base import BaseGate, authenticated, identify
from paraph.gate.builtin import verdict_on
from paraph.gate.guard import guarded
from paraph.gate.proposal import requester_for
from paraph.policy.policy import Policy
from paraph.policy.request import Request
from paraph.store import people, runs, standing, targets
from paraph.store.record import Record
from paraph.store.transaction import Transaction


class Stale(Exception):
    """Its arguments are a code and a message."""


def claim(
    gate: BaseGate,
    run: Record,
    action: Action[Any],
    actor: str | None,
    observed: Mapping[str, Any] | None = None,
) -> tuple[Record, bool]:
    """Commit the claim for a tool that acts outside the database. Says whether this call won it."""
    looked_at, seen, changed = run.brief_digest, None, None
    if run.state is State.READY and (run.brief is None or run.brief.precondition is not None):
        # Looking at the world takes time and so holds no lock. `take` notices a claim made meanwhile.
        with gate.database.read() as tx:
            run = runs.load(tx, run.id)
            if run.state is State.READY:
                seen, changed = check_free(tx, run), world_changed(tx, run, action, observed)
    if run.state is not State.READY:
        return run, False
    with gate.database.write() as tx:
        run = moves.lapse(gate, tx, runs.load(tx, run.id))
        if run.state is not State.READY or run.brief_digest != looked_at:
            return run, False
        seen = seen or check_free(tx, run)
        run = start(gate, tx, gate.catalog.in_force(tx), run, action, actor, changed)
        if run.state is State.EXECUTING and run.target and not targets.take(tx, run.target, run.id, seen):
            raise _busy(run)
        return run, run.state is State.EXECUTING


def check_free(tx: Transaction, run: Record) -> targets.Status:
    for each in runs.alike(tx, run.fingerprint):
        if each.state == State.UNKNOWN:
            raise repeats.blocked_by(each.id)
    status = targets.status(tx, run.target)
    if status.run:
        raise repeats.blocked_by(status.run) if status.state == State.UNKNOWN else _busy(run)
    return status


def _busy(run: Record) -> Conflict:
    return Conflict("target_busy", f"Another run is acting on {run.target}.", "This one waits its turn.")


def world_changed(
    tx: Transaction, run: Record, action: Action[Any], observed: Mapping[str, Any] | None = None
) -> str | None:
    """How the live world differs from the brief's precondition. If looking fails, the run waits."""
    brief = run.brief
    if brief is None or brief.precondition is None or brief.definition != action.definition.digest:
        return None
    try:
        live = plain(dict(_observe(tx, run, brief, action) if observed is None else observed))
    except (Invalid, Conflict, Refused) as refusal:
        return refusal.message
    names = [name for name in brief.precondition | live if brief.precondition.get(name) != live.get(name)]
    return f"Since the card was drawn, this has changed: {', '.join(sorted(names))}." if names else None


def _observe(tx: Transaction, run: Record, brief: Brief, action: Action[Any]) -> Mapping[str, Any]:
    context = Context(run.id, tx.now, *identify(tx, run.proposer, run.requester), tx.db)
    intent, facts = action.values(brief.intent, brief.facts)
    with guarded(action, "precondition"):
        if action.observe:
            return dict(resolve(action.observe(intent, facts, context)))
        return (action.gather and resolve(action.gather(intent, context)).precondition) or {}


def start(
    gate: BaseGate,
    tx: Transaction,
    policy: Policy,
    run: Record,
    action: Action[Any],
    actor: str | None,
    changed: str | None,
) -> Record:
    """Take a READY run to EXECUTING, or to STALE with the reason."""
    try:
        brief = _untouched(gate, tx, run)
        if brief.definition != action.definition.digest:
            raise Stale("action_changed", f"The definition of {run.action} has changed.")
        signed = _signed_for(gate, tx, run, brief)
        verdict = _still_allowed(tx, policy, action, brief, signed)
        if changed:
            raise Stale("precondition_failed", changed)
    except Stale as stale:
        code, why = stale.args
        if code == "tampered":
            tx.log("security.tampered", actor, run=run.id, brief=run.brief_digest)
        return moves.end(gate, tx, run, State.STALE, actor, code, why)
    claimed = replace(
        run,
        attempt=secrets.token_hex(16),
        claimed_at=tx.now,
        due=tx.now + lease(gate, action),
        authority="parent" if run.parent else "statements" if run.decisions else "policy",
        progress=None,
    )
    data: dict[str, Any] = {"authority": claimed.authority, "kind": brief.kind, "policy": policy.digest}
    if run.parent:
        data |= {"parent": signed.id, "parent_brief": signed.brief_digest}
    if voices := quorum.valid_voices(tx, signed, "approve"):
        data["roles"] = {voice.person: voice.roles for voice, _ in voices}
    if verdict.requirements != brief.requirements:
        data["requirements"] = [each.model_dump(mode="json") for each in verdict.requirements]
    return moves.move(gate, tx, claimed, State.EXECUTING, actor, event="run.claimed", **data)


def lease(gate: BaseGate, action: Action[Any] | None) -> timedelta:
    """A delegated caller may have no way to renew, so its lease lasts for as long as it may act."""
    unrenewed = action and action.kind == "delegated" and action.acts_within
    return unrenewed or timedelta(seconds=gate.settings.lease_seconds)


def _untouched(gate: BaseGate, tx: Transaction, run: Record) -> Brief:
    """The brief, if it and every statement are byte for byte what was signed for this run."""
    brief = run.brief
    if (
        brief is None
        or run.lost_decisions
        or (brief.gate, brief.run, brief.action, brief.proposer, brief.requester, brief.target)
        != (gate.id, run.id, run.action, run.proposer, run.requester, run.target)
        or (run.state is State.READY and run.due != brief.deadline)
        or not all(_genuine(tx, run, decision) for decision in run.decisions)
    ):
        raise Stale("tampered", "What is stored is no longer what was proposed and signed.")
    return brief


def _genuine(tx: Transaction, run: Record, decision: Decision) -> bool:
    statement, signature = decision.statement, decision.signature
    # The brief's digest covers the gate and the run, so a statement cannot be moved from another.
    if statement.brief != run.brief_digest or statement.decision not in ("confirm", "approve"):
        return False
    if signature is None:
        return statement.decision == "confirm"
    if (key := people.key(tx, signature.key)) is None:
        return False
    try:
        signing.verify(key, statement.to_bytes(), signature)
    except ParaphError:
        return False
    return True


def _signed_for(gate: BaseGate, tx: Transaction, run: Record, brief: Brief) -> Record:
    """The run whose signatures count: this one, its plan, or its standing approval."""
    if run.parent is None:
        return run
    parent = runs.load(tx, run.parent)
    if parent.action == STANDING and not (parent.brief and standing.live(tx, run=parent.id)):
        raise Stale("standing_ended", f"The standing approval {parent.id} has ended.")
    signed = _untouched(gate, tx, parent)
    in_turn = True
    if parent.action == PLAN:
        done = set(runs.children(tx, parent.id, State.SUCCEEDED))
        turn = next((step.run for step in Steps(**signed.facts).steps if step.run not in done), None)
        in_turn = parent.state is State.EXECUTING and turn == run.id
    if not in_turn or not covers(signed, brief, run.brief_digest):
        raise Stale("tampered", f"{parent.id} does not authorise this run.")
    return parent


def _still_allowed(
    tx: Transaction, policy: Policy, action: Action[Any], brief: Brief, signed: Record
) -> Verdict:
    try:
        proposer = authenticated(tx, brief.proposer)
        requester = requester_for(tx, action, proposer, brief.requester, brief.intent)
        verdict = verdict_on(action, tx, policy, Request.of(brief, proposer, requester, tx.now))
    except (Refused, Conflict) as refusal:
        raise Stale("authority_lost", refusal.message) from None
    if verdict.denial:
        raise Stale("now_denied", f"Policy now denies it. {verdict.denial.message}")
    today = (
        as_standing(verdict.requirements)
        if signed.action == STANDING != brief.action
        else verdict.requirements
    )
    unmet = quorum.unmet(tx, signed, today, "confirm") + quorum.unmet(tx, signed, today, "approve")
    if not of_kind(brief.requirements, "review"):
        unmet += of_kind(today, "review")
    if unmet:
        rules = ", ".join(sorted({each.rule for each in unmet}))
        raise Stale(
            "signatures_short", f"The signatures that are still valid do not meet today's rule {rules}."
        )
    return verdict
