"""One `paraph run`: propose, wait, claim, run the command, and report."""

import hashlib
import secrets
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from paraph import Conflict, ParaphError, Run, State
from paraph.packs.shell import child, surroundings
from paraph.packs.shell.contracts import ACTION
from paraph.packs.shell.status import NOT_RUN
from paraph.sdk.actions import WAITING, visible
from paraph.sdk.commands import Terminal
from paraph.sdk.waiting import Progress, Stop, patiently, standing, to_the_end

_SAME_WORK = ("argv", "commit", "files")
"""What a retry under one key must share. Its host, its folder and its preview may differ."""


@dataclass
class Job:
    out: Terminal
    proposer: str
    requester: str | None
    proposal: dict[str, Any]
    progress: Progress = field(default_factory=Progress)

    def carry_out(self, key: str | None) -> tuple[Run, int]:
        """The run as it ended, and the status to exit with."""
        with Stop(*child.STOPPING) as stop:
            run = self._under_key(key) if key is not None else self._without_key()
            if run.state in WAITING and run.state is not State.READY:
                self._say(f"Waiting for a signature: {self.out.link(run.id)}", *standing(self.out, run))
            run = to_the_end(self.out, run, None, stop, self.proposer)
            if run.state is State.READY:
                with suppress(_Lost):
                    return self._execute(run, stop)
                run = to_the_end(self.out, self.out.either.get(run.id), None, stop, self.proposer)
        earlier = run.result.get("exit_status") if isinstance(run.result, dict) else None
        if isinstance(earlier, int) and 0 <= earlier < 256:
            self._say(f"It already ran as {run.id}, with status {earlier}, and was not run again.")
            return run, earlier
        started = run.state in (State.EXECUTING, State.UNKNOWN, State.SUCCEEDED)
        why = "An earlier attempt started the command, so it was not run again."
        self._say(why if started else "The command was not run.", *standing(self.out, run))
        return run, NOT_RUN

    def _propose(self, key: str | None, supersedes: str | None = None) -> Run:
        return self.out.either.propose(
            ACTION,
            self.proposal,
            proposer=self.proposer,
            requester=self.requester,
            key=key,
            supersedes=supersedes,
        )

    def _without_key(self) -> Run:
        """It joins the same command where that still waits. Once that has run, this is a new request."""
        run = self._propose(None)
        ran = run.state in (State.SUCCEEDED, State.FAILED)
        return self._propose(secrets.token_hex(16)) if ran else run

    def _under_key(self, key: str) -> Run:
        """The run that has this key or, if that can never start, its successor, whose key follows from it."""
        seen: set[str] = set()
        replaced = None
        while True:
            try:
                run, elsewhere = self._propose(key, replaced), False
            except Conflict as conflict:
                if conflict.code != "key_conflict":
                    raise
                run, elsewhere = self.out.either.get(conflict.details["run"]), True
                if not (_dropped(run) or run.state is State.DENIED or self._same_work(run)):
                    raise
            # A card that waits for an earlier attempt names that attempt's host, so it is replaced.
            replaced = run.id if elsewhere and run.state in WAITING else None
            if run.id in seen or not (replaced or _dropped(run) or (elsewhere and run.state is State.DENIED)):
                return run
            seen.add(run.id)
            key = "after-" + hashlib.sha256(f"{key} {run.id}".encode()).hexdigest()[:40]

    def _same_work(self, run: Run) -> bool:
        earlier = run.brief.intent if run.brief and run.action == ACTION else {}
        return all(earlier.get(name) == self.proposal[name] for name in _SAME_WORK)

    def _execute(self, run: Run, stop: Stop) -> tuple[Run, int]:
        claim = self._claim(run)
        status, failure = NOT_RUN, "It was stopped before it started."
        # What runs is always our own argv, so no server can make this machine run something else.
        if claim.intent != self.proposal:
            failure = "What was approved is not what this process proposed, so nothing was started."
        elif not stop.received:
            try:
                with self._renewing(claim):
                    status = child.run(self.proposal["argv"], run.id, 2 if self.out.json else None)
                failure = f"The command exited with status {status}. It may have done part of its work."
                return self._report(run, claim, failure if status else "", {"exit_status": status}), status
            except OSError as error:
                failure = f"It could not be started: {error.strerror}."
        self._say(f"The command was not run. {failure}")
        return self._report(run, claim, failure, None), status

    def _claim(self, run: Run) -> Any:
        """A claim succeeds once, so repeating one whose answer was lost starts nothing."""
        paths = [each["path"] for each in self.proposal["files"]]

        def claim() -> Any:
            return self.out.either.delegated.claim(
                run.id, self.proposer, observed=surroundings.look_again(paths)
            )

        try:
            return patiently(claim, self.progress)
        except Conflict:
            if self.out.either.get(run.id).state is State.READY:
                raise
            raise _Lost from None

    @contextmanager
    def _renewing(self, claim: Any) -> Iterator[None]:
        over = threading.Event()

        def renew() -> None:
            while not over.wait(claim.lease_seconds / 3):
                with suppress(ParaphError):
                    self.out.either.delegated.renew(claim.run, claim.attempt)

        threading.Thread(target=renew, name=f"lease-{claim.run}", daemon=True).start()
        try:
            yield
        finally:
            over.set()

    def _report(self, run: Run, claim: Any, failure: str, result: Any) -> Run:
        def report() -> Run:
            state: Any = "FAILED" if failure else "SUCCEEDED"
            return self.out.either.delegated.report(
                run.id, claim.attempt, state, result=result, message=failure
            )

        try:
            return patiently(report, self.progress)
        except ParaphError as error:  # The command has run, so the caller must still get its status.
            self._say(f"The outcome could not be reported, so {run.id} will be UNKNOWN. {error.message}")
            return run.model_copy(update={"state": State.EXECUTING})

    def _say(self, *lines: str) -> None:
        """Standard output belongs to the command."""
        for line in lines:
            print(visible(line), file=sys.stderr, flush=True)


class _Lost(Exception):
    """The run went stale at the claim, or another process claimed it."""


def _dropped(run: Run) -> bool:
    """It ended before it started, and nobody said no to it."""
    refused = any(each.statement.decision not in ("confirm", "approve") for each in run.decisions)
    return run.state in (State.CANCELLED, State.EXPIRED, State.STALE) and not (refused or run.edit)
