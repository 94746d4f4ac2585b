"""How often the built-in reader is right, asks, or is silently wrong about a day and a time.

The sentences are sgd-date-time.jsonl in PARAPH_TEST_DATA (or --file): from Google's Schema-Guided Dialogue
data set, with its authors' labels, CC BY-SA 4.0. Each goes through the dry run of `paraph ask`, as said at
the start of Friday 2019-03-01. Right: the day and the time are both settled and equal the labels.
Wrong: either is settled and differs. Asked: the rest.
"""

import json
import os
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path

from benchmarks.measure import options, report
from paraph.agents.dialogues import Talk
from paraph.packs.booking import catalogue
from paraph.packs.booking.resources import Resource
from paraph.packs.booking.sentences import Bookings
from paraph.testing import FakeClock, Sandbox

NOW = datetime.fromisoformat("2019-03-01T00:00Z")


def score(file: Path) -> dict[str, int]:
    counts = Counter({"right": 0, "asked": 0, "wrong": 0})
    with Sandbox(packs=["booking"], clock=FakeClock(NOW)) as box:
        box.person("speaker", "member", zone="UTC")
        catalogue.store(box.gate, [Resource(id="r1", type="room", capacity=100, timezone="UTC")], None)
        talk = Talk(box.gate, Bookings(box.gate), "speaker", NOW, dry_run=True)
        for line in file.read_text(encoding="utf-8").splitlines():
            labelled = json.loads(line)
            understood = talk.begin(labelled["text"]).understood
            agree = [understood[part] == labelled[part] for part in ("date", "time") if part in understood]
            counts["wrong" if False in agree else "right" if len(agree) == 2 else "asked"] += 1
    return {"sentences": counts.total(), **counts}


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--file", type=Path, help="JSON lines with text, date and time")
    asked = parser.parse_args()
    folder = os.environ.get("PARAPH_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")
    if not (file := asked.file or Path(folder, "sgd-date-time.jsonl")).is_file():
        sys.exit("Set PARAPH_TEST_DATA to the folder that holds sgd-date-time.jsonl, or give --file.")
    report(score(file), asked.json)
