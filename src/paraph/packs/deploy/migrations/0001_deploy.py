"""Test evidence, and the journal of what was switched."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "deploy_evidence",
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("reporter", sa.Text, nullable=False),
        sa.Column("suite", sa.Text),
        sa.Column("posted", sa.Text, nullable=False),
        sa.Column("reports", sa.JSON, nullable=False),
    )
    op.create_index("deploy_evidence_by_digest", "deploy_evidence", ["digest"])
    op.create_table(
        "deploy_switches",
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("run", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("is_rollback", sa.Boolean, nullable=False),
        sa.Column("from_digest", sa.Text),
        sa.Column("from_version", sa.Text),
        sa.Column("to_digest", sa.Text, nullable=False),
        sa.Column("to_version", sa.Text),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("busy_until", sa.BigInteger, nullable=False),
    )
    op.create_index("deploy_switches_by_run", "deploy_switches", ["run"], unique=True)
    op.create_index("deploy_switches_by_target", "deploy_switches", ["target", "seq"])
