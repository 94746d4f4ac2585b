"""Who has signed a run, who still could, and what is left to meet."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from paraph.domain.people import ADMIN, Assurance
from paraph.domain.statement import Choice
from paraph.domain.verdict import REQUESTER, Reason, Requirement, Voice, of_kind
from paraph.policy.rules import Fault, Rule
from paraph.store import people
from paraph.store.record import Record
from paraph.store.transaction import Transaction

Voices = list[tuple[Voice, datetime]]


def valid_voices(tx: Transaction, run: Record, choice: Choice) -> Voices:
    """The signatures of one kind whose person and key still stand, each with its time and today's roles."""
    voices = []
    for decision in run.decisions:
        if decision.statement.decision == choice and decision.signature:
            person = people.principal(tx, decision.statement.signer)
            key = people.key(tx, decision.signature.key)
            if person and person.active and key and key.person == person.id and not key.revoked_at:
                voices.append((Voice(person.id, person.roles, key.assurance), decision.statement.at))
    return voices


def counted(tx: Transaction, run: Record, requirement: Requirement, voices: Voices) -> int:
    lifetime = timedelta(seconds=requirement.expires_seconds)
    fresh = (voice for voice, at in voices if requirement.kind == "review" or tx.now < at + lifetime)
    return requirement.count(fresh, run.requester)


def unmet(tx: Transaction, run: Record, requirements: Iterable[Requirement], kind: str) -> list[Requirement]:
    """The requirements of one kind that the run's decisions do not meet today."""
    wanted = of_kind(requirements, kind)
    if not wanted:
        return []
    if kind == "confirm":
        # To sign is also to say that it is what one meant.
        made = {(each.statement.signer, each.statement.decision) for each in run.decisions}
        return [] if made & {(run.requester, "confirm"), (run.requester, "approve")} else wanted
    voices = valid_voices(tx, run, "approve" if kind == "approve" else "countersign")
    return [each for each in wanted if counted(tx, run, each, voices) < each.quorum]


def settlers(tx: Transaction, run: Record) -> list[Requirement]:
    """Who may settle an unknown outcome by hand: one of the run's approvers, or an admin if there is none."""
    approvals = of_kind(run.brief.requirements if run.brief else (), "approve")
    admin = Requirement(
        rule="paraph:settle",
        because="The outcome is unknown",
        kind="approve",
        approvers=(ADMIN,),
        including_requester=True,
        expires_seconds=0,
    )
    return approvals if any(able(tx, each, run.requester, tx.now) for each in approvals) else [admin]


def able(tx: Transaction, requirement: Requirement, requester: str, proposed_at: datetime) -> set[str]:
    """The people who could sign for this requirement before it expires."""
    by = proposed_at + timedelta(seconds=requirement.expires_seconds)
    voices = people.signers(tx, requirement.approvers, requester, proposed_at, by)
    return {voice.person for voice in voices if requirement.admits(voice, requester)}


def unmeetable(tx: Transaction, requirements: Iterable[Requirement], requester: str) -> Reason | None:
    """Why there is no point in waiting, if too few people could sign."""
    for requirement in of_kind(requirements, "approve"):
        if (count := len(able(tx, requirement, requester, tx.now))) < requirement.quorum:
            message = f"Nobody can meet the rule {requirement.rule}: {shortfall(requirement, count)}."
            return Reason(code="unmeetable_rule", message=message, rules=(requirement.rule,))
    return None


def shortfall(requirement: Requirement, count: int) -> str:
    who = " or ".join("the requester" if name == REQUESTER else name for name in requirement.approvers)
    key = "a passkey or hardware key" if requirement.assurance == "device" else "a key"
    return (
        f"it needs {requirement.quorum} to sign as {who}, and {count} can do so in time with {key}. "
        "An admin can grant the role or enrol a key"
    )


def unmeetable_rules(
    tx: Transaction, rules: Iterable[Rule], assurance: Assurance | None = "software"
) -> list[Fault]:
    """The rules that too few people could meet, whoever the requester is.

    Any key counts, unless `assurance` is None: then each rule's own assurance holds.
    """
    return [
        Fault(file=rule.file, rule=rule.id, message=f"nobody can meet it: {shortfall(requirement, count)}")
        for rule in rules
        for requirement in (
            each.model_copy(update={"assurance": assurance or each.assurance}) for each in rule.requirements()
        )
        if (count := len(able(tx, requirement, "", tx.now)) + (REQUESTER in requirement.approvers))
        < requirement.quorum
    ]
