"""Wording a statement, and checking that one which comes back is genuine."""

import secrets
from datetime import timedelta

from paraph import signing
from paraph.domain.canonical import plain
from paraph.domain.errors import Invalid, Refused
from paraph.domain.people import Key, Principal, Signature
from paraph.domain.statement import MEANINGS, NEEDS_KEY, Choice, Statement
from paraph.domain.states import WAITING
from paraph.gate import moves, quorum
from paraph.gate.base import BaseGate, authenticated
from paraph.store import people
from paraph.store.record import Record
from paraph.store.transaction import Transaction

_SIGN_WITHIN = timedelta(minutes=10)
_CLOCK_SKEW = timedelta(minutes=1)
_LONGEST_COMMENT = 2000


def person(tx: Transaction, id: str) -> Principal:
    found = authenticated(tx, id)
    if not found.is_person:
        raise Refused("agent_cannot_decide", f"{id} is an agent, and only a person decides.", "Ask a person.")
    return found


def word(
    gate: BaseGate,
    tx: Transaction,
    run: Record,
    signer: Principal,
    choice: Choice,
    comment: str,
    language: str,
) -> Statement:
    if language not in MEANINGS or choice not in MEANINGS[language]:
        hint = f"The languages are {', '.join(MEANINGS)}, and the decisions {', '.join(MEANINGS['en'])}."
        raise Invalid("invalid_decision", "There is no such decision in that language.", hint)
    if len(plain(comment)) > _LONGEST_COMMENT:
        raise Invalid("too_large", f"A comment is at most {_LONGEST_COMMENT:,} characters.", "Shorten it.")
    if choice in ("reject", "request_changes") and not comment.strip():
        raise Invalid(
            "reason_needed", "This needs a reason.", "Say what is wrong, so that the proposer can act on it."
        )
    return Statement(
        gate=gate.id,
        run=run.id,
        brief=run.brief_digest,
        policy=run.policy,
        signer=signer.id,
        name=signer.name,
        decision=choice,
        language=language,
        meaning=MEANINGS[language][choice],
        comment=comment,
        nonce=secrets.token_hex(16),
        at=tx.now,
        expires=run.brief.deadline
        if run.brief and choice in ("confirm", "approve")
        else tx.now + _SIGN_WITHIN,
    )


def check_wording(
    gate: BaseGate, tx: Transaction, run: Record, signer: Principal, statement: Statement
) -> None:
    """A statement must be one that `word` could have given lately, for this very brief."""
    if not tx.now - _SIGN_WITHIN < statement.at < tx.now + _CLOCK_SKEW:
        raise Refused(
            "statement_expired", "The statement was not made in the last 10 minutes.", "Sign again."
        )
    expected = word(gate, tx, run, signer, statement.decision, statement.comment, statement.language)
    own = {"nonce": statement.nonce, "at": statement.at}
    if statement.decision not in ("confirm", "approve"):
        own["expires"] = statement.at + _SIGN_WITHIN
    if statement != expected.model_copy(update=own) or len(statement.nonce) != len(expected.nonce):
        raise Refused(
            "statement_mismatch",
            f"The statement does not match {run.id} as it stands.",
            "Open the card again.",
        )


def check_signature(
    tx: Transaction, run: Record, statement: Statement, data: bytes, signature: Signature | None
) -> Key | None:
    """The signer's own key that signed `data`, or None for a decision that may go unsigned and did."""
    if signature is None:
        if statement.decision in NEEDS_KEY:
            raise Refused(
                "signature_needed", "This decision needs your signature.", "Sign with your own key."
            )
        return None
    key = people.key(tx, signature.key) if signature.key.isprintable() else None
    if key is None or key.person != statement.signer or key.revoked_at:
        raise Refused(
            "wrong_key",
            f"That key is not an active key of {statement.signer}.",
            f"Use one from `paraph keys list {statement.signer}`.",
        )
    # Or an admin could give themselves a key in an approver's name, for a run that is waiting.
    if key.valid_from > run.proposed_at and statement.decision in NEEDS_KEY and not _last_resort(tx, run):
        raise Refused(
            "key_too_new",
            "That key was issued after this run was proposed.",
            "Sign with an older key, or have it proposed again.",
        )
    signing.verify(key, data, signature)
    return key


def _last_resort(tx: Transaction, run: Record) -> bool:
    """After its effect a run cannot be proposed again, so a newer key must do if there is no older one."""
    signed = {each.statement.signer for each in run.decisions if run.state.finished}
    return run.state not in WAITING and not any(
        quorum.able(tx, each, run.requester, run.proposed_at) - signed for each in moves.awaited(tx, run)
    )
