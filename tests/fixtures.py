"""Workspaces, and the command line run against them."""

import io
import json
import os
import subprocess
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

import pytest

from paraph import Gate, cli
from paraph.cli.example import make_example
from paraph.testing import Sandbox


@pytest.fixture
def sandbox():
    """Makes `Sandbox`es that close with the test."""
    with ExitStack() as made:
        yield lambda *arguments, **options: made.enter_context(Sandbox(*arguments, **options))


@pytest.fixture
def workspace(tmp_path):
    """The folder of a new example workspace."""
    make_example(tmp_path / "workspace").close()
    return tmp_path / "workspace"


@pytest.fixture
def gate(workspace):
    with Gate.open(workspace) as opened:
        yield opened


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Command:
    """`paraph -w WORKSPACE …`."""

    def __init__(self, workspace):
        self.workspace = workspace

    def _arguments(self, arguments):
        return ["-w", str(self.workspace), *map(str, arguments)]

    def __call__(self, *arguments, input=b""):
        """Run it in this process. `input` is bytes, or a value to send as JSON."""
        data = input if isinstance(input, bytes) else json.dumps(input).encode()
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
        with (
            redirect_stdout(out),
            redirect_stderr(err),
            mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(data))),
        ):
            status = cli.run(self._arguments(arguments))
        return Done(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())

    def start(self, *arguments, **environment):
        """Start it as a process of its own."""
        return subprocess.Popen(
            [sys.executable, "-m", "paraph", *self._arguments(arguments)],
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def process(self, *arguments, **environment):
        """Run it to its end as a process of its own."""
        return finish(self.start(*arguments, **environment))

    def signing(self, verb, run, person):
        """The arguments with which an example account signs a run, given as JSON."""
        key = self.workspace / "example-keys" / person
        return [verb, run["id"], "--as", person, "--ssh-key", key, "--digest", run["brief_digest"], "--json"]


def finish(process):
    out, err = process.communicate(timeout=120)
    return Done(process.returncode, out, err)


@pytest.fixture
def paraph(workspace):
    return Command(workspace)
