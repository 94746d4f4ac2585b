"""What a pack adds to the commands, and what it may import."""

import ast
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import paraph as package
from paraph.packs.deploy import pack as deploy
from tests.fixtures import Command
from tests.test_docs import ROOT, blocks


def test_manuals_pack_is_loaded_and_checked_by_doctor(paraph, workspace, monkeypatch):
    (workspace / "cache.py").write_text(blocks(ROOT / "docs/packs.md", "python")[0])
    settings = workspace / "paraph.toml"
    settings.write_text(settings.read_text().replace("packs = [", 'packs = ["cache.py", '))
    monkeypatch.setenv("PATH", str(workspace))
    proposed = paraph(
        "propose", "flush_cache", "--as", "bob", "--input", "-", "--json", input={"reason": "Old"}
    )
    assert proposed.json["state"] == "DENIED"
    done = paraph("doctor", "--json")
    fault = {"check": "cache", "status": "fault", "message": "redis-cli is not on the PATH."}
    assert (done.status, fault | {"fix": "Install it."} in done.json) == (1, True)


def test_init_appends_a_packs_starting_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(deploy, "pack", replace(deploy.pack, starting_settings="# [deploy.services.shop]\n"))
    paraph = Command(tmp_path / "new")
    assert paraph("init", paraph.workspace, "--pack", "deploy").status == 0
    assert (paraph.workspace / "paraph.toml").read_text().endswith("\n\n# [deploy.services.shop]\n")


def test_packs_take_only_public_names_from_the_sdk():
    private = [
        (file.name, name.name)
        for file in (Path(package.__file__).parent / "packs").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("paraph.sdk.")
        for name in node.names
        if name.name not in import_module(node.module).__all__
    ]
    assert private == []
