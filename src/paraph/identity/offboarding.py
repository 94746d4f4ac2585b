"""Disabling a person or an agent: everything that they could act through ends in one transaction."""

from sqlalchemy import or_, select

from paraph.core.record import Record
from paraph.core.requests import End
from paraph.core.tally import before_signing
from paraph.core.verdicts import unmeetable
from paraph.domain.errors import Conflict, Invalid
from paraph.domain.people import OPERATOR
from paraph.domain.states import WAITING, State
from paraph.domain.value import Value
from paraph.domain.verdict import Requirement
from paraph.gate.apply import carry_out
from paraph.gate.base import BaseGate
from paraph.identity import edits, invitations, tokens
from paraph.identity.directory import Directory
from paraph.store import identity, people, runs, tables
from paraph.store.tokens import find as find_tokens
from paraph.store.transaction import Transaction


class AffectedRun(Value):
    run: str
    action: str
    effect: str
    """`cancelled`, `signature_void`, or `unmeetable` where too few people are left to sign."""


class AffectedRule(Value):
    rule: str
    quorum: int
    able: int
    """How many people can still sign for it."""


class Disabled(Value):
    id: str
    logins: int
    keys: list[str]
    tokens: list[str]
    links: list[str]
    """The agents that acted for the person, or the people for whom the agent did."""
    invitations: list[str]
    runs: list[AffectedRun]
    rules: list[AffectedRule]
    seen_tokens: dict[str, str]
    """The holder of each live token that they made for someone else, and whose secret they saw."""


def disable(gate: BaseGate, id: str, *, by: str | None = None) -> Disabled:
    """It cannot be undone, and the id is never used again."""
    rules = _rules(gate)
    with Directory(gate).change(by, at_once=True) as tx:
        leaver = edits.existing(tx, id)
        if not leaver.active:
            raise Conflict("disabled", f"{id} is disabled already.", "Nothing is left to do.")
        asking = [each for each in rules if each.kind != "review" and set(each.approvers) & set(leaver.roles)]
        concerned = _waiting_on(tx, id, leaver.roles)
        tx.db.execute(tables.principals.update().where(tables.principals.c.id == id).values(active=False))
        tx.log(f"{leaver.kind}.disabled", by or OPERATOR, subject=id)
        keys = [key.id for key in people.keys_of(tx, id) if not key.revoked_at]
        for key in keys:
            edits.revoke_key(tx, by, key)
        links = tx.db.execute(
            tables.links.select().where(or_(*(column == id for column in tables.links.c)))
        ).all()
        for link in links:
            edits.unlink(tx, by, link.agent, link.person)
        # An admin who leaves must not keep a link that enrols a key in someone else's name.
        theirs = (identity.invitations.c.person == id) | (identity.invitations.c.issued_by == id)
        return Disabled(
            id=id,
            logins=tx.db.execute(identity.logins.delete().where(identity.logins.c.person == id)).rowcount,
            keys=keys,
            tokens=tokens.revoke_all(tx, by, id),
            links=[link.agent if leaver.is_person else link.person for link in links],
            invitations=[each.id for each in invitations.withdraw(tx, by, theirs)],
            runs=[
                AffectedRun(run=run.id, action=run.action, effect=effect)
                for run in concerned
                if (effect := _effect(gate, tx, run, id, by))
            ],
            rules=[
                AffectedRule(
                    rule=each.rule,
                    quorum=each.quorum,
                    able=len(before_signing(people.roster(tx), "", tx.now).could_sign_in_time(each)),
                )
                for each in asking
            ],
            seen_tokens={
                each.id: each.principal
                for each in find_tokens(tx, created_by=id)
                if each.status(tx.now) == "active"
            },
        )


def _rules(gate: BaseGate) -> list[Requirement]:
    try:
        rules = gate.catalog.policy().rules
    except Invalid:  # A broken policy must not keep a leaver in.
        return []
    return [each for rule in rules for each in rule.requirements()]


def _waiting_on(tx: Transaction, id: str, roles: tuple[str, ...]) -> list[Record]:
    run = tables.runs.c
    signed = select(tables.decisions.c.run).where(tables.decisions.c.person == id)
    asked = select(tables.asks.c.run).where(tables.asks.c.audience.in_([f"role:{role}" for role in roles]))
    theirs = (run.requester == id) | (run.proposer == id) | run.id.in_(signed) | run.id.in_(asked)
    return runs.find(tx, run.state.in_([state.value for state in WAITING]), theirs)


def _effect(gate: BaseGate, tx: Transaction, run: Record, id: str, by: str | None) -> str | None:
    if id in (run.proposer, run.requester):
        carry_out(
            gate, tx, End(run.id, WAITING, State.CANCELLED, "disabled", f"{id} was disabled.", by or OPERATOR)
        )
        return "cancelled"
    if unmeetable(people.tally(tx, run), run.requirements):
        return "unmeetable"
    if any(each.statement.signer == id for each in run.decisions):
        return "signature_void"
    return None
