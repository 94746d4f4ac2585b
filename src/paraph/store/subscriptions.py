"""The browsers that take a person's push messages."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Column, ForeignKey, Index, Table, Text, select

from paraph.store.instant import Instant
from paraph.store.tables import keys, metadata, required
from paraph.store.transaction import Transaction

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("id", Text, primary_key=True),
    required("person", Text, ForeignKey("principals.id")),
    # The passkey of the login that made it, so that revoking a lost phone's key stops its messages too.
    Column("key", Text, ForeignKey("keys.id")),
    required("endpoint", Text),
    required("p256dh", Text),
    required("auth", Text),
    required("created_at", Instant),
    Index("subscriptions_by_person", "person"),
)
_LIVE = (
    select(subscriptions)
    .outerjoin(keys, keys.c.id == subscriptions.c.key)
    .where(keys.c.revoked_at.is_(None))
    .order_by(subscriptions.c.created_at, subscriptions.c.id)
)


@dataclass(frozen=True, kw_only=True)
class Subscription:
    id: str
    person: str
    key: str | None
    endpoint: str
    p256dh: str
    auth: str
    created_at: datetime


def of(tx: Transaction, *people: str) -> list[Subscription]:
    rows = tx.db.execute(_LIVE.where(subscriptions.c.person.in_(people)))
    return [Subscription(**row._asdict()) for row in rows]


def get(tx: Transaction, id: str) -> Subscription | None:
    row = tx.db.execute(_LIVE.where(subscriptions.c.id == id)).first()
    return Subscription(**row._asdict()) if row else None


def put(tx: Transaction, subscription: Subscription) -> None:
    """A browser is for one person: the last who switched it on there."""
    remove(tx, id=subscription.id)
    tx.db.execute(subscriptions.insert(), vars(subscription))


def remove(tx: Transaction, **equal: str) -> None:
    tx.db.execute(subscriptions.delete().filter_by(**equal))
