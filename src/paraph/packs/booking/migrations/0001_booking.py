"""Resources and bookings."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_LIVE = "status IN ('held', 'active')"
# Live bookings of a resource never overlap, so only the first that ends after a start can clash with it.
_REFUSE_OVERLAP = f"""
CREATE TRIGGER bookings_no_overlap_on_{{event}} BEFORE {{event}} ON bookings
WHEN NEW.{_LIVE} AND NEW.ends > (
    SELECT starts FROM bookings
    WHERE resource = NEW.resource AND {_LIVE} AND ends > NEW.starts AND id != NEW.id
    ORDER BY ends LIMIT 1
)
BEGIN SELECT RAISE(ABORT, 'double booking'); END
"""


def upgrade() -> None:
    op.create_table(
        "booking_resources",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("capacity", sa.Integer, nullable=False),
        sa.Column("features", sa.JSON, nullable=False),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("opens", sa.Text, nullable=False),
        sa.Column("closes", sa.Text, nullable=False),
        sa.Column("days_ahead", sa.Integer, nullable=False),
    )
    op.create_table(
        "bookings",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("resource", sa.Text, sa.ForeignKey("booking_resources.id"), nullable=False),
        sa.Column("starts", sa.BigInteger, nullable=False),
        sa.Column("ends", sa.BigInteger, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("title", sa.Text),
        sa.Column("run", sa.Text, nullable=False),
        sa.CheckConstraint("starts < ends", name="bookings_have_length"),
    )
    live = sa.text(_LIVE)
    op.create_index(
        "bookings_live", "bookings", ["resource", "ends"], sqlite_where=live, postgresql_where=live
    )
    op.create_index("bookings_by_run", "bookings", ["run"])
    for event in ("insert", "update"):
        op.execute(_REFUSE_OVERLAP.format(event=event))
