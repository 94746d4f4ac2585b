"""Running the command as if Paraph were not in front of it."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


def run(argv: Sequence[str], run_id: str, stdout: int | None) -> int:
    """Its exit status as a shell gives it: 128 and the number, if a signal ended it."""
    early: list[int] = []
    child: subprocess.Popen[bytes] | None = None

    def pass_on(number: int, _: object) -> None:
        if child is None:
            early.append(number)
        elif not (number in _FROM_THE_KEYBOARD and _has_the_terminal()):
            # The terminal has sent it Ctrl-C already, and some programs take a second one as "force".
            child.send_signal(number)

    heeded = [
        each
        for each in (*STOPPING, signal.SIGUSR1, signal.SIGUSR2)
        if signal.getsignal(each) != signal.SIG_IGN
    ]
    usual = {each: signal.signal(each, pass_on) for each in heeded}
    try:
        # Descriptors that the caller passed stay open, for arguments such as <(…).
        child = subprocess.Popen(
            argv, env=os.environ | {"PARAPH_RUN": run_id}, stdout=stdout, close_fds=False
        )
        for number in early:
            child.send_signal(number)
        status = child.wait()
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def _has_the_terminal() -> bool:
    with suppress(OSError), open(os.ctermid(), "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
