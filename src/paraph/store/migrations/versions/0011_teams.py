"""Roles from a company's groups, browsers that take push messages, and receivers that asked for quiet."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "group_roles",
        sa.Column("person", sa.Text, sa.ForeignKey("principals.id"), primary_key=True),
        sa.Column("role", sa.Text, primary_key=True),
        sa.Column("granted", sa.Boolean, nullable=False),
        sa.Column("until", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "subscriptions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("person", sa.Text, sa.ForeignKey("principals.id"), nullable=False),
        sa.Column("key", sa.Text, sa.ForeignKey("keys.id")),
        sa.Column("endpoint", sa.Text, nullable=False),
        sa.Column("p256dh", sa.Text, nullable=False),
        sa.Column("auth", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
    )
    op.create_index("subscriptions_by_person", "subscriptions", ["person"])
    op.create_table(
        "quiet",
        sa.Column("destination", sa.Text, primary_key=True),
        sa.Column("until", sa.BigInteger),
        sa.Column("gone", sa.Text),
    )
