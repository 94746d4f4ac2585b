"""Which person a company account is. It never makes a person, a role or a key."""

from sqlalchemy import select

from paraph.domain.errors import Refused
from paraph.gate.base import BaseGate
from paraph.identity import logins
from paraph.store import people
from paraph.store.identity import accounts
from paraph.store.transaction import Transaction


def log_in(gate: BaseGate, issuer: str, subject: str, email: str) -> str:
    """The secret of a login for an account that its provider vouched for. `email` is verified, or empty."""
    with gate.refusals(None, "login", issuer=issuer), gate.database.write() as tx:
        known = select(accounts.c.person).where(accounts.c.issuer == issuer, accounts.c.subject == subject)
        person = tx.db.scalar(known) if subject.isprintable() else None
        if person and (found := people.principal(tx, person)) and found.active:
            return logins.begin(tx, person)
        return logins.begin(tx, _link(tx, issuer, subject, email))


def _link(tx: Transaction, issuer: str, subject: str, email: str) -> str:
    """The address matters only the first time, because a company may later give it to someone else."""
    linked = set(tx.db.scalars(select(accounts.c.person).where(accounts.c.issuer == issuer)))
    matching = [
        each.id for each in people.everyone(tx) if each.active and each.email and _same(each.email, email)
    ]
    if len(matching) != 1 or matching[0] in linked or not subject.isprintable():
        raise Refused(
            "unknown_account",
            "Paraph does not know this company account.",
            "Ask an admin to give your verified e-mail address to your account here, and to no other.",
        )
    # Someone who was disabled and has come back has a new id and the same account.
    tx.db.execute(accounts.delete().where(accounts.c.issuer == issuer, accounts.c.subject == subject))
    tx.db.execute(accounts.insert(), {"issuer": issuer, "subject": subject, "person": matching[0]})
    tx.log("account.linked", matching[0], subject=matching[0], issuer=issuer)
    return matching[0]


def _same(one: str, other: str) -> bool:
    # Only ASCII letters fold: the Kelvin sign lowers to k, and would pass for another's address.
    return one.encode().lower() == other.encode(errors="replace").lower()
