"""The example service `shop`. Its source, builds and test reports are synthetic; its deploys are real."""

import hashlib
import json
import shutil
from pathlib import Path

from paraph import Gate
from paraph.packs.deploy import evidence
from paraph.packs.deploy.example.history import SOURCES, write_repository

_HERE = Path(__file__).parent
_LIVE = "2.4.0"
_PROPOSALS = {
    "good": ("2.4.1", "Fixes rounding at checkout"),
    "failing-tests": ("2.4.2", "Adds discount codes"),
    "unhealthy": ("2.4.3", "Reads the currency from the environment"),
}
# version: (passed, failed, skipped)
_RESULTS = {"2.4.0": (409, 0, 0), "2.4.1": (412, 0, 31), "2.4.2": (415, 3, 31), "2.4.3": (414, 0, 0)}


def _build(version: str) -> bytes:
    return f"# shop {version}\n{SOURCES[version]['shop.py']}".encode()


def _digest(version: str) -> str:
    return "sha256:" + hashlib.sha256(_build(version)).hexdigest()


def write_files(workspace: Path) -> None:
    shop = workspace / "shop"
    for folder in (shop / "builds", shop / "live", workspace / "example-builds"):
        folder.mkdir(parents=True)
    shutil.copyfile(_HERE / "control.py", shop / "control.py")
    write_repository(shop / "source.git")
    for version in SOURCES:
        (shop / "builds" / f"shop-{version}.py").write_bytes(_build(version))
    for target, replicas in (("staging", 1), ("production", 6)):
        (shop / "live" / f"{target}.py").write_bytes(_build(_LIVE))
        (shop / "live" / f"{target}.json").write_text(json.dumps({"version": _LIVE, "replicas": replicas}))
        (shop / "live" / f"{target}.log").touch()
    for name, (version, reason) in _PROPOSALS.items():
        proposal = {"service": "shop", "target": "production", "version": version, "reason": reason}
        (workspace / "example-builds" / f"{name}.json").write_text(json.dumps(proposal, indent=2) + "\n")
    with (workspace / "paraph.toml").open("ab") as settings:
        settings.write((_HERE / "settings.toml").read_bytes())


def post_evidence(gate: Gate) -> None:
    gate.people.add_agent("ci", roles=["ci"], synthetic=True)
    for version, counts in _RESULTS.items():
        cases = (
            f'<testcase classname="synthetic" name="test_{name}_{number}">{body}</testcase>'
            for name, body, count in zip(
                ("cart", "discount", "legacy_tax"), ("", "<failure/>", "<skipped/>"), counts, strict=True
            )
            for number in range(count)
        )
        report = f'<testsuite name="shop {version}">{"".join(cases)}</testsuite>'
        evidence.add(gate, "ci", _digest(version), [("junit.xml", report.encode())])
