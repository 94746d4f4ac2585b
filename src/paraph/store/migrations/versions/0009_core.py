"""Holds that are still to be released, open reviews, a wider inbox index, and a version for the roster."""

import hashlib
import json
import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_UNFINISHED = "('NEW', 'AWAIT_CONFIRMATION', 'AWAIT_APPROVAL', 'READY', 'EXECUTING', 'UNKNOWN')"
_ROSTER = ("principals", "roles", "links", "keys")
# Runs that may have left an inbox too early: signed in part, unknown, or countersigned by their own approver.
_TO_LIST = """
SELECT runs.id, state, requester, coalesce(due, updated_at) AS deadline, data FROM runs
LEFT JOIN blobs ON blobs.run = runs.id AND blobs.digest = runs.brief_digest
WHERE state = 'UNKNOWN'
   OR (state = 'AWAIT_APPROVAL' AND runs.id IN (SELECT run FROM decisions))
   OR runs.id IN (SELECT run FROM asks WHERE kind = 'review')
   OR runs.id IN (SELECT a.run FROM decisions a JOIN decisions b ON a.run = b.run AND a.person = b.person
                  WHERE a.choice = 'approve' AND b.choice = 'countersign')
"""


def upgrade() -> None:
    db = op.get_bind()
    op.add_column("runs", sa.Column("hold", sa.Text))
    op.add_column("runs", sa.Column("review_open", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute(f"UPDATE runs SET hold = 'held' WHERE state IN {_UNFINISHED}")
    op.drop_index("runs_by_fingerprint")
    _index("runs_by_call", ["fingerprint", "state"], "(asked OR state IN ('UNKNOWN', 'NEW', 'READY'))")
    _index("runs_to_release", ["action"], "hold = 'release'")
    for run in db.execute(sa.text(_TO_LIST)).all():
        _list(db, run)
    for old in db.scalars(sa.text("SELECT id FROM targets WHERE length(id) > 500")).all():
        new = f"sha256:{hashlib.sha256(old.encode()).hexdigest()}"
        db.execute(sa.text("UPDATE targets SET id = :new WHERE id = :old"), {"new": new, "old": old})
    db.execute(sa.text("INSERT INTO meta VALUES ('roster', :version)"), {"version": secrets.token_hex(16)})
    _version_roster(db.dialect.name)


def _index(name: str, columns: list[str], where: str) -> None:
    op.create_index(name, "runs", columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def _list(db: sa.Connection, run: Any) -> None:
    brief = json.loads(run.data) if run.data else {"requirements": [], "risk": {}}
    kind = "approve" if run.state in ("UNKNOWN", "AWAIT_APPROVAL") else "review"
    rules = [each for each in brief["requirements"] if each["kind"] == kind]
    this = {"run": run.id}
    if kind == "review":
        made = db.execute(sa.text("SELECT person, choice FROM decisions WHERE run = :run"), this).all()
        reviewers = {who for who, choice in made if choice == "countersign" and (who, "approve") not in made}
        listed = db.scalar(sa.text("SELECT count(*) FROM asks WHERE run = :run"), this)
        if not listed and all(len(reviewers) >= each["quorum"] for each in rules):
            return
        db.execute(sa.text("UPDATE runs SET review_open = TRUE WHERE id = :run"), this)
    excluded: dict[str, str | None] = {}
    if run.state == "UNKNOWN":
        excluded["fallback:admin" if rules else "role:admin"] = None
    for rule in sorted(rules, key=lambda each: each["including_requester"]):
        for name in rule["approvers"]:
            audience = f"person:{run.requester}" if name == "requester" else f"role:{name}"
            excluded[audience] = None if name == "requester" or rule["including_requester"] else run.requester
    risk = sum(brief["risk"].values()) + 4 * brief["risk"].get("hard_to_undo", 0)
    place = this | {
        "kind": kind,
        "rank": 0 if run.state == "UNKNOWN" else 10 - risk,
        "deadline": run.deadline,
    }
    db.execute(sa.text("DELETE FROM asks WHERE run = :run"), this)
    for audience, who in excluded.items():
        insert = "INSERT INTO asks VALUES (:run, :audience, :kind, :excluded, :rank, :deadline)"
        db.execute(sa.text(insert), place | {"audience": audience, "excluded": who})


def _version_roster(dialect: str) -> None:
    """Any change to who may do what gives the roster a new version, by which processes know their copy."""
    if dialect == "postgresql":
        op.execute(
            "CREATE FUNCTION paraph_roster_changed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            "UPDATE meta SET value = gen_random_uuid()::text WHERE name = 'roster'; RETURN NULL; END $$"
        )
    for table in _ROSTER:
        if dialect == "postgresql":
            op.execute(
                f"CREATE TRIGGER {table}_changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON {table} "
                "EXECUTE FUNCTION paraph_roster_changed()"
            )
            continue
        for verb in ("insert", "update", "delete"):
            op.execute(
                f"CREATE TRIGGER {table}_{verb} AFTER {verb} ON {table} BEGIN "
                "UPDATE meta SET value = hex(randomblob(16)) WHERE name = 'roster'; END"
            )
