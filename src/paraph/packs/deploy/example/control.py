"""The example's stand-in for Helm or systemd. What is live on a target is the program live/TARGET.py.

control.py current TARGET
control.py switch TARGET FILE VERSION RUN
"""

import hashlib
import json
import sys
from pathlib import Path

LIVE = Path(__file__).parent / "live"


def current(target: str) -> None:
    digest = hashlib.sha256((LIVE / f"{target}.py").read_bytes()).hexdigest()
    print(json.dumps(json.loads((LIVE / f"{target}.json").read_bytes()) | {"digest": f"sha256:{digest}"}))


def switch(target: str, file: str, version: str, run: str) -> None:
    before = json.loads((LIVE / f"{target}.json").read_bytes())
    _replace(LIVE / f"{target}.py", Path(file).read_bytes())
    _replace(LIVE / f"{target}.json", json.dumps(before | {"version": version, "run": run}).encode())
    with (LIVE / f"{target}.log").open("a") as log:
        print(version, run, file=log)
    print(f"{target}: {before['version']} -> {version}")


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_suffix(".next")
    draft.write_bytes(data)
    draft.replace(path)


if __name__ == "__main__":
    current(*sys.argv[2:]) if sys.argv[1] == "current" else switch(*sys.argv[2:])
