import pkgutil
from importlib import import_module

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from paraph import Gate, Invalid, store


def test_migrated_tables_match_the_declared_ones(gate):
    for module in pkgutil.iter_modules(store.__path__):
        if module.name != "postgres":
            import_module(f"paraph.store.{module.name}")
    packs = [import_module(f"paraph.packs.{pack.name}.tables") for pack in gate.packs if pack.migrations]
    declared = [module.metadata for module in (store.tables, *packs)]

    def ours(name, kind, _):
        return kind != "table" or not name.startswith("schema_")

    with gate.transaction() as tx:
        assert (
            compare_metadata(MigrationContext.configure(tx.db, opts={"include_name": ours}), declared) == []
        )


def test_database_from_a_newer_version_is_refused(gate, workspace):
    with gate.transaction(write=True) as tx:
        tx.db.execute(text("UPDATE schema_gate SET version_num = '9999'"))
    with pytest.raises(Invalid, match="revision 9999"):
        Gate.open(workspace)
