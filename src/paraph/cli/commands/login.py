"""Connecting this machine to a team's server."""

import re
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paraph.domain.errors import ParaphError, Unavailable
from paraph.terminal import Terminal, terminal

if TYPE_CHECKING:
    from paraph.agents.client import Client

app = typer.Typer()
_POLL_SECONDS = 1.0


@app.command()
def login(
    context: typer.Context,
    url: Annotated[str, typer.Argument(help="The team's server, such as https://paraph.example.com.")],
    name: Annotated[str, typer.Option(help="What to call the agent. Its id is NAME@YOU.")] = "agent",
) -> None:
    """Get a token for an agent of your own. You approve it in the browser."""
    from paraph.agents.client import Client
    from paraph.agents.logins import stored_token

    out = terminal(context)
    file = log_in(out, url, name)
    with Client(url, stored_token(url)) as client:
        me = client.me()
    out.answer(
        {"agent": me.principal.id, "token_file": file} | me.token.model_dump(),
        f"Connected {me.principal.id} until {me.token.expires_at.date()}. Its token is in {file}.",
        f"Commands and Client() use it once you run: export PARAPH_URL={url}",
    )


def log_in(out: Terminal, url: str, name: str = "agent") -> Path:
    """Have a person approve a new token in their browser, and return the file that then holds it."""
    import webbrowser

    from paraph.agents.client import Client
    from paraph.agents.client_answers import parsed
    from paraph.agents.logins import store_token
    from paraph.domain.token import LoginLink, new_secret, secret_digest

    secret = new_secret()
    host = re.sub(r"[^A-Za-z0-9._-]", "-", socket.gethostname())[:64] or "unnamed"
    machine = {"digest": secret_digest(secret), "name": name, "host": host}
    with Client(url, secret, timeout=30) as client:
        link = parsed(LoginLink, client.request("POST", "/logins", json=machine).json())
        out.say(f"Open {link.url}", f"and type the code {link.code}", "Waiting for you to approve it…")
        sys.stdout.flush()
        if out.interactive and link.url.startswith(("https://", "http://")):
            with suppress(webbrowser.Error):
                webbrowser.open(link.url)
        until = time.monotonic() + link.seconds
        while not _approved(client):
            if time.monotonic() > until:
                raise ParaphError("login_expired", "Nobody approved it in time.", "Run the command again.")
            time.sleep(_POLL_SECONDS)
    return store_token(url, secret)


def _approved(client: "Client") -> bool:
    try:
        client.me()
    except ParaphError as error:
        # The server may be restarting. The link outlives that.
        if error.code == "invalid_token" or isinstance(error, Unavailable):
            return False
        raise
    return True
