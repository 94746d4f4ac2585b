"""Resources, bookings and calendar feeds."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_LIVE = "status IN ('held', 'active')"
# Live bookings of a resource never overlap, so only the first that clears after a start can clash with it.
_SQLITE_GUARD = f"""
CREATE TRIGGER bookings_no_overlap_on_{{event}} BEFORE {{event}} ON bookings
WHEN NEW.{_LIVE} AND NEW.clear > (
    SELECT starts FROM bookings
    WHERE resource = NEW.resource AND {_LIVE} AND clear > NEW.starts AND id != NEW.id
    ORDER BY clear LIMIT 1
)
BEGIN SELECT RAISE(ABORT, 'double booking'); END
"""
# Comparing ids as one-value ranges needs no extension, and so no privilege beyond owning the schema.
_POSTGRESQL_GUARD = (
    'CREATE TYPE booking_id_range AS RANGE (subtype = text, collation = "C")',
    f"""ALTER TABLE bookings ADD CONSTRAINT "double booking" EXCLUDE USING gist
    (booking_id_range(resource, resource, '[]') WITH &&, int8range(starts, clear) WITH &&) WHERE ({_LIVE})""",
)


def _required(name: str, *kind: Any) -> sa.Column[Any]:
    return sa.Column(name, *kind, nullable=False)


def upgrade() -> None:
    op.create_table(
        "booking_resources",
        sa.Column("id", sa.Text, primary_key=True),
        _required("type", sa.Text),
        _required("capacity", sa.Integer),
        _required("features", sa.JSON),
        _required("timezone", sa.Text),
        _required("opens", sa.Text),
        _required("closes", sa.Text),
        _required("days", sa.JSON),
        _required("buffer_minutes", sa.Integer),
        _required("notice_minutes", sa.Integer),
        _required("days_ahead", sa.Integer),
        _required("restricted_to", sa.JSON),
        _required("blackouts", sa.JSON),
        _required("active", sa.Boolean),
    )
    op.create_table(
        "bookings",
        sa.Column("id", sa.Text, primary_key=True),
        _required("resource", sa.Text, sa.ForeignKey("booking_resources.id")),
        _required("starts", sa.BigInteger),
        _required("ends", sa.BigInteger),
        _required("clear", sa.BigInteger),
        _required("status", sa.Text),
        _required("owner", sa.Text),
        sa.Column("title", sa.Text),
        _required("capacity", sa.Integer),
        _required("features", sa.JSON),
        _required("run", sa.Text),
        _required("repeats", sa.Boolean),
        _required("sequence", sa.Integer),
        sa.Column("changed_at", sa.BigInteger),
        sa.CheckConstraint("starts < ends AND ends <= clear", name="bookings_have_length"),
    )
    live = sa.text(_LIVE)
    op.create_index(
        "bookings_live", "bookings", ["resource", "clear"], sqlite_where=live, postgresql_where=live
    )
    op.create_index("bookings_by_resource", "bookings", ["resource", "starts"])
    op.create_index("bookings_by_owner", "bookings", ["owner", "starts"])
    op.create_index("bookings_by_run", "bookings", ["run"])
    op.create_table(
        "booking_feeds",
        sa.Column("person", sa.Text, primary_key=True),
        sa.Column("resource", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
    )
    on_sqlite = [_SQLITE_GUARD.format(event=event) for event in ("insert", "update")]
    for statement in _POSTGRESQL_GUARD if op.get_bind().dialect.name == "postgresql" else on_sqlite:
        op.execute(statement)
