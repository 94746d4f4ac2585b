"""A throw-away PostgreSQL, reachable only through a socket in a private folder."""

import ctypes
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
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
            "wal_retrieve_retry_interval": "200ms",
            "wal_keep_size": "256MB",
        }
        if not durable:
            self._settings |= {"fsync": "off", "full_page_writes": "off"}
        self._names, self._data, self._replica = itertools.count(), "data", None
        options = ["--no-sync", "--auth=trust", "--username=paraph", "--encoding=UTF8", "--locale=C"]
        if self._run("initdb", *options).wait():
            raise RuntimeError((self.folder / "log").read_text())
        self.start()

    def spawn(self, *command):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                command, preexec_fn=_die_with_parent, cwd=self.folder, stdout=log, stderr=log, **self._account
            )

    def _run(self, program, *arguments, data=None):
        return self.spawn(binaries() / program, "-D", self.folder / (data or self._data), *arguments)

    def start(self):
        self._server = self._run("postgres", *(f"--{name}={value}" for name, value in self._settings.items()))
        self.wait_for(self._server, self.url("postgres"))

    def wait_for(self, server, url):
        give_up = time.monotonic() + 120
        while server.poll() is None and time.monotonic() < give_up:
            try:
                return psycopg.connect(url).close()
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError((self.folder / "log").read_text()[-2000:])

    def add_replica(self):
        """From now on a commit is acknowledged only once a second server has it."""
        data = f"data{next(self._names)}"
        copy = ("--host", self.folder, "--username=paraph", "--write-recovery-conf", "--checkpoint=fast")
        if self._run("pg_basebackup", *copy, "--no-sync", data=data).wait():
            raise RuntimeError((self.folder / "log").read_text()[-2000:])
        settings = self._settings | {"port": 5433}
        server = self._run("postgres", *(f"--{name}={value}" for name, value in settings.items()), data=data)
        self._replica = data, server
        self.wait_for(server, self.url("postgres").replace("5432", "5433"))
        self.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self.sql("SELECT pg_reload_conf()")
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            while not connection.execute(
                "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"
            ).fetchone():
                time.sleep(0.05)
            # This commit returns once the replica has caught up.
            connection.execute("COMMENT ON DATABASE postgres IS 'replicated'")

    def fail_over(self):
        """Lose the primary for good, promote its replica, and give that the primary's address."""
        self.crash()
        shutil.rmtree(self.folder / self._data)
        (self._data, self._server), self._replica = self._replica, None
        (self.folder / self._data / "postgresql.auto.conf").write_text("")
        self._run("pg_ctl", "promote", "--wait").wait()
        self.crash()
        self.start()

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
        if self._replica:
            self._replica[1].send_signal(signal.SIGQUIT)
            self._replica[1].wait()
        shutil.rmtree(self.folder)


@contextmanager
def pgbouncer(postgres, url):
    """The URL of that database through a PgBouncer in transaction mode, with two sessions for all clients."""
    settings = postgres.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\n* = host={postgres.folder} user=paraph\n"
        f"[pgbouncer]\nunix_socket_dir = {postgres.folder}\nlisten_port = 6432\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
    )
    pooled = url.replace("port=5432", "port=6432")
    with postgres.spawn(shutil.which("pgbouncer"), settings) as server:
        try:
            postgres.wait_for(server, pooled)
            yield pooled
        finally:
            server.kill()
