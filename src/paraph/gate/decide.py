"""People's decisions on a run: who may make which, and where each one takes it."""

from typing import Any

from paraph.domain.authority import PLAN
from paraph.domain.canonical import sha256
from paraph.domain.errors import Conflict, Invalid, Refused
from paraph.domain.people import ADMIN, Key, Principal, Signature
from paraph.domain.run import Outcome
from paraph.domain.statement import Attention, Choice, Decision, Statement
from paraph.domain.states import ASKING, OUTCOMES, WAITING, State
from paraph.domain.verdict import REQUESTER, Reason, Requirement, Voice
from paraph.gate import moves, quorum, repeats, statements
from paraph.gate.base import BaseGate, authenticated, crash_point
from paraph.store import runs
from paraph.store.record import Record
from paraph.store.transaction import Transaction

_UNKNOWN = frozenset({State.UNKNOWN})
# choice: (the states in which it can be made, its event, that in words)
_CHOICES: dict[Choice, tuple[frozenset[State], str, str]] = {
    "confirm": (frozenset({State.AWAIT_CONFIRMATION}), "run.confirmed", "be confirmed"),
    "approve": (frozenset({State.AWAIT_APPROVAL}), "run.signed", "be approved"),
    "reject": (ASKING, "run.rejected", "be rejected"),
    "request_changes": (ASKING, "run.sent_back", "be sent back"),
    "countersign": (OUTCOMES, "run.countersigned", "be countersigned"),
    "settle_succeeded": (_UNKNOWN, "run.settled", "be settled"),
    "settle_failed": (_UNKNOWN, "run.settled", "be settled"),
}
_ENDINGS: dict[Choice, tuple[State, str, str]] = {
    "reject": (State.REJECTED, "rejected", "Rejected"),
    "request_changes": (State.CANCELLED, "changes_requested", "Sent back for changes"),
    "settle_succeeded": (State.SUCCEEDED, "settled", "Settled as done"),
    "settle_failed": (State.FAILED, "settled", "Settled as not done"),
}


def prepare(
    gate: BaseGate, id: str, signer: str, choice: Choice, comment: str, language: str | None
) -> Statement:
    """The statement for a person to sign. It refuses early what `submit` would refuse. Nothing is stored."""
    with gate.refusals(signer, "decision", id, decision=choice), moves.reading(gate, id) as (tx, run):
        person = statements.person(tx, signer)
        statement = statements.word(gate, tx, run, person, choice, comment, language or person.language)
        _asked(tx, run, person, choice)
        return statement


def submit(
    gate: BaseGate,
    statement: Statement,
    signature: Signature | None,
    typed: str | None,
    attention: Attention | None,
) -> Record:
    data, choice = statement.to_bytes(), statement.decision
    with gate.refusals(statement.signer, "decision", statement.run, decision=choice):
        with gate.database.write() as tx:
            before = runs.load(tx, statement.run)
            run = moves.lapse(gate, tx, before)
            if run is before:
                person = statements.person(tx, statement.signer)
                statements.check_wording(gate, tx, run, person, statement)
                key = statements.check_signature(tx, run, statement, data, signature)
                _check_voice(tx, run, person, choice, key)
                check_typed(run, choice, typed)
                decision = Decision(
                    digest=tx.put(run.id, "statement", data, salted=False),
                    statement=statement,
                    signature=signature,
                )
                decided = _apply(gate, tx, runs.add_decision(tx, run, decision, attention), person)
                if choice == "reject":
                    repeats.end_twins(gate, tx, decided, person.id)
                crash_point("before_decision_commit")
        if run is not before:
            raise moves.not_now(run, _CHOICES[choice][2])
    crash_point("after_decision")
    return decided


def choices(tx: Transaction, run: Record, person: Principal) -> list[Choice]:
    """The decisions that this person may make on the run now."""
    open_to_them: list[Choice] = []
    for choice in _CHOICES if person.is_person and person.active else ():
        try:
            _asked(tx, run, person, choice)
        except (Refused, Conflict):
            continue
        open_to_them.append(choice)
    return open_to_them


