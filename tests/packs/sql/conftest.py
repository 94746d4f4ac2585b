from contextlib import ExitStack

import pytest

from tests.packs.sql.shop import SCHEMA, Desk, Store


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request):
    return request.param


@pytest.fixture
def store(engine, request, tmp_path, monkeypatch):
    """A database with ten customers, who have three orders each."""
    store = Store(request.getfixturevalue("new_database")() if engine == "postgres" else tmp_path / "shop.db")
    monkeypatch.setenv("TEST_SHOP", str(store.location))
    store.run(SCHEMA)
    return store


@pytest.fixture
def open_desk(store):
    with ExitStack() as opened:
        yield lambda *settings, **options: opened.enter_context(Desk(store, "\n".join(settings), **options))


@pytest.fixture
def desk(open_desk):
    # The limits are generous here, for a busy machine. The tests of the limits set their own.
    return open_desk("rehearse_seconds = 60", 'mask = ["customers.email"]')
