"""A throw-away PostgreSQL, reachable only through a socket in a private folder."""

import ctypes
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import psycopg

_PRCTL = getattr(ctypes.CDLL(None), "prctl", None)
_PR_SET_PDEATHSIG = 1


def _die_with_parent():
    """On Linux, a test run that is killed leaves no server behind."""
    if _PRCTL:
        _PRCTL(_PR_SET_PDEATHSIG, signal.SIGQUIT)


def binaries():
    """The folder of PostgreSQL's server programs, or None. Debian keeps them off PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, durable=False):
        """Without `durable` it never waits for the disk, which only a crash of the machine would show."""
        self.folder = Path(tempfile.mkdtemp(prefix="paraph-pg-"))
        # PostgreSQL refuses to run as root.
        self._account = (
            {"user": "postgres", "group": "postgres", "extra_groups": []} if not os.geteuid() else {}
        )
        if self._account:
            shutil.chown(self.folder, "postgres", "postgres")
        self._settings = {
            "listen_addresses": "",
            "unix_socket_directories": self.folder,
            "max_connections": 200,
        }
        if not durable:
            self._settings |= {"fsync": "off", "full_page_writes": "off"}
        self._names = itertools.count()
        options = ["--no-sync", "--auth=trust", "--username=paraph", "--encoding=UTF8", "--locale=C"]
        if self._run("initdb", *options).wait():
            raise RuntimeError((self.folder / "log").read_text())
        self.start()

    def _run(self, program, *arguments):
        with (self.folder / "log").open("a") as log:
            command = [binaries() / program, "-D", self.folder / "data", *arguments]
            return subprocess.Popen(
                command, preexec_fn=_die_with_parent, cwd=self.folder, stdout=log, stderr=log, **self._account
            )

    def start(self):
        self._server = self._run("postgres", *(f"--{name}={value}" for name, value in self._settings.items()))
        give_up = time.monotonic() + 120
        while self._server.poll() is None and time.monotonic() < give_up:
            try:
                return self.sql("SELECT 1")
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError((self.folder / "log").read_text()[-2000:])

    def crash(self):
        """Stop with no checkpoint, so that the next start recovers from the write-ahead log."""
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()

    def url(self, name):
        return f"postgresql://paraph@/{name}?host={quote(str(self.folder))}&port=5432"

    def sql(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def create(self, template="template0"):
        """The name of a new database."""
        name = f"test{next(self._names)}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def drop(self, name):
        self.sql(f"DROP DATABASE {name} WITH (FORCE)")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)
