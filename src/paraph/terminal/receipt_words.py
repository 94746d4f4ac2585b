"""What a verified receipt says, in words that claim no more than it shows."""

from collections.abc import Iterator
from datetime import UTC, datetime

from paraph.domain.authority import PLAN
from paraph.domain.states import State
from paraph.proof.verified import Accepted, Verified

_TOOLS = {
    "transactional": "transactional: its effect and its outcome were one commit",
    "external": "external: the gate calls it at most once",
    "delegated": "delegated: the caller acts, and the gate has only its report",
}


def when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def backing(decision: Accepted) -> Iterator[str]:
    """What stands behind a statement."""
    enrolment = decision.enrolment
    if enrolment is None:
        yield f"Unsigned: this is the gate's word that {decision.statement.signer} said so."
        return
    key = enrolment.key
    kind = "passkey" if key.kind == "passkey" else "hardware key" if key.assurance == "device" else "SSH key"
    yield f"Signed with {kind} {key.id}"
    yield f"Key enrolled by {enrolment.by}, {when(enrolment.at)}" + (
        "" if enrolment.pinned else " (not pinned: the gate's word)"
    )
    if enrolment.revoked_at:
        yield f"Key revoked later, {when(enrolment.revoked_at)}"


def standing(verified: Verified) -> Iterator[tuple[str, str]]:
    """Labelled lines on what came of the run, and why it was allowed to start."""
    reason = verified.outcome and verified.outcome.reason
    yield (
        "Outcome",
        f"{verified.state}, {when(verified.updated_at)}" + (f". {reason.message}" if reason else ""),
    )
    for state in verified.late_reports:
        yield "Warning", f"An attempt that was given up on later reported {state}."
    for review in verified.unreviewed:
        yield "Warning", f"The rule {review.rule} still waited for a countersignature."
    if verified.parent:
        yield "Authority", f"what was signed in {verified.parent.run}, which covers this run"
    elif verified.authority:
        signed = any(each.statement.decision == "approve" for each in verified.decisions)
        confirmed = "policy and the requester's confirmation; nobody approved it"
        unsigned = confirmed if verified.authority == "statements" else "policy alone; nobody was asked"
        yield "Authority", "the signatures above, which meet its requirements" if signed else unsigned
    else:
        yield "Authority", "not yet used" if verified.state is State.READY else "none; it never started"
    if brief := verified.brief:
        if verified.authority and brief.action != PLAN:
            yield "Tool", _TOOLS[brief.kind]
        if brief.artifact:
            yield "Artifact", brief.artifact
    yield "Brief", verified.brief_digest
    yield "Policy", verified.policy
