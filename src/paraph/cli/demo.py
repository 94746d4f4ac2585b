"""`paraph demo`: proposals that are refused, signed, executed and proved, in a new example workspace."""

import json
import shlex
import shutil
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import typer

from paraph.cli.example import KEYS, ZONE, make_example
from paraph.domain.errors import Invalid
from paraph.domain.run import Run
from paraph.domain.states import State
from paraph.proof.verifier import verify_receipt
from paraph.signing.signers import ssh_signer
from paraph.terminal import Terminal, card, deciding, outcome
from paraph.terminal.events import list_events


class Demo:
    def __init__(self, out: Terminal, folder: Path) -> None:
        self.out, self.folder = out, folder
        self.gate = out.cleanup.enter_context(make_example(folder))
        self.runs: list[Run] = []

    def play(self) -> None:
        self.out.say(f"Made {self.folder}, with synthetic people, rooms and a service.")
        self.book()
        deployed = self.deploy()
        self.prove(deployed)
        paraph = f"paraph -w {shlex.quote(str(self.folder))}"
        self.heading("What to try next")
        if sys.prefix != sys.base_prefix and not shutil.which("paraph"):
            self.out.say(f"  . {shlex.quote(str(Path(sys.prefix, 'bin', 'activate')))}")
        self.out.answer(
            {"workspace": str(self.gate.workspace), "runs": self.runs},
            f"  {paraph} audit list",
            f'  {paraph} ask "a room for four tomorrow at 3pm for an hour" --as alice',
            f"  {paraph} audit who --action deploy",
            "  paraph demo --web    (sign a card with a passkey, in your browser)",
        )

    def book(self) -> None:
        day = self.gate.now().astimezone(ZoneInfo(ZONE)).date() + timedelta(days=7)
        room = {"resource_type": "room", "capacity": 10, "features": ["projector"]}
        self.heading("1. An agent proposes a booking that breaks its contract")
        try:
            self.propose("create_booking", room | {"start": f"{day}T16:00", "duration_minutes": 17})
        except Invalid as refusal:
            problems = (
                f"Refused: {each['field']}: {each['message']}" for each in refusal.details["problems"]
            )
            self.out.say(*problems, refusal.hint)

        self.heading("2. It proposes three hours. Alice confirms, and a manager signs")
        room |= {"start": f"{day}T16:00+08:00", "duration_minutes": 180}
        run = self.propose("create_booking", room, "A room for ten with a projector, three hours from 4 pm")
        run = self.report(self.sign(self.gate.confirm(run.id, "alice"), "carol", ask=True))
        if not self.out.json:
            list_events(self.out, self.gate.events(run=run.id), with_run=False)

        if run.state is State.SUCCEEDED:
            self.heading("3. Bob tries to cancel Alice's booking")
            self.report(
                self.gate.propose("cancel_booking", {"booking": run.result["booking"]}, proposer="bob")
            )

    def deploy(self) -> Run:
        self.heading("4. The agent proposes a build with failing tests for production")
        self.report(self.propose("deploy", self.build("failing-tests")))

        self.heading("5. A good build. Two release managers sign it")
        run = self.sign(self.propose("deploy", self.build("good")), "dave")
        deployed = self.report(self.sign(run, "carol", ask=True))

        self.heading("6. A build that passes its tests and then fails its health check")
        run = self.propose("deploy", self.build("unhealthy"))
        self.report(self.sign(self.sign(run, "dave"), "carol"))
        return deployed

    def prove(self, run: Run) -> None:
        self.heading("7. A receipt proves step 5 offline")
        receipt, trust = self.folder / "receipt.json", self.folder / "trust.json"
        receipt.write_bytes(self.gate.receipt(run.id))
        trust.write_bytes(self.gate.audit.trust())
        verified = verify_receipt(receipt.read_bytes(), trust.read_bytes())
        signers = " and ".join(each.statement.signer for each in verified.decisions)
        self.out.say(f"Verified: {verified.state}, decided by {signers}. Check it yourself:")
        self.out.say("  " + shlex.join(["paraph", "verify", str(receipt), "--trust", str(trust)]))

    def heading(self, text: str) -> None:
        self.out.say("", text, "=" * len(text))

    def build(self, name: str) -> Any:
        return json.loads((self.folder / "example-builds" / f"{name}.json").read_bytes())

    def propose(self, action: str, fields: Any, raw_request: str | None = None) -> Run:
        return self.gate.propose(action, fields, proposer="assistant", raw_request=raw_request)

    def sign(self, run: Run, person: str, *, ask: bool = False) -> Run:
        """With `ask`, the card is shown, and whoever is at the terminal decides as that person."""
        signer = ssh_signer(self.folder / KEYS / person)
        typed = run.brief.decisive.value if run.brief and run.brief.decisive else None
        if ask and self.out.interactive:
            self.out.say(f"You are {person}.")
            try:
                statement = self.gate.statement(run.id, person, "approve")
                typed, _ = deciding.read_and_agree(self.out, run, statement, None, None)
                return self.gate.approve(run.id, person, signer, typed=typed)
            except Invalid as mistyped:
                self.out.say(mistyped.message)
                return self.sign(run, person, ask=True)
            except typer.Abort:
                return self.gate.reject(run.id, person, "Declined in the demo", signer)
        if ask:
            card.show(self.out, run)
        self.out.say(f"{person} signs with their own key.")
        return self.gate.approve(run.id, person, signer, typed=typed)

    def report(self, run: Run) -> Run:
        self.runs.append(run)
        self.out.say(*outcome.standing(self.out, run))
        return run
