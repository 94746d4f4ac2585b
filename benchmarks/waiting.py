"""A gate with 1,000,000 waiting runs against an empty one, on SQLite and on PostgreSQL.

One proposer makes 200 runs that wait for a signature. Their rows (run, brief, key, inbox entry) are then
copied in SQL under new ids for 4,999 more proposers. Events are not copied: `log` measures a long log.
Start-up and memory are those of a new process that runs `paraph worker --once`: its time, and its peak
resident set. The round trip is one proposal, one signature and one external tool.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from sqlalchemy import func, select, text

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
    gate.people.add_person("p", roles=["member"], synthetic=True)
    for _ in range(_EACH):
        desk.ask("p")
    gate.audit.seal()
    with gate.transaction(write=True) as tx:
        tx.db.exec_driver_sql("CREATE TEMPORARY TABLE copies (suffix text)")
        suffixes = [{"suffix": f"{number:04x}"} for number in range(1, total // _EACH)]
        tx.db.execute(text("INSERT INTO copies VALUES (:suffix)"), suffixes)
        _copy(tx.db, tables.principals, {"id"}, "WHERE id = 'p'")
        _copy(tx.db, tables.runs, {"id", "proposer", "requester", "fingerprint"})
        _copy(tx.db, tables.blobs, {"run"})
        _copy(tx.db, tables.run_keys, {"proposer", "run"})
        _copy(tx.db, tables.asks, {"run", "excluded"})
        if tx.db.dialect.name == "postgresql":
            tx.db.exec_driver_sql("ANALYZE")
    with gate.transaction() as tx:
        return tx.db.scalar(select(func.count()).where(tables.runs.c.state == "AWAIT_APPROVAL"))


def _copy(db, table, changed, where=""):
    names = [name for name in table.c.keys() if name != "seq"]  # noqa: SIM118
    values = ", ".join(f'"{name}" || suffix' if name in changed else f'"{name}"' for name in names)
    columns = ", ".join(f'"{name}"' for name in names)
    db.exec_driver_sql(
        f"INSERT INTO {table.name} ({columns}) SELECT {values} FROM {table.name} CROSS JOIN copies {where}"
    )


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
    parser.add_argument("--database", action="append", choices=["sqlite", "postgres"])
    arguments = parser.parse_args()
    figures = {}
    with Postgres(durable=True) as postgres:
        for database in arguments.database or ("sqlite", "postgres"):
            with tempfile.TemporaryDirectory() as folder:
                desks = {name: Desk(Path(folder, name)) for name in ("empty", "full")}
                for desk in desks.values() if database == "postgres" else ():
                    desk.move_to(postgres)
                figures[f"{database}_waiting_runs"] = fill(desks["full"], arguments.runs)
                figures |= {f"{database}_{name}": value for name, value in compare(desks, arguments)}
                for desk in desks.values():
                    desk.gate.close()
    report(figures | {"load": os.getloadavg()[1]}, arguments.json)


if __name__ == "__main__":
    main()
