"""The pack's tables. The migration adds the triggers that refuse a double booking."""

from sqlalchemy import JSON, Column, ForeignKey, Index, Integer, MetaData, Table, Text, text

from paraph.store.instant import Instant

metadata = MetaData()
# As literal SQL, so that the planner sees that the partial index applies.
LIVE = text("status IN ('held', 'active')")

resources = Table(
    "booking_resources",
    metadata,
    Column("id", Text, primary_key=True),
    Column("type", Text, nullable=False),
    Column("capacity", Integer, nullable=False),
    Column("features", JSON, nullable=False),
    Column("timezone", Text, nullable=False),
    Column("opens", Text, nullable=False),
    Column("closes", Text, nullable=False),
    Column("days_ahead", Integer, nullable=False),
)

bookings = Table(
    "bookings",
    metadata,
    Column("id", Text, primary_key=True),
    Column("resource", Text, ForeignKey("booking_resources.id"), nullable=False),
    Column("starts", Instant, nullable=False),
    Column("ends", Instant, nullable=False),
    Column("status", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("title", Text),
    Column("run", Text, nullable=False),
    Index("bookings_live", "resource", "ends", sqlite_where=LIVE, postgresql_where=LIVE),
    Index("bookings_by_run", "run"),
)
