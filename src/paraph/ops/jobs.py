"""procrastinate's workers, bringing a process its duties on PostgreSQL."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any, Self

import procrastinate
import psycopg
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.worker import Worker

from paraph.domain.states import State
from paraph.ops.duties import Duties, log_failure, logging_errors, pause
from paraph.store.postgres import PostgresDatabase
from paraph.store.postgres_jobs import TASK, queue_of

# No action can have this name.
_UPKEEP = "(upkeep)"
_EVERY_TWO_SECONDS = "* * * * * */2"


class _NotYet(Exception):
    pass


class _BackOff(procrastinate.BaseRetryStrategy):
    """A job lasts for as long as its run needs it, and the run's deadline ends that."""

    def get_retry_decision(self, *, exception: BaseException, job: Job) -> procrastinate.RetryDecision:
        seconds = pause(State(str(job.task_kwargs["state"])), job.attempts)
        return procrastinate.RetryDecision(retry_in={"milliseconds": round(1000 * seconds)})


class JobWorker:
    """Takes jobs from the time it is entered until it is left. Their tools run on `pool`, and outlive it."""

    def __init__(self, duties: Duties, pool: Executor, threads: int) -> None:
        database = duties.gate.database
        assert isinstance(database, PostgresDatabase)
        self._duties = duties
        self._pool = pool
        self._threads = threads
        self._database = database
        self._lease = duties.gate.settings.lease_seconds
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="paraph-jobs")

    def __enter__(self) -> Self:
        # They would tell of every lost connection and every skipped tick, which `_supervise` says once.
        for name in ("procrastinate", "psycopg", "psycopg.pool"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _supervise(self) -> None:
        """A procrastinate worker ends when it loses the database, or wakes to find itself presumed dead."""
        while not self._stopping.is_set():
            try:
                asyncio.run(self._work())
            except (ConnectorException, psycopg.Error) as error:
                cause = str(error.__cause__ or error).partition("\n")[0]
                log_failure(self._database.unavailable(cause))
            except Exception as error:
                log_failure(error)
            self._stopping.wait(1)

    async def _work(self) -> None:
        async with self._app().open_async() as app:
            shared: dict[str, Any] = {
                "delete_jobs": "always",
                "install_signal_handlers": False,
                "fetch_job_polling_interval": 1,
                "update_heartbeat_interval": self._lease / 3,
                "stalled_worker_timeout": self._lease,
                # Only the waiting for a tool is given up. Its thread carries on, and records the outcome.
                "shutdown_graceful_timeout": 0.1,
                "worker_middleware": [_stop_if_unacknowledged],
            }
            queues = self._queues()
            # Upkeep has a worker of its own, so that long tools cannot hold it up.
            workers = [
                Worker(app, queues, concurrency=self._threads, **shared),
                Worker(app, [_UPKEEP], listen_notify=False, **shared),
            ]
            running = [asyncio.create_task(worker.run()) for worker in workers]  # type: ignore[no-untyped-call]
            while not self._stopping.is_set() and queues == self._queues():
                ended, _ = await asyncio.wait(running, timeout=0.1)
                if ended:
                    break
            for task in running:
                task.cancel()
            for result in await asyncio.gather(*running, return_exceptions=True):
                if isinstance(result, Exception):
                    raise result

    def _queues(self) -> list[str]:
        """Actions may be registered at any time, and the workers then start anew."""
        held = {*self._duties.actions(State.READY), *self._duties.actions(State.UNKNOWN)}
        return sorted(map(queue_of, held)) or ["(none)"]

    def _app(self) -> procrastinate.App:
        connector = procrastinate.PsycopgConnector(
            kwargs=self._database.parameters, configure=_autocommit, min_size=1, max_size=3, timeout=5
        )
        app = procrastinate.App(connector=connector, periodic_defaults={"max_delay": 2})

        @app.task(name=TASK, retry=_BackOff())
        async def advance(run: str, state: str) -> None:
            try:
                done = await asyncio.wrap_future(self._pool.submit(self._duties.advance, run, State(state)))
            except Exception as error:
                log_failure(error)
                raise
            if not done:
                raise _NotYet

        @app.periodic(cron=_EVERY_TWO_SECONDS)
        @app.task(name="paraph.upkeep", queue=_UPKEEP, queueing_lock=_UPKEEP)
        async def upkeep(timestamp: int) -> None:
            await asyncio.to_thread(logging_errors, self._duties.upkeep)
            await self._take_over(app)

        return app

    async def _take_over(self, app: procrastinate.App) -> None:
        """Offer dead workers' jobs again. One whose run was claimed finds nothing to do."""
        jobs = app.job_manager
        for job in await jobs.get_stalled_jobs(seconds_since_heartbeat=self._lease):
            # Its worker may have woken and finished it meanwhile.
            with suppress(ConnectorException):
                if job.task_name == TASK:
                    await jobs.retry_job(job)
                else:
                    await jobs.finish_job(job, procrastinate.jobs.Status.FAILED, delete_job=True)


async def _autocommit(connection: psycopg.AsyncConnection[Any]) -> None:
    """So that a frozen worker holds no lock on a job's row."""
    await connection.set_autocommit(True)


async def _stop_if_unacknowledged(
    call_next: Callable[[], Awaitable[Any]], _: procrastinate.JobContext, worker: Worker
) -> Any:
    """A job whose end could not be stored would stay with this worker for as long as the worker lives."""

    def check(job: asyncio.Task[Any]) -> None:
        if not job.cancelled() and job.exception():
            worker.stop()  # type: ignore[no-untyped-call]

    if job := asyncio.current_task():
        job.add_done_callback(check)
    return await call_next()
