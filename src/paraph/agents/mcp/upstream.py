"""One upstream server, for synchronous callers. It is started when needed, and again once it has died.

It is offered no roots, sampling or elicitation: with roots, a client could move a file server's bounds
without any gated call.
"""

import json
import math
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
from anyio.abc import TaskStatus
from anyio.from_thread import BlockingPortal
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import ValidationError

from paraph.agents.mcp.settings import UpstreamSettings
from paraph.domain.canonical import sha256
from paraph.domain.errors import Unavailable

T = TypeVar("T")
_PINNED = {"name", "title", "description", "input_schema", "output_schema", "annotations"}
_MOST_PAGES = 100
_RETRY_AFTER_SECONDS = 1
# A server that has just misbehaved gets this share of its usual time.
_SHORT_SHARE = 0.2


@dataclass(frozen=True)
class Listed:
    """A tool's definition, less what concerns parts of the protocol that the gateway does not carry."""

    tool: types.Tool = field(compare=False)
    pin: str

    @classmethod
    def of(cls, tool: types.Tool) -> "Listed":
        kept = tool.model_dump(mode="json", by_alias=True, include=_PINNED, exclude_none=True)
        pin = sha256(json.dumps(kept, sort_keys=True).encode())
        if kept.get("outputSchema", {}).get("type") != "object":
            kept.pop("outputSchema", None)  # The earlier revision knows no other kind.
        return cls(types.Tool.model_validate(kept), pin)


class NoAnswer(Exception):
    """A request got no result. Its text completes a sentence about the server."""

    def __init__(self, cause: str, *, refused: bool = False) -> None:
        super().__init__(cause)
        self.refused = refused
        """The server said that it would not take the request, so nothing was done."""


