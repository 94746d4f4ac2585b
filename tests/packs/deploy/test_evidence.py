import pytest

from paraph import State
from paraph.packs.deploy import evidence
from tests.fixtures import finish
from tests.packs.deploy.rigs import attached, junit, sign
from tests.packs.deploy.test_junit import REPORTS
from tests.web.serving import eventually


@pytest.fixture
def digest(command):
    """Of a new build, 3.0, for which nothing has been posted."""
    return command.build("3.0")


def post(rig, digest, reporter="ci", suite=None, **counts):
    evidence.add(rig.gate, reporter, digest, [("junit.xml", junit(**counts))], suite)


def on_staging(rig, proposer="assistant"):
    """The Tests row and facts that 3.0 gets, seen where policy denies nothing."""
    rig.sections["services.cart.targets.staging"] = rig.sections["services.cart.targets.production"]
    rig.configure(inline=False)
    brief = rig.propose("3.0", target="staging", proposer=proposer).brief
    return brief.rows["tests"], brief.facts["tests"]


def test_several_files_and_posts_add_up_and_a_repeated_file_counts_once(command, digest, paraph):
    files = sorted(REPORTS.glob("surefire-*.xml"))
    first = paraph("evidence", "add", "--digest", digest, "--as", "ci", *files)
    assert first.out == f"2 passed · 2 failed · 1 skipped · 1 flaky for {digest}\n"
    by_reference = f"registry.example/cart@{digest}"
    paraph("evidence", "add", "--digest", by_reference, "--as", "ci", files[0], REPORTS / "gotestsum.xml")
    row, facts = on_staging(command)
    assert (row.text, row.source) == ("6 passed · 3 failed · 2 skipped · 1 flaky", "ci, this digest")
    assert (row.warning, facts["status"]) == (True, "failed")
    assert command.gate.events(type="evidence.added")[-1].subject == digest


def test_a_report_for_another_build_of_the_version_does_not_count(command, digest):
    post(command, digest)
    command.build("3.0", "rebuilt")
    row, facts = on_staging(command)
    assert (row.text, row.source, facts["status"]) == (None, "no report for this digest", "unknown")
    assert command.propose("3.0").reason.rules == ("production-tests",)


@pytest.mark.parametrize("skipped", [0, 4])
@pytest.mark.databases("sqlite")
def test_a_report_in_which_no_test_ran_is_unknown(command, digest, skipped):
    post(command, digest, suite="browser", passed=0, skipped=skipped)
    row, facts = on_staging(command)
    assert facts["suites"] == []
    assert (row.text, row.source, facts["status"]) == (None, "no test ran", "unknown")


@pytest.mark.databases("sqlite")
def test_an_interrupted_run_is_unknown_until_its_suite_is_posted_again(command, digest, paraph):
    post(command, digest, suite="browser")
    report = REPORTS / "pytest-interrupted.xml"
    said = paraph("evidence", "add", "--digest", digest, "--as", "ci", "--suite", "unit", report)
    assert "was interrupted" in said.out
    row, facts = on_staging(command)
    assert (row.text, row.source) == (None, "the test run was interrupted")
    assert (facts["status"], facts["suites"]) == ("unknown", ["browser"])
    assert command.propose("3.0").reason.rules == ("production-tests",)
    post(command, digest, suite="unit", passed=3)
    assert command.propose("3.0").brief.rows["tests"].text == "4 passed · 0 failed"


@pytest.mark.parametrize("reporter", ["assistant", "alice", "bob"])
@pytest.mark.databases("sqlite")
def test_a_report_from_the_proposer_the_requester_or_anyone_but_ci_is_only_claimed(command, digest, reporter):
    for interested in ("assistant", "alice"):
        command.gate.people.grant(interested, "ci")
    post(command, digest, reporter, passed=9)
    row, facts = on_staging(command)
    assert (row.provenance, row.text) == ("claimed", f"9 passed · 0 failed, says {reporter}")
    assert (facts["status"], facts["passed"], facts["claimed"]) == ("unknown", 0, True)
    assert command.propose("3.0").state is State.DENIED


