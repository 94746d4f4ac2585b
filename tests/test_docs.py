"""The manual's examples run, its commands exist and its links lead somewhere."""

import re
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest
from typer.main import get_command

from paraph.cli import application

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def each_page(language=None):
    pages = [page for page in PAGES if language is None or blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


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


def headings(page):
    """The anchors that GitHub gives to a page's headings."""
    text = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)
    titles = re.findall(r"^#+ (.+)", text, re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        yield (page.parent / path if path else page), anchor


@each_page()
def test_links_lead_to_files_and_headings(page):
    assert [path for path, _ in links(page) if not path.exists()] == []
    assert [
        (path.name, anchor) for path, anchor in links(page) if anchor and anchor not in headings(path)
    ] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert {path for path, _ in links(index)} == set(ROOT.glob("docs/*.md")) - {index}


@pytest.fixture(scope="module")
def root_command():
    return get_command(application())


def unknown_words(root, line):
    """The subcommands and options in a line of the manual that `paraph` does not have."""
    command, known = root, {"--help"}
    words = re.sub(r"-w \S+|\"[^\"]*\"|\[|\]", " ", line).split()
    for word in takewhile(lambda word: word not in {"--", "|", "#", "&&"}, words):
        known |= {name for parameter in command.params for name in parameter.opts}
        if word.startswith("--") and word not in known:
            yield word
        elif hasattr(command, "commands") and re.fullmatch(r"[a-z][a-z-]*", word):
            if word not in command.commands:
                yield word
            command = command.commands.get(word, command)


@each_page()
def test_commands_and_their_options_exist(page, root_command):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    lines = re.findall(r"(?:^ *(?:\$ )?|`|\$\()paraph ([^`\n)]+)", text, re.M)
    assert [(line, word) for line in lines for word in unknown_words(root_command, line)] == []


def test_a_wrong_command_or_option_is_found(root_command):
    assert list(unknown_words(root_command, "-w ops people remove ann")) == ["remove", "ann"]
    assert list(unknown_words(root_command, "approve RUN --as ann [--force] -- ls --all")) == ["--force"]
