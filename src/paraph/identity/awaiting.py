"""Who can still confirm, sign or settle a run."""

from datetime import UTC, datetime

from paraph.domain.awaited import Awaited
from paraph.domain.states import State
from paraph.domain.verdict import Requirement
from paraph.gate import moves, quorum
from paraph.store import people
from paraph.store.record import Record
from paraph.store.transaction import Transaction

_NEVER = datetime.max.replace(tzinfo=UTC)


def awaiting(tx: Transaction, run: Record) -> list[Awaited]:
    return [_awaited(tx, run, each) for each in moves.awaited(tx, run)]


def _awaited(tx: Transaction, run: Record, requirement: Requirement) -> Awaited:
    if requirement.kind == "confirm":
        able, needed = {run.requester}, 1
    elif run.state is State.UNKNOWN:
        able, needed = _able(tx, run, requirement), 1
    else:
        approved, reviewed = (quorum.valid_voices(tx, run, each) for each in ("approve", "countersign"))
        review = requirement.kind == "review"
        done = {
            voice.person
            for voice, _ in approved + reviewed
            if review or requirement.admits(voice, run.requester)
        }
        able = _able(tx, run, requirement) - done
        needed = requirement.quorum - quorum.counted(tx, run, requirement, reviewed if review else approved)
    found = [person for id in sorted(able) if (person := people.principal(tx, id)) and person.active]
    return Awaited(
        requirement=requirement,
        needed=needed,
        people=tuple(person.id for person in found),
        away=tuple(person.id for person in found if person.away_until and tx.now < person.away_until),
    )


def _able(tx: Transaction, run: Record, requirement: Requirement) -> set[str]:
    voices = people.signers(tx, requirement.approvers, run.requester, run.proposed_at, _NEVER)
    return {voice.person for voice in voices if requirement.admits(voice, run.requester)}
