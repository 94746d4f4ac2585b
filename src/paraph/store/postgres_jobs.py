"""procrastinate's tables, and the trigger that enqueues a job in the transaction that changes a run's state.

A job only says "look at this run". The claim decides whether anything happens, so a job may run twice.
"""

from importlib.metadata import distribution
from pathlib import Path

from sqlalchemy import Connection, text

from paraph.domain.canonical import sha256
from paraph.domain.errors import Invalid
from paraph.store.database import Database

TASK = "paraph.advance"
# PostgreSQL cuts a channel's name at 63 bytes, and procrastinate's prefix takes 23.
_LONGEST_QUEUE = 40
# Each action has a procrastinate queue of its own, so a job reaches only a process that holds its tool.
# A job that nobody took goes when its run moves on, as when the run was executed inline or has expired.
_TRIGGERS = f"""
CREATE FUNCTION paraph_enqueue() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.state IN ('READY', 'UNKNOWN') THEN
        DELETE FROM procrastinate_jobs WHERE id = (
            SELECT id FROM procrastinate_jobs
            WHERE queueing_lock = OLD.id || ':' || OLD.state AND status = 'todo' FOR UPDATE SKIP LOCKED
        );
    END IF;
    IF NEW.state IN ('READY', 'UNKNOWN') THEN
        INSERT INTO procrastinate_jobs (queue_name, task_name, queueing_lock, args) VALUES (
            CASE WHEN length(NEW.action) <= {_LONGEST_QUEUE} THEN NEW.action
            ELSE left(encode(sha256(NEW.action::bytea), 'hex'), {_LONGEST_QUEUE}) END,
            '{TASK}', NEW.id || ':' || NEW.state, jsonb_build_object('run', NEW.id, 'state', NEW.state)
        ) ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER runs_enqueue_new AFTER INSERT ON runs FOR EACH ROW
    WHEN (NEW.state IN ('READY', 'UNKNOWN')) EXECUTE FUNCTION paraph_enqueue();
CREATE TRIGGER runs_enqueue AFTER UPDATE ON runs FOR EACH ROW
    WHEN (NEW.state <> OLD.state AND ARRAY[NEW.state, OLD.state] && ARRAY['READY', 'UNKNOWN'])
    EXECUTE FUNCTION paraph_enqueue();
CREATE TABLE schema_jobs AS SELECT '' AS version_num
"""


def queue_of(action: str) -> str:
    return action if len(action) <= _LONGEST_QUEUE else sha256(action.encode())[:_LONGEST_QUEUE]


def install(database: Database) -> None:
    """Make procrastinate's tables, or bring them up to its installed version."""
    # Its SQL is read from its files because importing it takes longer than most commands do.
    folder = Path(str(distribution("procrastinate").locate_file("procrastinate/sql")))
    known = sorted(file.name for file in (folder / "migrations").glob("*.sql"))
    with database.read() as tx:
        reached = _current(tx.db, known)
    # One transaction for each, because a value that one adds to an enum cannot be used until it commits.
    while reached != known[-1]:
        with database.write() as tx:
            reached = _current(tx.db, known)
            if reached is None:
                reached = known[-1]
                _apply(tx.db, (folder / "schema.sql").read_text(encoding="utf-8") + _TRIGGERS, reached)
            elif reached != known[-1]:
                reached = known[known.index(reached) + 1]
                _apply(tx.db, (folder / "migrations" / reached).read_text(encoding="utf-8"), reached)


def _apply(db: Connection, script: str, name: str) -> None:
    db.exec_driver_sql(script, execution_options={"no_parameters": True})
    db.execute(text("UPDATE schema_jobs SET version_num = :name"), {"name": name})


def _current(db: Connection, known: list[str]) -> str | None:
    if db.scalar(text("SELECT to_regclass('schema_jobs')")) is None:
        return None
    current: str = db.execute(text("SELECT version_num FROM schema_jobs")).scalar_one()
    if current not in known:
        raise Invalid(
            "database_too_new",
            f"The job tables are at {current}, and this procrastinate knows only up to {known[-1]}.",
            "Upgrade Paraph and procrastinate. Nothing was changed.",
        )
    return current
