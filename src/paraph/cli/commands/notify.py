"""Trying the settings under [notify]."""

import json
import secrets
from datetime import UTC, datetime
from typing import Annotated

import typer

from paraph.domain.errors import NotFound
from paraph.terminal import terminal

app = typer.Typer()
notify = typer.Typer(help="Notifications by mail, chat and webhook.")
app.add_typer(notify, name="notify")


@notify.command()
def test(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A channel, a webhook, or a person to mail.")],
) -> None:
    """Send a test message now."""
    from paraph.domain.canonical import iso
    from paraph.web.notify.senders import Senders
    from paraph.web.notify.settings import NotifySettings

    out = terminal(context)
    settings = out.gate.settings.section("notify", NotifySettings)
    addresses = {each.id: each.email for each in out.gate.people.everyone() if settings.mail_url_env}
    title, body = "[Paraph] Test", f"Notifications from {out.gate.settings.origin} arrive here."
    if name in settings.channels:
        Senders(settings).channel(name, title, body)
    elif name in settings.webhooks:
        payload = json.dumps({"type": "test", "timestamp": iso(datetime.now(UTC)), "data": {}})
        Senders(settings).webhook(name, f"msg_test_{secrets.token_hex(8)}", payload)
    elif address := addresses.get(name):
        Senders(settings).mail(address, title, body)
    else:
        raise NotFound(
            "unknown_destination",
            f"{name[:64]!r} is no channel or webhook under [notify], and nobody whom it can mail.",
            "Mail needs `mail_url_env` there, and the person's address.",
        )
    out.answer({"sent": name}, f"Sent to {name}.")
