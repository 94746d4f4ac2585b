"""The journal of commits."""

import sqlalchemy as sa
from alembic import op

from paraph.sdk.tables import Instant

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "sql_commits",
        sa.Column("run", sa.Text, primary_key=True),
        sa.Column("marker", sa.JSON),
        sa.Column("result", sa.JSON),
        sa.Column("kept_rows", sa.LargeBinary),
        sa.Column("kept_until", Instant),
    )
    op.create_index("sql_commits_by_kept_until", "sql_commits", ["kept_until"])
