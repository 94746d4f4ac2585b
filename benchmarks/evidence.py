"""How the cost of a test report grows: 50,000 tests against 5,000.

A round posts a new pytest-style report (2% failures with a traceback, 5% skipped) to the example workspace
and draws a card from it. The `read` figures time the XML alone, beside junitparser on the same bytes.
All are medians of one interleaved run. Memory is the peak resident size of a whole `paraph evidence add`
process that posts the large report. The exit status is 1 past 12 times the time, or 300 MB.
"""

import hashlib
import itertools
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from junitparser import JUnitXml

from benchmarks import measure
from paraph import Gate
from paraph.cli.example import make_example
from paraph.packs.deploy import evidence
from paraph.packs.deploy.junit import read_report

SMALL, LARGE = 5_000, 50_000
_TRACEBACK = "tests/test_cart.py:17: in test_total\n    assert total(cart) == 2099\n" * 20
# A process's peak counts its parent's size at the fork, so a small one stands between.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
_builds = itertools.count()


def report(tests: int) -> bytes:
    def case(number: int) -> str:
        failure = f'<failure message="assert 2098 == 2099">{_TRACEBACK}</failure>' * (number % 50 == 0)
        skipped = '<skipped message="needs a card reader"/>' * (number % 20 == 1)
        names = f'classname="tests.checkout.test_module_{number // 40}" name="test_total[case-{number}]"'
        return f'<testcase {names} time="0.013">{failure}{skipped}</testcase>'

    return f"<testsuites><testsuite>{''.join(map(case, range(tests)))}</testsuite></testsuites>".encode()


def post_and_draw(gate: Gate, data: bytes, tests: int) -> None:
    version = f"3.{next(_builds)}"
    (gate.workspace / "shop" / "builds" / f"shop-{version}.py").write_text(version)
    evidence.add(gate, "ci", hashlib.sha256(version.encode()).hexdigest(), [("junit.xml", data)])
    fields = {"service": "shop", "target": "staging", "version": version, "reason": "Benchmark"}
    brief = gate.propose("deploy", fields, proposer="assistant").brief
    assert brief is not None
    assert brief.facts["tests"]["failed"] == tests // 50


def with_junitparser(data: bytes) -> int:
    return sum(bool(case.result) for suite in JUnitXml.fromstring(data) for case in suite)


def peak_megabytes(workspace: Path, data: bytes) -> float:
    file = workspace.parent / "junit.xml"
    file.write_bytes(data)
    add = ["-w", str(workspace), "evidence", "add", "--as", "ci", "--digest", "0" * 64, str(file)]
    argv = [sys.executable, "-c", _PEAK, sys.executable, "-m", "paraph", *add]
    return int(subprocess.run(argv, check=True, capture_output=True).stdout) / 1e6


def main() -> int:
    options = measure.options(__doc__).parse_args()
    small, large = report(SMALL), report(LARGE)
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(folder) / "workspace"
        make_example(workspace).close()
        with Gate.open(workspace, inline=False) as gate:
            sides = {
                "post_and_card_5000_ms": partial(post_and_draw, gate, small, SMALL),
                "post_and_card_50000_ms": partial(post_and_draw, gate, large, LARGE),
                "read_5000_ms": partial(read_report, "junit.xml", small),
                "read_50000_ms": partial(read_report, "junit.xml", large),
                "junitparser_50000_ms": partial(with_junitparser, large),
            }
            times = measure.interleaved(sides, rounds=15, warm_up=1)
        peak = peak_megabytes(workspace, large)
    ratio = times["post_and_card_50000_ms"] / times["post_and_card_5000_ms"]
    figures = {
        "report_mb": len(large) / 1e6,
        **times,
        "ratio": ratio,
        "read_ratio": times["read_50000_ms"] / times["read_5000_ms"],
        "read_to_junitparser": times["read_50000_ms"] / times["junitparser_50000_ms"],
        "peak_mb": peak,
    }
    measure.report(figures, options.json)
    return int(ratio > 12 or peak >= 300)


if __name__ == "__main__":
    sys.exit(main())
