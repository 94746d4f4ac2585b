"""Running another program: no shell, few variables, and a time-out that ends all that it started."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

__all__ = ["GRACE_SECONDS", "Finished", "masked", "run"]

_INHERITED = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "TMPDIR", "TZ", "XDG_RUNTIME_DIR")
GRACE_SECONDS = 2
# Leads the process group, so that the time-out holds even if Paraph is killed meanwhile.
_WATCHDOG = """
import os, signal, sys
signal.signal(signal.SIGALRM, lambda *_: os.killpg(0, signal.SIGKILL))
signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))
child = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
sys.exit(status if status >= 0 else 128 - status)
"""


@dataclass(frozen=True)
class Finished:
    problem: str | None
    """How it failed, as in "exited with status 3". None if it did not."""
    out: bytes = b""
    err: bytes = b""
    cut: bool = False


def run(
    argv: Sequence[str],
    folder: Path,
    timeout: float,
    *,
    variables: Iterable[str] = (),
    limit: int = 2**18,
    keep_start: bool = False,
    watched: bool = False,
) -> Finished:
    """Run to the end, keeping the last `limit` bytes of each stream, or with `keep_start` the first."""
    program = shutil.which(folder / argv[0] if os.sep in argv[0] else argv[0])
    if program is None:
        return Finished(f"could not start: {argv[0]} is not a program here")
    watchdog = [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(timeout + GRACE_SECONDS)] if watched else []
    # Files and not pipes, which a daemon that the command leaves running would hold open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            process = subprocess.Popen(
                [*watchdog, os.fspath(program), *argv[1:]],
                cwd=folder,
                env={name: os.environ[name] for name in (*_INHERITED, *variables) if name in os.environ},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except OSError as error:
            return Finished(f"could not start: {error.strerror}")
        problem = _wait(process, timeout)
        cut = max(os.fstat(each.fileno()).st_size for each in (out, err)) > limit
        return Finished(problem, _part(out, limit, keep_start), _part(err, limit, keep_start), cut)


def _wait(process: subprocess.Popen[bytes], timeout: float) -> str | None:
    late = threading.Event()

    def end_group() -> None:
        late.set()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

    timer = threading.Timer(timeout, end_group)
    timer.daemon = True
    timer.start()
    status = process.wait()
    timer.cancel()
    if status and late.is_set():
        return f"was stopped after {timeout:g} s"
    return f"exited with status {status}" if status else None


def _part(file: IO[bytes], limit: int, start: bool) -> bytes:
    """Whole lines only, so that a cut cannot leave half of a secret where masking would miss it."""
    size = os.fstat(file.fileno()).st_size
    data = os.pread(file.fileno(), min(size, limit), 0 if start else max(0, size - limit))
    if size <= limit:
        return data
    return data[: data.rfind(b"\n") + 1] if start else data.partition(b"\n")[2]


def masked(data: bytes, secrets: Iterable[str]) -> str:
    """Output as text, without these secrets."""
    text = data.decode(errors="replace")
    lines = {line.strip() for secret in secrets for line in secret.splitlines()} - {""}
    for line in sorted(lines, key=len, reverse=True):
        text = text.replace(line, "***")
    return text
