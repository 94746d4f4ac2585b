"""The gate's first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "actions",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "asks",
        sa.Column("run", sa.Text, nullable=False),
        sa.Column("audience", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("excluded", sa.Text),
        sa.Column("rank", sa.Integer, nullable=False),
        sa.Column("deadline", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("run", "audience"),
        sqlite_with_rowid=False,
    )
    op.create_index("asks_in_order", "asks", ["audience", "rank", "deadline", "run"])
    op.create_table(
        "blobs",
        sa.Column("run", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("salt", sa.LargeBinary),
        sa.Column("data", sa.LargeBinary),
        sa.PrimaryKeyConstraint("run", "digest"),
    )
    op.create_table(
        "decisions",
        sa.Column("run", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("choice", sa.Text, nullable=False),
        sa.Column("statement", sa.Text, nullable=False),
        sa.Column("signature", sa.LargeBinary),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("seconds_open", sa.Float),
        sa.Column("opened_details", sa.Boolean),
        sa.PrimaryKeyConstraint("run", "position"),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("actor", sa.Text),
        sa.Column("run", sa.Text),
        sa.Column("subject", sa.Text),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Column("leaf", sa.BigInteger),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("events_by_actor", "events", ["actor", "type", "at"])
    op.create_index("events_by_leaf", "events", ["leaf"], unique=True)
    op.create_index(
        "events_by_run",
        "events",
        ["run"],
        sqlite_where=sa.text("run IS NOT NULL"),
        postgresql_where=sa.text("run IS NOT NULL"),
    )
    op.create_index(
        "events_by_subject",
        "events",
        ["subject"],
        sqlite_where=sa.text("subject IS NOT NULL"),
        postgresql_where=sa.text("subject IS NOT NULL"),
    )
    op.create_table(
        "meta",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "principals",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("zone", sa.Text),
        sa.Column("language", sa.Text, nullable=False),
        sa.Column("email", sa.Text),
        sa.Column("synthetic", sa.Boolean, nullable=False),
        sa.Column("active", sa.Boolean, nullable=False),
        sa.Column("away_until", sa.BigInteger),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "run_keys",
        sa.Column("proposer", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("run", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("proposer", "key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "targets",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("run", sa.Text),
        sa.Column("claims", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "texts",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "keys",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("public", sa.Text, nullable=False),
        sa.Column("assurance", sa.Text, nullable=False),
        sa.Column("relying_party", sa.Text),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("enrolled_by", sa.Text, nullable=False),
        sa.Column("enrolled_at", sa.BigInteger, nullable=False),
        sa.Column("valid_from", sa.BigInteger, nullable=False),
        sa.Column("revoked_at", sa.BigInteger),
        sa.ForeignKeyConstraint(
            ["person"],
            ["principals.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("keys_by_person", "keys", ["person"])
    op.create_table(
        "links",
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("person", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["agent"],
            ["principals.id"],
        ),
        sa.ForeignKeyConstraint(
            ["person"],
            ["principals.id"],
        ),
        sa.PrimaryKeyConstraint("agent", "person"),
    )
    op.create_table(
        "roles",
        sa.Column("principal", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("until", sa.BigInteger),
        sa.ForeignKeyConstraint(
            ["principal"],
            ["principals.id"],
        ),
        sa.PrimaryKeyConstraint("principal", "role"),
    )
    op.create_index("roles_by_role", "roles", ["role"])
    op.create_table(
        "runs",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("proposer", sa.Text, nullable=False),
        sa.Column("requester", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("keyed", sa.Boolean, nullable=False),
        sa.Column("asked", sa.Boolean, nullable=False),
        sa.Column("brief_digest", sa.Text, nullable=False),
        sa.Column("policy", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("target", sa.Text),
        sa.Column("artifact", sa.Text),
        sa.Column("parent", sa.Text),
        sa.Column("supersedes", sa.Text),
        sa.Column("proposed_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.Column("due", sa.BigInteger),
        sa.Column("authority", sa.Text),
        sa.Column("attempt", sa.Text),
        sa.Column("claimed_at", sa.BigInteger),
        sa.Column("progress", sa.Text),
        sa.Column("outcome_digest", sa.Text),
        sa.Column("collected_at", sa.BigInteger),
        sa.Column("revisable_until", sa.BigInteger),
        sa.ForeignKeyConstraint(
            ["proposer"],
            ["principals.id"],
        ),
        sa.ForeignKeyConstraint(
            ["requester"],
            ["principals.id"],
        ),
        sa.PrimaryKeyConstraint("seq"),
        sa.UniqueConstraint("id"),
    )
    op.create_index(
        "runs_by_artifact",
        "runs",
        ["artifact"],
        sqlite_where=sa.text("artifact IS NOT NULL"),
        postgresql_where=sa.text("artifact IS NOT NULL"),
    )
    remembered = sa.text("(asked OR state = 'UNKNOWN')")
    op.create_index(
        "runs_by_fingerprint",
        "runs",
        ["fingerprint", "seq"],
        sqlite_where=remembered,
        postgresql_where=remembered,
    )
    op.create_index(
        "runs_by_parent",
        "runs",
        ["parent"],
        sqlite_where=sa.text("parent IS NOT NULL"),
        postgresql_where=sa.text("parent IS NOT NULL"),
    )
    op.create_index("runs_by_requester", "runs", ["requester", "seq"])
    op.create_index("runs_by_state", "runs", ["state", "seq"])
    op.create_index(
        "runs_due",
        "runs",
        ["due"],
        sqlite_where=sa.text("due IS NOT NULL"),
        postgresql_where=sa.text("due IS NOT NULL"),
    )
    op.create_index(
        "runs_open",
        "runs",
        ["proposer", "due"],
        sqlite_where=sa.text("due IS NOT NULL"),
        postgresql_where=sa.text("due IS NOT NULL"),
    )
    op.create_index(
        "runs_revisable",
        "runs",
        ["proposer", "revisable_until"],
        sqlite_where=sa.text("revisable_until IS NOT NULL"),
        postgresql_where=sa.text("revisable_until IS NOT NULL"),
    )
