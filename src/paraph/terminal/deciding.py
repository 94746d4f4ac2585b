"""Showing a card and having a person say that they read it. There is no way to say so unseen."""

import typer

from paraph.domain.errors import Conflict, Invalid
from paraph.domain.run import Run
from paraph.domain.statement import Statement
from paraph.domain.text import visible
from paraph.terminal import card
from paraph.terminal.console import Terminal

_SHORTEST_DIGEST = 8


def read_and_agree(
    out: Terminal, run: Run, statement: Statement, digest: str | None, typed: str | None
) -> str | None:
    """Returns the decisive value as it was typed. Raises unless the person agreed to this very brief."""
    if statement.brief != run.brief_digest:
        raise Conflict("brief_mismatch", "The statement is for another brief.", "Nothing was signed.")
    if digest is not None:
        named = digest.strip().lower().removeprefix("sha256:")
        if len(named) < _SHORTEST_DIGEST or not run.brief_digest.startswith(named):
            raise Conflict(
                "brief_mismatch",
                f"That is not the digest of the brief of {run.id}.",
                f"Read it with `paraph show {run.id} --full`, and give {_SHORTEST_DIGEST} or more digits.",
            )
        return typed
    card.show(out, run)
    if not out.interactive:
        raise Invalid(
            "digest_needed",
            "There is no terminal to ask at.",
            "Read the card, then name its brief with --digest DIGEST.",
        )
    brief = run.brief
    if brief and statement.decision not in ("reject", "request_changes"):
        card.open_cut_values(out, brief)
    if brief and brief.decisive and statement.decision == "approve" and typed is None:
        typed = typer.prompt(f"Type the {visible(brief.decisive.label)} to continue", err=True)
    typer.confirm(visible(f"{statement.name}: “{statement.meaning}”"), default=False, abort=True, err=True)
    return typed
