import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos.stages import FLEET_FAULTS

pytestmark = [pytest.mark.usefixtures("postgres"), pytest.mark.timeout(900)]
_NO_FAULT = ("--stage", "fleet", "--runs=20", *(f"--{fault}=0" for fault in FLEET_FAULTS))


def chaos(*arguments):
    command = [sys.executable, "-m", "tests.chaos", "--short", "--json", *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def test_every_promise_holds_through_every_kind_of_fault():
    status, counts = chaos()
    assert (status, counts["duplicates"], counts["unauthorized"], counts["lost"]) == (0, 0, 0, 0), counts
    for happened in (*FLEET_FAULTS, "crash_points", "full_disks", "downstream_timeouts"):
        assert counts[happened] > 0
    assert counts["effects"] > counts["runs"] / 2


@pytest.mark.parametrize(
    ("guard", "arguments", "count"),
    [("once", ("--stage", "crash-points"), "duplicates"), ("quorum", _NO_FAULT, "unauthorized")],
)
def test_harness_fails_once_a_guard_is_taken_away(guard, arguments, count):
    status, counts = chaos("--without", guard, *arguments)
    assert status == 1
    assert counts[count] > 0
