"""Steps 5 to 7 of the verifier: who said what, with which key, and whether that was enough."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import AwareDatetime

from paraph import signing
from paraph.domain.brief import Brief
from paraph.domain.canonical import sha256
from paraph.domain.errors import ParaphError, Refused
from paraph.domain.people import ADMIN, Signature
from paraph.domain.statement import MEANINGS, NEEDS_KEY, Statement
from paraph.domain.states import OUTCOMES, State
from paraph.domain.verdict import Requirement, Voice, of_kind
from paraph.proof.history import Decided, History, Logged, need, read, refused
from paraph.proof.log import Log
from paraph.proof.receipt import Said
from paraph.proof.trust import Trust
from paraph.proof.verified import Accepted, Enrolment


class _Enrolled(Logged):
    person: str
    valid_from: AwareDatetime


def accept(said: Said, logged: Decided, run: str, history: History, log: Log, trust: Trust) -> Accepted:
    # 5. The statement is the logged one, and is about this brief.
    text, proposed = said.statement.encode(), history.proposed
    need(sha256(text) == logged.statement, "wrong_statement", "A statement is not the one that was logged.")
    statement = Statement.from_bytes(text)
    who = statement.signer
    need(
        (statement.gate, statement.run, statement.brief, statement.policy, who, statement.decision)
        == (trust.gate, run, proposed.brief, proposed.policy, logged.actor, logged.decision),
        "wrong_statement",
        f"The statement of {who} is about another run, brief or decision.",
    )
    meaning = MEANINGS.get(statement.language, {}).get(statement.decision)
    need(
        statement.meaning == meaning, "wrong_statement", f"The words of {who} are not those of the decision."
    )
    need(logged.at < statement.expires, "wrong_statement", f"The statement of {who} had expired.")

    # 6. Its signer's own key signed it.
    signature, enrolment = None, None
    digest = None if said.signature is None else sha256(said.signature.encode())
    need(
        digest == logged.signature, "bad_signature", f"The signature of {who} is not the one that was logged."
    )
    if said.signature is None:
        need(statement.decision not in NEEDS_KEY, "bad_signature", f"The decision of {who} is unsigned.")
        need(not (said.key or said.enrolment), "wrong_key", f"A key is given, and {who} did not sign.")
    else:
        signature = Signature.from_bytes(said.signature.encode())
        enrolment = _enrolment(said, statement, logged, proposed.at, log, trust)
        try:
            signing.verify(enrolment.key, text, signature)
        except ParaphError as error:
            raise refused("bad_signature", f"{who} did not sign this. {error.message}") from None
    return Accepted(
        digest=logged.statement,
        statement=statement,
        signature=signature,
        accepted_at=logged.at,
        roles=logged.roles,
        enrolment=enrolment,
    )


def _enrolment(
    said: Said, statement: Statement, logged: Decided, proposed_at: datetime, log: Log, trust: Trust
) -> Enrolment:
    who, key = statement.signer, said.key
    if key is None or said.enrolment is None:
        raise refused("wrong_key", f"The key of {who} or its enrolment is missing.")
    event = log.event(said.enrolment)
    described = key.model_dump(mode="json", exclude={"id"})
    need(
        (event.type, event.subject, logged.key) == ("key.enrolled", key.id, key.id)
        and event.id < logged.index
        and all(event.data.get(name) == value for name, value in described.items()),
        "wrong_key",
        f"The key given for {who} is not the one that was enrolled and used.",
    )
    enrolled = read(_Enrolled, event)
    need(enrolled.person == who, "wrong_key", f"The key was enrolled for {enrolled.person}, not for {who}.")
    # Or an admin could have given themselves a key in an approver's name, for a run that was waiting.
    in_time = enrolled.valid_from <= proposed_at or statement.decision != "approve"
    need(in_time, "key_too_new", f"The key of {who} was issued after the run was proposed.")
    pin = trust.pins.get(key.id)
    if trust.people is not None and (pin is None or (pin.person, pin.key) != (who, key)):
        raise Refused(
            "key_not_pinned",
            f"The trust file does not name {key.id} as a key of {who}.",
            f"If {who} enrolled it after the file was made, check that with them and export a new one.",
        )
    revoked_at = pin.revoked_at if pin else None
    need(not revoked_at or logged.at <= revoked_at, "key_revoked", f"The key of {who} was already revoked.")
    return Enrolment(key=key, by=enrolled.actor, at=enrolled.at, pinned=bool(pin), revoked_at=revoked_at)


def check_quorum(brief: Brief, history: History, decisions: Sequence[Accepted]) -> tuple[Requirement, ...]:
    """Step 7. Returns the reviews that are still open."""
    for decision in decisions:
        _check_asked(brief, decision)
    claimed = history.claimed
    if claimed:
        need(claimed.at < brief.deadline, "too_late", "It started after its deadline.")
        need(claimed.kind == brief.kind, "wrong_brief", "Another kind of tool ran than the brief names.")
        made = any(each.statement.decision in ("confirm", "approve") for each in decisions)
        own = "statements" if made else "policy"
        need(
            claimed.authority in (own, "parent"), "bad_history", "It started on an authority that it lacked."
        )
    under_parent = claimed.authority == "parent" if claimed else history.proposed.parent
    if history.ready and not under_parent and (claimed or history.state is State.READY):
        roles = claimed.roles if claimed else {}
        check_met(brief, brief.requirements, decisions, history.ready.at, history.ready.signers or roles)
        if claimed:
            check_met(brief, claimed.in_force(brief), decisions, claimed.at, roles)
    approvers = {each.statement.signer for each in decisions if each.statement.decision == "approve"}
    reviewers = [
        _voice(each)
        for each in decisions
        if each.statement.decision == "countersign" and each.statement.signer not in approvers
    ]
    reviews = of_kind(brief.requirements, "review") if history.state in OUTCOMES else []
    return tuple(each for each in reviews if each.count(reviewers, brief.requester) < each.quorum)


def _voice(decision: Accepted, more_roles: tuple[str, ...] = ()) -> Voice:
    assurance = decision.enrolment.key.assurance if decision.enrolment else "software"
    return Voice(decision.statement.signer, decision.roles + more_roles, assurance)


def _check_asked(brief: Brief, decision: Accepted) -> None:
    voice, choice, requester = _voice(decision), decision.statement.decision, brief.requester
    asking = of_kind(brief.requirements, "review" if choice == "countersign" else "approve")
    if choice == "confirm":
        asked = voice.person == requester
    elif choice in ("reject", "request_changes"):
        asked = voice.person == requester or any(
            each.asks(voice.person, voice.roles, requester) for each in asking
        )
    else:
        last_resort = choice.startswith("settle") and ADMIN in voice.roles
        asked = last_resort or any(each.admits(voice, requester) for each in asking)
    if not asked and voice.person == requester:
        raise refused("self_approval", f"{requester} asked for the run, and no rule lets them {choice} it.")
    need(asked, "not_asked", f"No rule lets {voice.person}, with those roles and that key, {choice} it.")


def check_met(
    brief: Brief,
    requirements: Sequence[Requirement],
    decisions: Sequence[Accepted],
    at: datetime,
    roles: dict[str, tuple[str, ...]],
) -> None:
    """`roles` are those logged at that time, which may include one gained after signing."""
    made = {(each.statement.signer, each.statement.decision) for each in decisions}
    confirmed = made & {(brief.requester, "confirm"), (brief.requester, "approve")}
    unconfirmed = of_kind(requirements, "confirm") and not confirmed
    need(not unconfirmed, "quorum_not_met", f"{brief.requester} did not confirm it.")
    for rule in of_kind(requirements, "approve"):
        voices = [
            _voice(each, roles.get(each.statement.signer, ()))
            for each in decisions
            if each.statement.decision == "approve"
            and (at - each.statement.at).total_seconds() < rule.expires_seconds
            and each.enrolment
            and at <= (each.enrolment.revoked_at or at)
        ]
        count = rule.count(voices, brief.requester)
        why = f"The rule {rule.rule} needs {rule.quorum} to sign, and {count} had validly done so."
        need(count >= rule.quorum, "quorum_not_met", why)