def _asked(tx: Transaction, run: Record, person: Principal, choice: Choice) -> list[Requirement]:
    """The open requirements that ask this person for this decision."""
    states, _, verb = _CHOICES[choice]
    if run.state not in states:
        raise moves.not_now(run, verb)
    if choice in ("reject", "request_changes"):
        # Anyone asked may say no, even after signing, and so may the requester.
        among = [each for each in moves.brief_of(run).requirements if each.kind == "approve"]
        if person.id == run.requester:
            return []
        open_now = among if run.state is State.AWAIT_APPROVAL else moves.awaited(tx, run)
    else:
        if run.state is not State.UNKNOWN:
            moves.brief_of(run)
        open_now = moves.awaited(tx, run)
    if not open_now:
        raise moves.not_now(run, verb)
    if choice in ("approve", "countersign"):
        signed = quorum.valid_voices(tx, run, "approve") + quorum.valid_voices(tx, run, "countersign")
        own = [voice for voice, _ in signed if voice.person == person.id]
        # Signing again helps only where a stronger key is needed, and a countersignature is someone else's.
        open_now = [
            each
            for each in open_now
            if not (own if each.kind == "review" else each.count(own, run.requester))
        ]
        if own and not any(each.asks(person.id, person.roles, run.requester) for each in open_now):
            raise Conflict(
                "already_signed", f"{person.id} has already signed {run.id}.", "Another person must sign."
            )
    if asking := [each for each in open_now if each.asks(person.id, person.roles, run.requester)]:
        return asking
    names = sorted(
        {run.requester if name == REQUESTER else name for each in open_now for name in each.approvers}
    )
    hint = f"It waits for: {', '.join(names)}."
    if person.id == run.requester:
        raise Refused("self_approval", f"{person.id} asked for {run.id} and so cannot approve it.", hint)
    raise Refused("not_asked", f"{person.id} is not one of those who decide {run.id}.", hint)


def _check_voice(tx: Transaction, run: Record, person: Principal, choice: Choice, key: Key | None) -> None:
    asking = _asked(tx, run, person, choice)
    if key and choice not in ("confirm", "reject", "request_changes"):
        voice = Voice(person.id, person.roles, key.assurance)
        if not any(each.admits(voice, run.requester) for each in asking):
            raise Refused(
                "device_key_needed",
                f"The rule {asking[0].rule} admits only passkeys and hardware keys.",
                "Sign with one of those.",
            )


def check_typed(run: Record, choice: Choice, typed: str | None) -> None:
    decisive = moves.brief_of(run).decisive if choice == "approve" else None
    if decisive and not decisive.matches(typed or ""):
        raise Invalid(
            "decisive_value",
            f"This is hard to undo, so approving takes typing its {decisive.label}"
            + (", and that was not it." if typed else "."),
            "Read it from the card and type it exactly (--type VALUE without a terminal).",
        )


def _apply(gate: BaseGate, tx: Transaction, run: Record, person: Principal) -> Record:
    decision = run.decisions[-1]
    choice, signature, outcome = decision.statement.decision, decision.signature, None
    if choice in _ENDINGS:
        to, code, words = _ENDINGS[choice]
        comment = decision.statement.comment.strip()
        reason = Reason(code=code, message=f"{words} by {person.id}" + (f": {comment}" if comment else "."))
        outcome = Outcome(reason=reason, attachments=run.outcome.attachments if run.outcome else ())
    elif choice == "countersign":
        to = run.state
    else:
        waiting = quorum.unmet(tx, run, moves.brief_of(run).requirements, "approve")
        to = State.AWAIT_APPROVAL if waiting else State.READY
    # The roles that made the quorum, which may differ from those held when each person signed.
    counted = quorum.valid_voices(tx, run, "approve") if to is State.READY else ()
    more: dict[str, Any] = {"signers": {voice.person: voice.roles for voice, _ in counted}} if counted else {}
    return moves.move(
        gate,
        tx,
        run,
        to,
        person.id,
        event=_CHOICES[choice][1],
        outcome=outcome,
        decision=choice,
        brief=run.brief_digest,
        statement=decision.digest,
        key=signature and signature.key,
        signature=signature and sha256(signature.to_bytes()),
        roles=person.roles,
        **more,
    )


def cancel(gate: BaseGate, id: str, actor: str) -> Record:
    moves.current(gate, id)
    with gate.refusals(actor, "cancellation", id), gate.database.write() as tx:
        run = runs.load(tx, id)
        caller = authenticated(tx, actor)
        if actor not in (run.proposer, run.requester) and not (caller.is_person and ADMIN in caller.roles):
            raise Refused(
                "not_yours",
                f"{run.id} is someone else's run.",
                "Its proposer, its requester or an admin can cancel it.",
            )
        if run.action == PLAN and run.state is State.EXECUTING:
            moves.drop_steps(gate, tx, run)
            for step in runs.children(tx, run.id, State.READY):
                moves.end(
                    gate,
                    tx,
                    runs.load(tx, step),
                    State.CANCELLED,
                    actor,
                    "cancelled",
                    f"Cancelled by {actor}.",
                )
            return runs.load(tx, run.id)
        if run.state not in WAITING:
            raise moves.not_now(run, "be cancelled")
        return moves.end(gate, tx, run, State.CANCELLED, actor, "cancelled", f"Cancelled by {actor}.")
