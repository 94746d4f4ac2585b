import os
from contextlib import ExitStack

import pytest

from tests.packs.terraform.stacks import Infra


@pytest.fixture
def infra(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CHECKPOINT_DISABLE", "1")
    for name in [name for name in os.environ if name.startswith("TF_")]:
        monkeypatch.delenv(name)
    with ExitStack() as stack:
        yield Infra(tmp_path, stack)
