"""What only SQLite has."""

import pytest

from paraph import Invalid
from tests.packs.sql.shop import counts, row


@pytest.fixture
def engine():
    return "sqlite"


def test_rehearsal_leaves_the_file_as_it_was(desk, store):
    before = store.location.read_bytes()
    desk.propose("DELETE FROM customers")
    assert store.location.read_bytes() == before
    assert [each.name for each in store.location.parent.iterdir()] == ["shop.db"]


def test_every_type_comes_back_exactly(desk, store):
    store.run("""
        PRAGMA journal_mode = WAL;
        CREATE TABLE kinds (name TEXT COLLATE NOCASE PRIMARY KEY, value, size AS (length(value)))
            WITHOUT ROWID;
        INSERT INTO kinds VALUES ('a', 1), ('b', 1.0), ('c', '1'), ('d', x'00ff'), ('e', NULL),
            ('f', 0.1 + 0.2), ('g', 9e999), ('h', 'a' || char(0) || 'b'), ('i', -9223372036854775808),
            ('j', json('[1]')), ('k', '');
        CREATE TABLE counted (id INTEGER PRIMARY KEY AUTOINCREMENT, rowid TEXT)""")
    assert counts(desk.round_trip("DELETE FROM kinds")) == (0, 0, 11)
    assert counts(desk.round_trip("UPDATE kinds SET value = 1")) == (0, 11, 0)
    assert counts(desk.round_trip("UPDATE kinds SET name = upper(name)")) == (0, 11, 0)
    assert counts(desk.round_trip("INSERT INTO counted (rowid) VALUES ('x'), ('x')")) == (2, 0, 0)
    assert desk.query("SELECT value FROM kinds WHERE name IN ('a', 'd')").result["rows"] == [[1], ["x'00ff'"]]


def test_rows_that_replace_deletes_are_counted(desk, store):
    replace = "REPLACE INTO customers VALUES (50, 'New', 'c1@example.com')"
    assert counts(desk.round_trip(replace)) == (1, 0, 4)
    store.audit("INSERT")
    run = desk.propose(replace, key="again")
    assert (counts(run), run.brief.facts["undoable"]) == ((1, 0, 4), False)


def test_view_with_a_trigger_and_a_script_that_makes_one(desk, store):
    desk.commit(
        desk.propose("""CREATE VIEW small AS SELECT * FROM orders WHERE total < 40;
                        CREATE TRIGGER [on; small] INSTEAD OF DELETE ON small BEGIN
                            DELETE FROM orders WHERE id = CASE WHEN 1 THEN old.id END; SELECT ';';
                        END; UPDATE orders SET note = 'after'""")
    )
    assert counts(desk.round_trip("DELETE FROM small")) == (0, 0, 3)


def test_drop_shows_what_it_cascades_to(desk, store):
    run = desk.propose("drop table if exists main.[Customers]")
    assert (counts(run), run.brief.facts["tables"]) == ((0, 0, 40), ["customers", "orders"])
    assert desk.commit(run).result["deleted"] == 40
    assert store.count("orders") == 0


def test_tables_that_only_a_foreign_key_or_a_second_trigger_reaches_are_watched(desk, store):
    store.audit()
    store.run("""CREATE TABLE gifts (id integer PRIMARY KEY, sent REFERENCES orders ON DELETE SET DEFAULT);
                 INSERT INTO gifts VALUES (1, 10)""")
    store.trigger("UPDATE", "gifts", "INSERT INTO audit (what) VALUES ('gift')")
    assert counts(desk.propose("DELETE FROM customers WHERE id = 1")) == (1, 1, 4)


def test_virtual_table_is_neither_rehearsed_nor_undone(desk, store):
    store.run("CREATE VIRTUAL TABLE search USING fts5(body)")
    assert "search is a foreign or virtual table" in row(
        desk.propose("INSERT INTO search VALUES ('a')"), "tests"
    )
    store.trigger("DELETE", "orders", "INSERT INTO search VALUES ('gone')")
    run = desk.commit(desk.propose("DELETE FROM orders WHERE id = 1"))
    assert (run.brief.facts["undoable"], desk.query("SELECT * FROM search('gone')").result["rows"]) == (
        False,
        [["gone"]],
    )


def test_trigger_that_ends_the_transaction_commits_nothing(desk, store):
    store.trigger("INSERT", "customers", "SELECT RAISE(ROLLBACK, 'closed')")
    before = store.dump()
    assert not desk.propose("DELETE FROM customers WHERE id = 1").brief.facts["undoable"]
    assert store.dump() == before


def test_pragmas_and_other_files_are_refused(desk):
    for sql in ("PRAGMA foreign_keys = OFF", "EXPLAIN PRAGMA foreign_keys = OFF", "ATTACH ':memory:' AS b"):
        with pytest.raises(Invalid, match="not allowed"):
            desk.propose(sql)


@pytest.mark.parametrize("internal", ["sqlite_sequence", "search_content"])
def test_write_to_an_internal_table_does_not_pass_as_measured(desk, store, internal):
    store.run("""CREATE VIRTUAL TABLE search USING fts5(body); INSERT INTO search VALUES ('a');
                 CREATE TABLE invoices (id integer PRIMARY KEY AUTOINCREMENT)""")
    assert desk.commit(desk.propose("INSERT INTO invoices DEFAULT VALUES")).brief.facts["undoable"]
    run = desk.propose(f"DELETE FROM orders WHERE id = 1; DELETE FROM {internal}")
    facts = run.brief.facts
    assert (facts["rehearsed"], facts["undoable"], set(facts["tables"])) == (
        False,
        False,
        {"orders", internal},
    )
    assert f"{internal} is an internal table" in row(run, "tests")
    desk.commit(run)
    assert store.count(internal) == 0
