"""Invitations, logins, answered challenges and company accounts."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "invitations",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("person", sa.Text, sa.ForeignKey("principals.id"), nullable=False),
        sa.Column("issued_by", sa.Text, nullable=False),
        sa.Column("issued_at", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sa.Column("vouched_by", sa.Text, sa.ForeignKey("keys.id")),
        sa.Column("next", sa.Text, nullable=False),
        sa.Column("used_at", sa.BigInteger),
        sa.Column("revoked_at", sa.BigInteger),
    )
    op.create_table(
        "logins",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("person", sa.Text, sa.ForeignKey("principals.id"), nullable=False),
        sa.Column("key", sa.Text, sa.ForeignKey("keys.id")),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
    op.create_index("logins_by_person", "logins", ["person"])
    op.create_table(
        "challenges",
        sa.Column("nonce", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "accounts",
        sa.Column("issuer", sa.Text, primary_key=True),
        sa.Column("person", sa.Text, sa.ForeignKey("principals.id"), primary_key=True),
        sa.Column("subject", sa.Text, nullable=False),
    )
    op.create_index("accounts_by_subject", "accounts", ["issuer", "subject"], unique=True)
    meta = sa.table("meta", sa.column("name"), sa.column("value"))
    op.execute(meta.insert().values(name="challenge_secret", value=secrets.token_hex(32)))
