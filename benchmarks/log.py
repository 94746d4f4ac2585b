"""Whether the log's costs grow with its length: 10,000 events against 1,000,000, on SQLite.

Each log is filled with copies of one real run (proposed, signed, claimed, succeeded) under new random ids,
with its rows and blobs, and sealed by the gate. Sealing one event and making a receipt are medians of
interleaved rounds; "cold" sealing is by a new sealer, which first checks the stored tree, as a command does.
The receipt is of a run in the middle of the log. `paraph audit verify` runs as a process of its own, at three
lengths. Its time is CPU time less that at the shortest, and its memory is that process's peak (Linux only).
The larger log takes about 1.5 GB in the temporary folder.
"""

import json
import secrets
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.measure import interleaved, options, report
from paraph import Action, Gate, Intent
from paraph.audit.audit import Audit
from paraph.signing.signers import SoftwareSigner
from paraph.testing import FakeClock

POLICY = """
@id("all") permit (principal, action, resource);
@id("signed") @because("A manager signs") @approvers("manager") forbid (principal, action, resource);
"""
VERIFY = """
import re, sys, time
from paraph.cli import run
status = run(["-w", sys.argv[1], "audit", "verify", "--json"])
print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


class Payment(Intent):
    amount: int


class Log:
    def __init__(self, folder: Path) -> None:
        self._clock = FakeClock()
        self.gate = gate = Gate.create(
            folder, [Action("pay", Payment, lambda grant: {"paid": True})], clock=self._clock
        )
        (folder / "policies" / "pay.cedar").write_text(POLICY)
        self._signer = SoftwareSigner.generate()
        gate.people.add_person("carol", roles=["manager"], synthetic=True)
        gate.people.add_key("carol", self._signer.public_key.public)
        self.run = self.approved()

    def approved(self) -> str:
        self._clock.advance(minutes=2)  # The copies count against the proposer's rate.
        run = self.gate.propose("pay", {"amount": 1}, proposer="admin", key=secrets.token_hex())
        return self.gate.approve(run.id, "carol", self._signer).id

    def grow(self, size: int) -> None:
        model = self.approved()
        with closing(sqlite3.connect(self.gate.workspace / "paraph.db")) as db:
            db.executescript("PRAGMA synchronous=OFF; PRAGMA cache_size=-200000")
            count, each = db.execute(
                "SELECT count(*), count(*) FILTER (WHERE run = ?) FROM events", [model]
            ).fetchone()
            for start in range(count, size, 25_000 * each):
                ids = [
                    f"run_{secrets.token_hex(8)}"
                    for _ in range(start, min(start + 25_000 * each, size), each)
                ]
                for table, column in (
                    ("runs", "id"),
                    ("events", "run"),
                    ("decisions", "run"),
                    ("blobs", "run"),
                ):
                    _copy(db, table, column, model, ids)
                db.commit()
        self.gate.audit.seal()

    def seal_one(self, audit: Audit) -> float:
        with self.gate.transaction(write=True) as tx:
            tx.log("security.denied", "carol")
        start = time.perf_counter()
        sealed = audit.seal()
        elapsed = (time.perf_counter() - start) * 1000
        assert sealed == 1
        return elapsed

    def verify(self) -> tuple[int, float, float]:
        """Its events, CPU seconds and peak megabytes."""
        command = [sys.executable, "-c", VERIFY, str(self.gate.workspace)]
        found, cost = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
        seconds, kilobytes = map(float, cost.split())
        return json.loads(found)["sealed"], seconds, kilobytes * 1024 / 1e6


def _copy(db: sqlite3.Connection, table: str, column: str, model: str, ids: list[str]) -> None:
    found = db.execute(f"SELECT * FROM {table} WHERE {column} = ? ORDER BY 1, 2", [model])
    names = [each[0] for each in found.description]
    rows = [dict(zip(names, row, strict=True)) for row in found]

    def copied(row: dict[str, object], id: str) -> dict[str, object]:
        if isinstance(body := row.get("body"), bytes):
            return row | {
                "id": None,
                "leaf": None,
                "run": id,
                "body": body.replace(model.encode(), id.encode()),
            }
        return row | {"seq": None, "fingerprint": id, column: id}

    insert = f"INSERT INTO {table} VALUES ({', '.join(f':{name}' for name in names)})"
    db.executemany(insert, (copied(row, id) for id in ids for row in rows))


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="the larger log's length")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        logs = {name: Log(Path(folder, name)) for name in ("small", "large")}
        checks = []
        for name, size in (("small", 10_000), ("large", asked.events // 4), ("large", asked.events)):
            logs[name].grow(size // 2)
            logs[name].run = logs[name].approved()
            logs[name].grow(size)
            checks.append(logs[name].verify())
        times = {
            "receipt": interleaved(
                {name: partial(log.gate.receipt, log.run) for name, log in logs.items()}, 200
            )
        }
        for kind in ("seal", "cold_seal"):
            rounds = [
                {
                    name: log.seal_one(log.gate.audit if kind == "seal" else Audit(log.gate))
                    for name, log in logs.items()
                }
                for _ in range(200)
            ]
            times[kind] = {name: median(each[name] for each in rounds) for name in logs}
        for log in logs.values():
            log.gate.close()
    (small, start, _), *longer = checks
    quarter, whole = ((seconds - start) / (count - small) * 1e6 for count, seconds, _ in longer)
    figures: dict[str, object] = {"small_events": small, "large_events": longer[-1][0]}
    for kind, each in times.items():
        figures |= {f"{kind}_{name}_ms": ms for name, ms in each.items()}
        figures[f"{kind}_ratio"] = each["large"] / each["small"]
    figures |= {
        "verify_large_seconds": longer[-1][1],
        "verify_quarter_us_per_event": quarter,
        "verify_large_us_per_event": whole,
        "verify_per_event_ratio": whole / quarter,
        "verify_peak_mb": max(megabytes for _, _, megabytes in checks),
    }
    report(figures, asked.json)


if __name__ == "__main__":
    main()
