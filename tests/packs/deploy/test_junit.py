from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph import Invalid
from paraph.packs.deploy.junit import read_report

REPORTS = Path(__file__).parent / "reports"


def counts(data):
    report = read_report("report.xml", data)
    return report.passed, report.failed, report.skipped, report.flaky


# (passed, failed, skipped, flaky), to agree with what each runner printed.
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pytest", (3, 3, 2, 0)),
        ("pytest-collection-error", (0, 1, 0, 0)),
        ("pytest-interrupted", (1, 0, 0, 0)),
        ("pytest-none", (0, 0, 0, 0)),
        ("jest", (2, 1, 2, 0)),
        ("jest-suite-error", (1, 2, 0, 0)),
        ("surefire-CartTest", (1, 2, 1, 0)),
        ("surefire-OrderTest", (1, 0, 0, 1)),
        ("gotestsum", (4, 1, 1, 0)),
        ("gotestsum-build-error", (1, 1, 0, 0)),
    ],
)
def test_real_reports_are_counted_as_their_runners_count_them(name, expected):
    assert counts((REPORTS / f"{name}.xml").read_bytes()) == expected


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        ("<testsuites><testcase><failure/></testcase><testcase name='a'/></testsuites>", (1, 1, 0, 0)),
        ("<testsuite><error>out of memory</error><testcase name='a'/></testsuite>", (1, 1, 0, 0)),
        ('<testsuite><testcase status="notrun"/></testsuite>', (0, 0, 1, 0)),
        ("<testsuite><testcase><failure/><skipped/><error/></testcase></testsuite>", (0, 1, 0, 0)),
        (
            '<testsuites failures="2"><testsuite failures="2"><testcase name="a"/></testsuite></testsuites>',
            (1, 2, 0, 0),
        ),
        ('<testsuite tests="500" failures="" errors="n/a"/>', (0, 0, 0, 0)),
        (
            "<testsuite><testsuite><testsuite><testcase name='a'/></testsuite></testsuite></testsuite>",
            (1, 0, 0, 0),
        ),
        (
            "<testsuite><testcase><failure>\x1b[31m&#27;&#x1B;\0</failure></testcase></testsuite>",
            (0, 1, 0, 0),
        ),
        (
            "<testsuite><testcase name='a'><system-out><error/></system-out></testcase></testsuite>",
            (1, 0, 0, 0),
        ),
    ],
)
def test_odd_shapes_hide_no_failure_and_invent_no_pass(xml, expected):
    assert counts(xml.encode()) == expected


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
        lambda text: ("\n  " + text.replace("\n", "\r\n")).encode(),
    ],
)
def test_a_report_counts_the_same_however_it_was_saved(save):
    assert counts(save((REPORTS / "jest.xml").read_text(encoding="utf-8"))) == (2, 1, 2, 0)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no element found"),
        (b"<testsuite>\n<testcase/>\n<testcase", "line 3"),
        (b"<coverage/>", "starts with <coverage>"),
        (b'{"passed": 3}', "not well-formed"),
        (b'<!DOCTYPE t [<!ENTITY a "<testcase/>">]><testsuite>&a;</testsuite>', "DOCTYPE"),
        (b"<testsuite>" * 100, "nested more than 64"),
        (b'<?xml version="1.0" encoding="nonesuch"?><testsuite/>', "encoding"),
    ],
)
def test_what_is_not_a_report_is_refused_with_its_cause(data, cause):
    with pytest.raises(Invalid, match=f"report.xml is not a JUnit report: .*{cause}"):
        counts(data)


@given(st.data())
def test_a_report_that_was_cut_short_never_counts(data):
    whole = (REPORTS / "gotestsum.xml").read_bytes().rstrip()
    with pytest.raises(Invalid):
        counts(whole[: data.draw(st.integers(0, len(whole) - 1))])


def test_only_names_are_kept_of_what_went_wrong():
    report = read_report("r", (REPORTS / "surefire-CartTest.xml").read_bytes())
    names = ("failed: shop.CartTest rounds", "failed: shop.CartTest stock", "skipped: shop.CartTest pays")
    assert report.notable == names
    assert "no database" not in report.model_dump_json()
