"""Finding a free room among 1,000, with 100,000 bookings and with 1,000,000.

Each room is booked for one hour in every two, before and after the day that is searched, in a SQLite file.
The hour that is asked for is taken in every room but the one that is tried last, so the search reads all
1,000. That is the search that a proposal makes. The two sizes are timed in turn, and medians are given.
"""

import tempfile
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks.measure import interleaved, options, report
from paraph import Gate
from paraph.packs.booking import catalogue
from paraph.packs.booking.availability import Diary, fitting
from paraph.packs.booking.contracts import CreateBooking
from paraph.packs.booking.resources import Resource

ROOMS = [f"room-{number:04}" for number in range(1000)]
WANTED = datetime(2030, 6, 3, 10, tzinfo=UTC)
HOUR = 3_600_000_000
# In SQL, because a million proposals would take an hour. The guard against overlaps still checks each row.
FILL = """
WITH RECURSIVE steps(n) AS (SELECT :first UNION ALL SELECT n + 1 FROM steps WHERE n < :last)
INSERT INTO bookings
    (id, resource, starts, ends, clear, status, owner, capacity, features, run, repeats, sequence)
SELECT id || ' ' || n, id, :at + 2 * n * :hour, :at + (2 * n + 1) * :hour, :at + (2 * n + 1) * :hour,
    'active', id, 1, '[]', id, 0, 0
FROM booking_resources CROSS JOIN steps WHERE n != 0 OR id != :free
"""


def office(folder: Path, bookings: int) -> Gate:
    gate = Gate.create(folder, packs=["booking"], clock=lambda: WANTED - timedelta(days=1))
    catalogue.store(gate, [Resource(id=id, type="room", capacity=10, timezone="UTC") for id in ROOMS], None)
    half = bookings // len(ROOMS) // 2
    values = {"first": -half, "last": half - 1, "at": int(WANTED.timestamp()) * 10**6, "hour": HOUR}
    with gate.transaction(write=True) as tx:
        tx.db.exec_driver_sql(FILL, values | {"free": ROOMS[-1]})
    return gate


def search(gate: Gate) -> None:
    asked = CreateBooking(resource_type="room", start=WANTED, duration_minutes=60, capacity=4)
    person = gate.people.get("admin")
    with gate.transaction() as tx:
        rooms = fitting(tx.db, asked, person)
        assert Diary(tx.db, tx.now).choose(rooms, rooms, (asked.start, asked.end)).id == ROOMS[-1]


if __name__ == "__main__":
    as_json = options(__doc__).parse_args().json
    with (
        tempfile.TemporaryDirectory() as folder,
        office(Path(folder, "small"), 100_000) as small,
        office(Path(folder, "large"), 1_000_000) as large,
    ):
        times = interleaved({"ms_100k": partial(search, small), "ms_1m": partial(search, large)}, rounds=21)
    report(times | {"ratio": times["ms_1m"] / times["ms_100k"]}, as_json)
