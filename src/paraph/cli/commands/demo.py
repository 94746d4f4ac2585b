"""The demo."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from paraph.terminal import terminal

app = typer.Typer()


@app.command()
def demo(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Default: a new paraph-demo.")
    ] = None,
    web: Annotated[bool, typer.Option("--web", help="Serve a waiting card, to sign with a passkey.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For --web. 0 takes any free port.")] = 0,
) -> None:
    """Watch proposals be refused, signed, executed and proved."""
    names = (Path("paraph-demo" + (f"-{number}" if number > 1 else "")) for number in count(1))
    folder = folder or next(name for name in names if not name.exists())
    if web:
        from paraph.cli import demo_web

        demo_web.run(terminal(context), folder, port)
    else:
        from paraph.cli.demo import play

        play(terminal(context), folder)
