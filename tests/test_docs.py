"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def each_page(language=None):
    pages = [page for page in PAGES if language is None or blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each_page("python")
def test_python_examples_run(page, workspace):
    script = workspace.parent / "example.py"
    script.write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    done = subprocess.run([sys.executable, script], cwd=workspace.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_policy_examples_load_and_pass(paraph, workspace):
    (workspace / "policies" / "manual.cedar").write_text("".join(blocks(ROOT / "docs/policy.md", "cedar")))
    (workspace / "policies" / "examples.toml").write_text("".join(blocks(ROOT / "docs/oversight.md", "toml")))
    assert paraph("policy", "check").status == 0
    assert paraph("policy", "test").out == "1 passed, 0 failed.\n"


@each_page()
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
