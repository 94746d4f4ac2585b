"""What SQLite's single writer gives for nothing, with several gates on one PostgreSQL database."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psycopg
import pytest
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from paraph import Gate, ParaphError
from paraph.gate import location
from paraph.store import texts
from tests.gate.refunds import POLICY, Shop, staff
from tests.refusal import refused
from tests.web.serving import eventually

pytestmark = pytest.mark.databases("postgres")
_MACHINES = 6


class Company:
    """Each gate has its own connections and its own locks, as on a machine of its own."""

    def __init__(self, box, shop, stack):
        self.box, self.shop = box, shop
        self.gates = [
            stack.enter_context(Gate.open(box.gate.workspace, [shop.action()], clock=box.clock))
            for _ in range(_MACHINES)
        ]

    def at_once(self, act):
        """What `act(gate, number)` gives on each machine, or the code of its error."""
        start = threading.Barrier(_MACHINES)

        def one(number):
            self.gates[number].catalog.policy()
            start.wait()
            try:
                return act(self.gates[number], number)
            except ParaphError as error:
                return error.code

        with ThreadPoolExecutor(_MACHINES) as threads:
            return list(threads.map(one, range(_MACHINES)))


@pytest.fixture
def company(sandbox):
    shop = Shop()
    with ExitStack() as stack:
        yield lambda settings="": Company(
            staff(sandbox([shop.action()], POLICY, settings=settings)), shop, stack
        )


def refund(gate, amount, order="o1", **options):
    return gate.propose("refund", {"amount": amount, "order": order}, proposer="bot", **options)


@pytest.mark.parametrize(("amount", "key", "effects"), [(5, "k", 1), (100, None, 0)])
def test_one_key_or_one_waiting_call_makes_one_run(company, amount, key, effects):
    firm = company()
    assert len(set(firm.at_once(lambda gate, _: refund(gate, amount, key=key).id))) == 1
    assert len(firm.shop.paid) == effects


def test_simultaneous_signatures_meet_a_quorum_once(company):
    firm = company()
    run, people = refund(firm.box.gate, 1000), ["carol", "dave"] * 3
    firm.at_once(lambda gate, number: gate.approve(run.id, people[number], firm.box.signers[people[number]]))
    done = firm.box.gate.get(run.id)
    assert (done.state, len(done.decisions), len(firm.shop.paid)) == ("SUCCEEDED", 2, 1)


@pytest.mark.parametrize(
    ("limit", "code"), [("waiting_runs", "too_many_waiting"), ("proposals_per_minute", "rate_limited")]
)
def test_limit_holds_across_machines(company, limit, code):
    firm = company(f"[limits]\n{limit} = 2")
    results = firm.at_once(lambda gate, number: refund(gate, 100, f"o{number}").state)
    assert sorted(results) == ["AWAIT_APPROVAL"] * 2 + [code] * 4


def test_one_run_at_a_time_acts_on_a_target(company):
    firm, acting, most = company(), [], []

    def linger(grant):
        acting.append(grant.run)
        time.sleep(0.05)
        most.append(len(acting))
        acting.remove(grant.run)

    firm.shop.after_paying = linger
    states = firm.at_once(lambda gate, number: gate.wait(refund(gate, number + 1).id, 60).state)
    assert (states, most) == (["SUCCEEDED"] * _MACHINES, [1] * _MACHINES)


def test_no_write_is_based_on_a_stale_read(company):
    def count(gate, _):
        for _ in range(10):
            with gate.database.write() as tx:
                texts.set_value(tx.db, "count", str(int(texts.value(tx.db, "count") or 0) + 1))

    firm = company()
    assert firm.at_once(count) == [None] * _MACHINES
    with firm.box.gate.transaction() as tx:
        assert texts.value(tx.db, "count") == "60"


def test_read_is_one_snapshot(gate):
    with gate.transaction() as before:
        assert texts.value(before.db, "later") is None
        with gate.transaction(write=True) as tx:
            texts.set_value(tx.db, "later", "yes")
        assert texts.value(before.db, "later") is None


def test_silent_holder_of_the_write_lock_is_undone_and_holds_nobody_up(company):
    frozen, other = company("[database]\nstall_seconds = 0.2").gates[:2]

    def freeze():
        with frozen.database.write() as tx:
            texts.set_value(tx.db, "frozen", "yes")
            other.people.add_person("frank")

    with refused("database_unavailable"):
        freeze()
    with frozen.transaction(write=True) as tx:
        assert (texts.value(tx.db, "frozen"), frozen.people.get("frank").id) == (None, "frank")


def test_write_whose_failed_statement_was_caught_does_not_look_committed(gate):
    with refused("database_unavailable"), gate.transaction(write=True) as tx, suppress(IntegrityError):
        tx.db.execute(text("INSERT INTO meta VALUES ('gate', 'again')"))


def test_text_that_postgres_cannot_hold_is_invalid_input(gate):
    with refused("unstorable_value"), gate.transaction(write=True) as tx:
        texts.set_value(tx.db, "nul", "a\0b")


def test_listeners_are_woken_by_other_machines_also_after_a_restart(gate, workspace, postgres):
    heard = []
    gate.database.listeners.append(heard.append)
    with Gate.open(workspace) as other:
        for name in ("first", "second"):
            eventually(lambda: heard)  # It has begun to listen.
            heard.clear()
            other.people.add_person(name)
            eventually(lambda: heard == [[]])
            heard.clear()
            postgres.crash()
            with refused("database_unavailable"):
                other.people.add_person("never")
            postgres.start()


def test_database_of_something_else_is_left_alone(workspace, new_database):
    location.store_url(workspace, url := new_database())
    with refused("no_database"):
        Gate.open(workspace)
    with psycopg.connect(url) as other:
        assert other.execute("SELECT * FROM pg_tables WHERE schemaname = 'public'").fetchall() == []


@pytest.mark.parametrize(
    "written", ["\ufeff{url}\r\n", "  {url}  \n\n", "env:TEST_URL\n", "postgresql+psycopg://{rest}"]
)
def test_url_is_read_as_people_save_it(workspace, monkeypatch, written):
    url = location.stored_url(workspace)
    monkeypatch.setenv("TEST_URL", url)
    (workspace / location.URL_FILE).write_text(written.format(url=url, rest=url.split("://")[1]), newline="")
    with Gate.open(workspace) as gate:
        assert gate.people.get("alice").id == "alice"


@pytest.mark.parametrize("url", ["", "env:UNSET", "mysql://u:hunter2@/x", "postgresql://u:hunter2%zz@/x"])
def test_bad_url_is_named_without_its_password(workspace, url):
    (workspace / location.URL_FILE).write_text(url)
    with refused("invalid_database_url") as raised:
        Gate.open(workspace)
    assert "hunter2" not in str(raised.value)
