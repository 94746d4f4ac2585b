"""The trace that each run belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "traces", sa.Column("run", sa.Text, primary_key=True), sa.Column("parent", sa.Text, nullable=False)
    )
