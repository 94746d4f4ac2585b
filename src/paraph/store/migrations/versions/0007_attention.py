"""Standing approvals."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "standing",
        sa.Column("run", sa.Text, primary_key=True),
        sa.Column("proposer", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("until", sa.BigInteger, nullable=False),
        sa.Column("uses", sa.Integer, nullable=False),
        sa.Column("spent", sa.JSON, nullable=False),
        sa.Column("revoked_at", sa.BigInteger),
    )
    op.create_index("standing_by_proposer", "standing", ["proposer", "action", "until"])
