import pytest

from paraph import State
from paraph.packs.deploy.ordering import is_older
from tests.packs.deploy.rigs import sign
from tests.packs.deploy.test_example import propose, switched


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("2.4.0", "2.4.1"),
        ("2.9", "2.10"),
        ("v1.9.9", "2"),
        ("2.4", "2.4.1-alpine"),
        ("2.0.0-rc.9", "2.0.0-rc.10"),
        ("2.0b2", "2.0rc1"),
        ("2.0.0-SNAPSHOT", "2.0"),
        ("2029-12-31", "2030-01-07"),
        ("main-9-9f2c41d", "main-10-0a1b2c3"),
    ],
)
def test_versions_are_ordered_by_their_numbers(older, newer):
    assert (is_older(older, newer), is_older(newer, older)) == (True, False)


@pytest.mark.parametrize(
    "pair",
    [
        ("9f2c41d", "0a1b2c3"),
        ("1b23456", "2a12345"),
        ("sha-9f2c41d", "sha-0a1b2c3"),
        ("latest", "2.0"),
        ("main-9", "fix-10"),
        ("2.4", "2.4.0+build.7"),
        ("2.0", None),
    ],
)
def test_other_names_are_in_no_order(pair):
    assert (is_older(*pair), is_older(*reversed(pair))) == (None, None)


@pytest.mark.parametrize("git", [True, False])
@pytest.mark.databases("sqlite")
def test_the_job_that_finishes_last_does_not_put_its_older_build_live_unasked(gate, monkeypatch, git):
    if not git:
        monkeypatch.setenv("PATH", str(gate.workspace))
    newer = propose(gate, "good", target="staging")
    assert (newer.state, newer.brief.facts["backwards"]) == (State.SUCCEEDED, False)
    run = propose(gate, "good", target="staging", version="2.4.0")
    row = run.brief.rows["artifact"]
    assert (row.text.startswith("goes backwards: 2.4.1 → 2.4.0"), row.warning) == (True, True)
    assert (run.state, switched(gate, "staging")) == (State.AWAIT_APPROVAL, ["2.4.1"])
    assert sign(gate, run, "alice").state is State.SUCCEEDED


def test_unnumbered_versions_are_ordered_by_what_was_live(command):
    def to_staging(version, action="deploy"):
        return command.propose(version, action, target="staging")

    command.sections["services.cart.targets.staging"] = command.sections["services.cart.targets.production"]
    command.configure()
    for version in ("9f2c41d", "0a1b2c3"):
        command.build(version)
        assert to_staging(version).state is State.SUCCEEDED
    assert to_staging("9f2c41d").state is State.AWAIT_APPROVAL
    assert [to_staging(None, "rollback").state, to_staging("0a1b2c3").state] == [State.SUCCEEDED] * 2
