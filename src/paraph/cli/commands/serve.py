"""The server."""

import signal
import sys
from typing import Annotated

import typer

from paraph.terminal import terminal

app = typer.Typer()


@app.command()
def serve(
    context: typer.Context,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="Default: 8750. 0 is any free port.")
    ] = None,
    host: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Default: loopback.")] = None,
) -> None:
    """Serve the inbox and the API, and execute runs as they become READY."""
    from paraph.facade import Gate
    from paraph.web.server import Server

    out = terminal(context)
    gate = out.cleanup.enter_context(Gate.open(out.workspace, inline=False))
    gate.catalog.policy()
    server = Server(gate, host=host, port=port)

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        server.stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    steps = ["People log in with a passkey, which they enrol at a link from `paraph people invite ID`."]
    if server.origin != gate.settings.origin:
        steps.append(f"Other commands still link to {gate.settings.origin}, the `origin` in paraph.toml.")
    with server:
        out.answer(
            {"url": server.origin, "host": server.host, "port": server.port},
            f"Serving {server.origin} (listening on {server.host}, port {server.port}). Ctrl-C stops.",
            *steps,
        )
        sys.stdout.flush()
        server.wait()
