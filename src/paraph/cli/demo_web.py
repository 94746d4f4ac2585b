"""`paraph demo --web`: one link, from no passkey to a production deploy that waits for one more signature."""

import json
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from paraph.cli.example import KEYS, ZONE, make_example
from paraph.domain.run import Run
from paraph.facade import Gate
from paraph.identity import invitations
from paraph.signing.signers import ssh_signer
from paraph.terminal import Terminal
from paraph.web.server import Server

VISITOR = "carol"


def run(out: Terminal, folder: Path, port: int) -> None:
    """Make the example workspace in `folder`, print the link, and serve until interrupted."""
    make_example(folder).close()
    with Gate.open(folder, inline=False) as gate, Server(gate, port=port) as server:
        # The invitation comes first, because its key signs only what is proposed after it.
        invited = invitations.invite(gate, VISITOR, next="/inbox/first", origin=server.origin)
        waiting = propose_examples(gate)
        out.answer(
            {"url": invited.url, "run": waiting.id, "workspace": str(gate.workspace)},
            f"You are {VISITOR}, a synthetic release manager. An agent has proposed a deploy to production,",
            "and dave has signed it. Open this link, create a passkey, and give the second signature:",
            "",
            f"  {invited.url}",
            "",
            "Ctrl-C stops the server.",
        )
        sys.stdout.flush()
        with suppress(KeyboardInterrupt):
            server.wait()


def propose_examples(gate: Gate) -> Run:
    """Put a long booking and a half-signed deploy in the visitor's inbox, and return the deploy."""
    day = gate.now().astimezone(ZoneInfo(ZONE)) + timedelta(days=2)
    start = day.replace(hour=13, minute=0, second=0, microsecond=0)
    room = {"resource_type": "room", "start": start.isoformat(), "duration_minutes": 240, "capacity": 10}
    booking = gate.propose("create_booking", room | {"title": "Quarterly planning"}, proposer="bob")
    gate.confirm(booking.id, "bob")

    build = json.loads((gate.workspace / "example-builds" / "good.json").read_bytes())
    build.pop("action", None)
    deploy = gate.propose("deploy", build, proposer="assistant")
    return gate.approve(deploy.id, "dave", ssh_signer(gate.workspace / KEYS / "dave"), typed=build["version"])
