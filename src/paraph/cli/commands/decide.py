"""A person's decisions."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paraph.domain.states import State
from paraph.terminal import As, RunId, terminal

if TYPE_CHECKING:
    from paraph.domain.statement import Choice

app = typer.Typer()

_KEY = typer.Option("--ssh-key", metavar="FILE", help="Your private key, or the .pub of a key in ssh-agent.")
Key = Annotated[Path, _KEY]
OptionalKey = Annotated[Path | None, _KEY]
Digest = Annotated[str | None, typer.Option(help="Without a terminal: the digest of the brief you read.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="The proposer is told this.")]
Comment = Annotated[str, typer.Option(metavar="TEXT", help="Becomes part of what you sign.")]


class Finding(StrEnum):
    DONE = "done"
    NOT_DONE = "not-done"


def _decide(
    context: typer.Context,
    id: str,
    person: str,
    choice: "Choice",
    key: Path | None,
    digest: str | None,
    comment: str = "",
    typed: str | None = None,
) -> None:
    from paraph.signing.signers import ssh_signer
    from paraph.terminal import deciding, outcome

    out = terminal(context)

    def passphrase() -> str:
        return str(typer.prompt("Passphrase of the key", hide_input=True, err=True))

    statement = out.gate.statement(id, person, choice, comment=comment)
    signer = ssh_signer(key, passphrase if out.interactive else None) if key else None
    typed = deciding.read_and_agree(out, out.gate.get(id), statement, digest, typed)
    if digest is None:
        # A statement is good for ten minutes, and reading may have taken longer.
        statement = out.gate.statement(id, person, choice, comment=comment)
    run = out.gate.submit(statement, signer.sign(statement.to_bytes()) if signer else None, typed=typed)
    meant = {"reject": State.REJECTED, "request_changes": State.CANCELLED, "settle_failed": State.FAILED}
    outcome.report(out, run, run.state if choice == "countersign" else meant.get(choice, State.SUCCEEDED))


@app.command()
def confirm(
    context: typer.Context, run: RunId, actor: As, key: OptionalKey = None, digest: Digest = None
) -> None:
    """Say that a run proposed for you is what you meant."""
    _decide(context, run, actor, "confirm", key, digest)


@app.command()
def approve(
    context: typer.Context,
    run: RunId,
    actor: As,
    key: Key,
    digest: Digest = None,
    typed: Annotated[str | None, typer.Option("--type", metavar="VALUE", help="The decisive value.")] = None,
    comment: Comment = "",
) -> None:
    """Sign a run's card with your own key."""
    _decide(context, run, actor, "approve", key, digest, comment, typed)


@app.command()
def reject(
    context: typer.Context,
    run: RunId,
    actor: As,
    reason: Reason,
    key: OptionalKey = None,
    digest: Digest = None,
) -> None:
    """Refuse a run, for good."""
    _decide(context, run, actor, "reject", key, digest, reason)


@app.command()
def send_back(
    context: typer.Context,
    run: RunId,
    actor: As,
    reason: Reason,
    key: OptionalKey = None,
    digest: Digest = None,
) -> None:
    """Ask for changes. The revised proposal's card shows what changed."""
    _decide(context, run, actor, "request_changes", key, digest, reason)


@app.command()
def countersign(
    context: typer.Context, run: RunId, actor: As, key: Key, digest: Digest = None, comment: Comment = ""
) -> None:
    """Sign, after its effect, a run that policy wants reviewed."""
    _decide(context, run, actor, "countersign", key, digest, comment)


@app.command()
def settle(
    context: typer.Context,
    run: RunId,
    finding: Finding,
    actor: As,
    key: Key,
    digest: Digest = None,
    comment: Comment = "",
) -> None:
    """Sign for what became of a run whose outcome is UNKNOWN."""
    choice: Choice = "settle_succeeded" if finding is Finding.DONE else "settle_failed"
    _decide(context, run, actor, choice, key, digest, comment)
