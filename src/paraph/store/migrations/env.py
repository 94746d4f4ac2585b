"""Runs revisions inside the transaction that `paraph.store.migrate` holds."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