class Upstream:
    def __init__(
        self, name: str, settings: UpstreamSettings, workspace: Path, portal: BlockingPortal, inherit: bool
    ) -> None:
        """With `inherit`, its command gets this process's environment, as it would with no gateway."""
        self.name = name
        self.settings = settings
        self._folder = workspace / settings.cwd
        self._portal = portal
        self._inherit = inherit
        self._lock = threading.Lock()
        self._connection: tuple[Future[None], Client] | None = None
        self.last_tools: Mapping[str, Listed] = {}
        self._listed_at = -math.inf
        self._failure: tuple[float, str] | None = None
        self._suspect = False
        self._status = 0
        self._pending: dict[anyio.CancelScope, float] = {}

    def tools(self, max_age: float) -> Mapping[str, Listed]:
        """Its tools as they were at most `max_age` seconds ago. Raises `Unavailable`."""
        oldest = time.monotonic() - max_age
        if self._listed_at < oldest:
            with self._lock:
                resting = self._failure and time.monotonic() < self._failure[0] + _RETRY_AFTER_SECONDS
                if self._listed_at < oldest and not resting:
                    self._read_tools()
                if self._failure:
                    message = f"The MCP server {self.name} {self._failure[1]}."
                    raise Unavailable(
                        "upstream_unavailable", message, "Try again, or have its operator look."
                    )
        return self.last_tools

    def _read_tools(self) -> None:
        began = time.monotonic()
        try:
            listed = self._list()
        except NoAnswer as cause:
            self._failure = time.monotonic(), str(cause)
            return
        self.last_tools = {tool.name: Listed.of(tool) for tool in listed}
        self._listed_at, self._suspect, self._failure = began, False, None

    def _list(self) -> list[types.Tool]:
        if self._connection:
            try:
                return self._ask(_every_tool, _SHORT_SHARE if self._suspect else 1)
            except NoAnswer:
                if self._pending:
                    raise  # It may be busy with those calls, and a restart would cut them off.
                self._connection[0].cancel()
                self._connection = None
        try:
            self._connection = self._portal.start_task(self._hold)
        except Exception as error:
            raise NoAnswer(
                f"could not be {'used' if self.settings.url else 'started'}: it {self._explain(error)}"
            ) from error
        return self._ask(_every_tool)

    def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """Send one call, once. Raises `NoAnswer`."""
        # The session's own method: the client's sends a call again for some answers.
        return self._ask(lambda client: client.session.call_tool(tool, arguments))

    def _ask(self, request: Callable[[Client], Awaitable[T]], share: float = 1) -> T:
        if (connection := self._connection) is None:
            raise NoAnswer(self._failure[1] if self._failure else "is not running", refused=True)
        try:
            return self._portal.call(self._in_time, request, connection[1], self.settings.timeout * share)
        except (CancelledError, RuntimeError):  # How the portal says that it has stopped.
            raise NoAnswer("was stopped with its gateway") from None
        except NoAnswer:
            self._listed_at, self._suspect = -math.inf, True
            raise

    async def _in_time(self, request: Callable[[Client], Awaitable[T]], client: Client, seconds: float) -> T:
        with anyio.move_on_after(seconds) as scope:
            deadline = self._pending[scope] = scope.deadline
            try:
                return await request(client)
            except Exception as error:
                raise self._explain(error) from error
            finally:
                del self._pending[scope]
        if scope.deadline < deadline:
            raise NoAnswer("sent something that is not MCP, and then no answer")
        raise NoAnswer(f"did not answer within {seconds:g} s")

    async def _heard(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._listed_at = -math.inf
        elif isinstance(message, Exception):
            # It may be a stray line of logging, or all the answer that a call will get.
            soon = anyio.current_time() + self.settings.timeout * _SHORT_SHARE
            for scope, deadline in self._pending.items():
                scope.deadline = min(deadline, soon)

    async def _hold(self, *, task_status: TaskStatus[Client]) -> None:
        with anyio.fail_after(self.settings.timeout) as starting:
            async with Client(
                self._transport(), message_handler=self._heard, validate_tool_results=False, cache=None
            ) as client:
                starting.deadline = math.inf
                task_status.started(client)
                await anyio.sleep_forever()

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        settings = self.settings
        if settings.url:
            headers = {"Authorization": f"Bearer {_secret(settings.token_env)}"} if settings.token_env else {}
            hooks = {"response": [self._note_status]}
            async with (
                httpx2.AsyncClient(headers=headers, timeout=None, event_hooks=hooks) as http,
                streamable_http_client(
                    settings.url, http_client=http, keep_open_on_network_error=True
                ) as ends,
            ):
                yield ends
        else:
            inherited = [name for name in os.environ if self._inherit and not name.startswith("PARAPH_")]
            program, *arguments = settings.command
            env = {name: os.environ[name] for name in inherited} | {
                name: _secret(name) for name in settings.env
            }
            command = StdioServerParameters(command=program, args=arguments, env=env, cwd=self._folder)
            async with stdio_client(command) as ends:
                yield ends

    async def _note_status(self, response: httpx2.Response) -> None:
        """The library reports every failing status in the same words."""
        if response.request.method == "POST":
            self._status = response.status_code

    def _explain(self, error: BaseException) -> NoAnswer:
        """What went wrong, in words that hold neither an address nor a credential."""
        match error:
            case BaseExceptionGroup():
                return self._explain(error.exceptions[0])
            case NoAnswer():
                return error
            case TimeoutError():
                return NoAnswer(f"did not answer within {self.settings.timeout:g} s")
            case OSError():
                return NoAnswer(f"failed with {error.strerror!r} for {error.filename or 'its connection'}")
            case ConnectionClosedError() if isinstance(error.__cause__, httpx2.ConnectError):
                return NoAnswer("could not be reached", refused=True)
            case ConnectionClosedError():
                return NoAnswer("closed the connection")
            case MCPError() if self._status in (401, 403):
                return NoAnswer(f"refused the credentials ({self._status})")
            case MCPError():
                refused = error.code == types.INVALID_PARAMS
                return NoAnswer(f"answered with the error {error.message[:500]!r}", refused=refused)
            case ValidationError():
                return NoAnswer("gave an answer that is not valid MCP")
        return NoAnswer(f"gave an answer that the gateway cannot carry ({type(error).__name__})")


async def _every_tool(client: Client) -> list[types.Tool]:
    tools, cursor = [], None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            return tools
    raise NoAnswer(f"lists more than {_MOST_PAGES} pages of tools")


def _secret(variable: str) -> str:
    if not (value := os.environ.get(variable)):
        raise NoAnswer(f"needs the environment variable {variable}, which is not set")
    return value
