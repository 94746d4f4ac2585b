"""A gate with 1,000,000 waiting runs against an empty one, on SQLite and on PostgreSQL.

One proposer makes 200 runs that wait for a signature. Their rows (run, brief, event, key, inbox entry) are
then copied under new ids for 4,999 more proposers, and sealed, which is much quicker than proposing each.
Start-up and memory are those of a new process that runs `paraph worker --once`: its time, and its peak
resident set. The round trip is one proposal, one signature and one external tool.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from sqlalchemy import func, select

from benchmarks.desk import Desk
from benchmarks.measure import interleaved, options, report
from paraph.store import tables
from tests.postgres import Postgres

_EACH = 200
_START = """
import re, sys
from paraph import cli
assert cli.run(["-w", sys.argv[1], "worker", "--once"]) == 0
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def fill(desk, total):
    gate = desk.gate
    gate.people.add_person("p0", roles=["member"], synthetic=True)
    for _ in range(_EACH):
        desk.ask("p0")
    ids = {tables.runs: "id"} | dict.fromkeys(
        (tables.blobs, tables.events, tables.run_keys, tables.asks), "run"
    )
    with gate.transaction() as tx:
        rows = {
            table: tx.db.execute(select(table).where(table.c[id].is_not(None))).mappings().all()
            for table, id in ids.items()
        }
    for number in range(1, total // _EACH):
        gate.people.add_person(f"p{number}", roles=["member"], synthetic=True)
        with gate.transaction(write=True) as tx:
            for table, id in ids.items():
                tx.db.execute(table.insert(), [_copy(row, id, number) for row in rows[table]])
    gate.audit.seal()
    with gate.transaction() as tx:
        return tx.db.scalar(select(func.count()).where(tables.runs.c.state == "AWAIT_APPROVAL"))


def _copy(row, id, number):
    copy = {name: f"p{number}" if value == "p0" else value for name, value in row.items()}
    for numbered in {"seq", "id", "leaf"} - {id}:
        copy.pop(numbered, None)
    for name in {id, "fingerprint"} & row.keys():
        copy[name] = f"{row[name]}{number:04x}"
    return copy


def compare(desks, arguments):
    memory = {name: [] for name in desks}

    def start(name):
        peak = subprocess.check_output([sys.executable, "-c", _START, desks[name].folder])
        memory[name].append(int(peak) / 1024)

    measured = {
        "start_ms": interleaved({name: partial(start, name) for name in desks}, arguments.starts, warm_up=1),
        "memory_mib": {name: statistics.median(each) for name, each in memory.items()},
        "round_trip_ms": interleaved(
            {name: desk.round_trip for name, desk in desks.items()}, arguments.rounds, 20
        ),
    }
    for what, sides in measured.items():
        yield from ((f"{name}_{what}", value) for name, value in sides.items())
        yield f"{what.rpartition('_')[0]}_ratio", sides["full"] / sides["empty"]


def main():
    parser = options(__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--starts", type=int, default=9)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres:
        desks = {name: Desk(Path(folder, name)) for name in ("empty", "full")}
        figures = {"waiting_runs": fill(desks["full"], arguments.runs)}
        figures |= {f"sqlite_{name}": value for name, value in compare(desks, arguments)}
        desks["empty"].move_to(postgres)
        began = time.perf_counter()
        desks["full"].move_to(postgres)
        figures["move_seconds"] = time.perf_counter() - began
        figures |= {f"postgres_{name}": value for name, value in compare(desks, arguments)}
        for desk in desks.values():
            desk.gate.close()
    report(figures | {"load": os.getloadavg()[1]}, arguments.json)


if __name__ == "__main__":
    main()
