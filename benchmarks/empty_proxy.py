"""The gateway's peer in `scripts/bench agents`: `python empty_proxy.py COMMAND…` only forwards."""

import asyncio
import sys

from mcp import Client, StdioServerParameters, stdio_server
from mcp.server.lowlevel import Server


async def main() -> None:
    command = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:])
    async with Client(command, validate_tool_results=False) as upstream, stdio_server() as ends:
        server = Server(
            "empty",
            on_list_tools=lambda *_: upstream.list_tools(),
            on_call_tool=lambda _, call: upstream.session.call_tool(call.name, call.arguments),
        )
        await server.run(*ends, server.create_initialization_options())


asyncio.run(main())
