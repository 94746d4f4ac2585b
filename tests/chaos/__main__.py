"""Runs Paraph through crashes, and counts its effects from outside. docs/operating.md says what is checked.

The seed fixes the runs, the faults and their order. When each fault lands is up to the machine.
"""

import argparse
import json
import os
import sys
import time
from collections import Counter
from pathlib import Path

from tests.chaos import stages
from tests.chaos.fleet import GUARDS
from tests.chaos.tally import FAULTS
from tests.postgres import Postgres, binaries

_STAGES = ("fleet", "crash-points", "full-disk")
_SIZES = {
    "runs": (11_000, 60),
    "kills": (200, 5),
    "cuts": (260, 5),
    "pauses": (24, 1),
    "restarts": (12, 1),
    "failovers": (4, 1),
}


def _options():
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument("--short", action="store_true", help="a little of every fault, in about a minute")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--stage", action="append", choices=_STAGES, help="only this; may be repeated")
    parser.add_argument("--without", choices=GUARDS, help="take a guard away, to see the harness fail")
    parser.add_argument("--logs", type=Path, metavar="DIR", help="keep each process's output in this folder")
    for name, (full, short) in _SIZES.items():
        parser.add_argument(
            f"--{name}", type=int, metavar="N", help=f"in the fleet: {full}, or {short} if short"
        )
    options = parser.parse_args()
    for name, sizes in _SIZES.items():
        if getattr(options, name) is None:
            setattr(options, name, sizes[options.short])
    if options.logs:
        options.logs.mkdir(parents=True, exist_ok=True)
    if not binaries():
        parser.error("PostgreSQL's server programs are not installed (Debian: apt install postgresql)")
    return options


def _results(options):
    chosen = options.stage or _STAGES
    with Postgres(durable=not options.short) as postgres:
        if "crash-points" in chosen:
            yield "crash-points on PostgreSQL", stages.crash_points(options, postgres)
            if not options.short:
                yield "crash-points on SQLite", stages.crash_points(options, None)
        if "full-disk" in chosen:
            yield "full-disk on SQLite", stages.full_disk(options)
        if "fleet" in chosen:
            yield "fleet on PostgreSQL", stages.fleet(options, postgres)


def main():
    options, began, total, each = _options(), time.monotonic(), Counter(), {}
    for name, counts in _results(options):
        each[name] = counts
        total.update(counts)
        print(f"{name}: {', '.join(f'{what} {count}' for what, count in counts.items())}", file=sys.stderr)
    faults = [name for name in FAULTS if total[name]]
    about = {"seed": options.seed, "seconds": round(time.monotonic() - began), "load": os.getloadavg()[1]}
    if options.json:
        print(json.dumps({"passed": not faults, **total, **about, "stages": each}))
    else:
        print(f"FAILED: {', '.join(faults)}." if faults else f"Passed in {about['seconds']} s.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
