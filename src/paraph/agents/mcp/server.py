"""The gateway as an MCP server. It carries tools and nothing else, and no tool decides on a run."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from mcp import MCPError, stdio_server, types
from mcp.server import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from paraph.agents.mcp import answers
from paraph.agents.mcp.caller import Caller
from paraph.agents.mcp.calls import Calls
from paraph.agents.mcp.toolbox import Toolbox
from paraph.domain.errors import ParaphError
from paraph.domain.run import Run
from paraph.domain.states import ASKING
from paraph.facade import Gate

Request = ServerRequestContext[Any]
_THREADS = 64
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_INSTRUCTIONS = (
    "These tools pass through Paraph. A call that needs a person answers 'Not executed' with a link: give "
    "the user that link, and when they have decided, repeat the call with the same arguments. It runs once."
)


@contextmanager
def open_server(
    gate: Gate, toolbox: Toolbox, caller: Callable[[Request], Caller], origin: Callable[[], str], wait: float
) -> Iterator[Server[Any]]:
    """`origin` gives the start of links, and may block. Calls that have begun are left to finish."""
    with ThreadPoolExecutor(_THREADS, thread_name_prefix="paraph-mcp") as threads:
        handlers = _Handlers(Calls(gate, toolbox, threads), caller, origin, wait)
        yield Server(
            "paraph",
            version=version("paraph"),
            instructions=_INSTRUCTIONS,
            on_list_tools=handlers.list_tools,
            on_call_tool=handlers.call_tool,
            # Nothing here is routed by header, so the library need not list the tools for each call.
            get_tool_input_schema=lambda _: None,
        )


@dataclass(frozen=True)
class _Handlers:
    calls: Calls
    caller: Callable[[Request], Caller]
    origin: Callable[[], str]
    wait: float

    async def list_tools(self, _: Request, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await self.calls.on_thread(self.calls.toolbox.tools))

    async def call_tool(
        self, request: Request, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        calls = self.calls
        try:
            run = await calls.on_thread(calls.begin, self.caller(request), call.name, call.arguments or {})
        except ParaphError as error:
            return answers.refusal(error)
        offer = None
        # What the client answers to the offer of a link approves nothing, so it is never read.
        if run.state in ASKING and call.request_state is None and _opens_links(request):
            page = types.ElicitRequestURLParams(
                message=f"{call.name} needs a decision.", url=await asyncio.to_thread(self._link, run)
            )
            if request.protocol_version in MODERN_PROTOCOL_VERSIONS:
                asked: types.InputRequests = {"card": types.ElicitRequest(params=page)}
                return types.InputRequiredResult(input_requests=asked, request_state=run.id)
            offer = asyncio.create_task(_offer(request, page, run))
        try:
            run = await calls.follow(run, self.wait)
            return answers.success(calls.gate, run) or await asyncio.to_thread(self._account, run)
        except ParaphError as error:
            return answers.lost_sight(run, error)
        finally:
            if offer:
                offer.cancel()

    def _link(self, run: Run) -> str:
        return f"{self.origin()}/runs/{run.id}"

    def _account(self, run: Run) -> types.CallToolResult:
        return answers.account(self.calls.gate, run, self._link(run))


def _opens_links(request: Request) -> bool:
    able = request.session.client_capabilities
    return bool(able and able.elicitation and able.elicitation.url is not None)


async def _offer(request: Request, page: types.ElicitRequestURLParams, run: Run) -> None:
    with suppress(MCPError):
        await request.session.elicit_url(page.message, page.url, run.id, request.request_id)


def serve_stdio(server: Server[Any]) -> None:
    """Until the client closes standard input or sends a signal. A second signal ends the process at once."""
    ended = threading.Event()

    def stop(*_: object) -> None:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        ended.set()

    async def serve() -> None:
        try:
            async with stdio_server() as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        except* BrokenPipeError:
            pass  # The client left before its answer.
        finally:
            ended.set()

    for number in _SIGNALS:
        signal.signal(number, stop)
    # The library's read of standard input cannot be cancelled, so this thread may be left behind.
    threading.Thread(target=asyncio.run, args=(serve(),), name="paraph-stdio", daemon=True).start()
    ended.wait()
