"""Paused agents. They are part of the roster, so a change gives it a new version."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "pauses",
        sa.Column("agent", sa.Text, primary_key=True),
        sa.Column("paused_by", sa.Text, nullable=False),
        sa.Column("paused_at", sa.BigInteger, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE TRIGGER pauses_changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON pauses "
            "EXECUTE FUNCTION paraph_roster_changed()"
        )
        return
    for verb in ("insert", "update", "delete"):
        op.execute(
            f"CREATE TRIGGER pauses_{verb} AFTER {verb} ON pauses BEGIN "
            "UPDATE meta SET value = hex(randomblob(16)) WHERE name = 'roster'; END"
        )
