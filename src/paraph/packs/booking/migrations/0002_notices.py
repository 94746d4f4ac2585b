"""Bookings whose owners have yet to be told that their resource has closed or changed."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "booking_notices",
        sa.Column("booking", sa.Text, primary_key=True),
        sa.Column("due", sa.BigInteger, nullable=False),
    )
