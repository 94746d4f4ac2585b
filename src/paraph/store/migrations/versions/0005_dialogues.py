"""Dialogues that wait for an answer."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "dialogues",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("speaker", sa.Text, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.Column("state", sa.LargeBinary),
        sa.Column("run", sa.Text),
    )
    op.create_index("dialogues_by_age", "dialogues", ["updated_at"])
