"""Executing runs in the background, so that no request waits for a tool."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from paraph.ops.runner import Runner


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    runner = app.state.runner = Runner(app.state.gate, app.state.chores)
    thread = threading.Thread(target=runner.run, name="paraph-runner", daemon=True)
    thread.start()
    try:
        yield
    finally:
        runner.stop()
        await asyncio.to_thread(thread.join)