def test_only_its_own_reporter_replaces_a_suite_and_the_card_says_so(command, digest):
    post(command, digest, suite="unit", failed=1)
    post(command, digest, "assistant", suite="unit", passed=5)
    post(command, digest, suite="browser", passed=3)
    assert command.propose("3.0").state is State.DENIED
    post(command, digest, suite="unit", passed=2)
    run = command.propose("3.0")
    assert run.brief.rows["tests"].text == "5 passed · 0 failed · 1 failing run replaced"
    assert run.brief.facts["tests"]["suites"] == ["browser", "unit"]
    assert "replaced: 1 passed · 1 failed\n  failed: t1" in attached(command.gate, run, "tests.txt")


@pytest.mark.parametrize("news", ["a failure", "CI loses its role", "more passes"])
@pytest.mark.databases("sqlite")
def test_bad_news_after_the_card_was_drawn_makes_it_stale(command, news):
    run = command.propose()
    if news == "CI loses its role":
        command.gate.people.revoke("ci", "ci")
    else:
        post(command, run.brief.artifact, passed=7, failed=int(news == "a failure"))
    assert sign(command.gate, run).state is (State.SUCCEEDED if news == "more passes" else State.STALE)


@pytest.mark.databases("sqlite")
def test_one_broken_file_stores_nothing(command, digest, paraph, tmp_path):
    (tmp_path / "cut.xml").write_bytes(junit()[:-3])
    done = paraph(
        "evidence", "add", "--digest", digest, "--as", "ci", REPORTS / "jest.xml", tmp_path / "cut.xml"
    )
    assert (done.status, "cut.xml is not a JUnit report" in done.err) == (2, True)
    assert paraph("evidence", "add", "--digest", "3.0", "--as", "ci", REPORTS / "jest.xml").status == 2
    assert paraph("evidence", "add", "--digest", digest, "--as", "nobody", REPORTS / "jest.xml").status == 2
    assert on_staging(command)[0].source == "no report for this digest"


@pytest.mark.databases("sqlite")
def test_the_route_takes_only_an_evidence_token_and_keeps_to_the_limit(command, digest, serve):
    command._base += "\n[limits]\nattachment_bytes = 3_000_000\n"
    command.configure(inline=False)
    server, path = serve(command.gate), f"/evidence/{digest}"
    ci, large = server.http("ci", "evidence"), {"report": junit(passed=50_000)}
    assert server.http().post(path, files={"report": junit()}).status_code == 401
    assert server.http("ci").post(path, files={"report": junit()}).status_code == 403
    assert ci.post(path, files={"report": b" " * 3_000_001}).status_code == 413
    assert ci.post(path, files={"report": b"<html/>"}).json()["code"] == "invalid_report"
    assert ci.post(path, content=junit()).json()["code"] == "invalid_report"
    assert ci.post(path, files=large).json()["passed"] == 50_000
    assert command.propose("3.0").brief.facts["tests"]["passed"] == 50_000


@pytest.mark.databases("sqlite")
def test_a_pipeline_posts_as_one_identity_proposes_as_another_and_gets_the_outcome(
    command, digest, serve, paraph, monkeypatch, tmp_path
):
    command.configure(inline=False)
    command.sicken("3.0")
    server = serve(command.gate)
    monkeypatch.setenv("PARAPH_URL", server.url)
    monkeypatch.setenv("PARAPH_TOKEN", server.token("ci", "evidence"))
    posted = paraph("evidence", "add", "--digest", digest, REPORTS / "surefire-OrderTest.xml", "--json").json
    assert (posted["reporter"], posted["trusted"], posted["flaky"]) == ("ci", True, 1)

    (tmp_path / "p.json").write_text(
        '{"service": "cart", "target": "production", "version": "3.0", "reason": "x"}'
    )
    propose = ("propose", "deploy", "--input", tmp_path / "p.json", "--key", "job-1", "--wait")
    job = paraph.start(*propose, "--timeout", 100, PARAPH_TOKEN=server.token("assistant"))
    try:
        sign(command.gate, eventually(lambda: command.gate.inbox("carol"))[0])
    finally:
        done = finish(job)
    assert (done.status, "ROLLED_BACK" in done.out) == (1, True)
