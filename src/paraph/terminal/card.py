"""The card in a terminal of 80 by 24."""

import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from rich.console import Console
from rich.table import Table
from rich.text import Text

from paraph.domain import card
from paraph.domain.brief import Brief
from paraph.domain.run import Run
from paraph.domain.statement import Decision
from paraph.domain.text import span, visible
from paraph.domain.verdict import REQUESTER, Requirement, of_kind
from paraph.terminal.console import Terminal

WIDTH = 80
_ALARM = "bold red"


def _console(out: Terminal) -> Console:
    console = Console(file=sys.stderr if out.json else sys.stdout, highlight=False)
    console.width = min(console.width, WIDTH)
    return console


def _unpadded(text: str) -> str:
    """Padding would let a value push its own words to the start of a line."""
    return re.sub(r"\s{3,}", lambda run: f" ‹{len(run[0])} spaces› ", text)


def draw(
    out: Terminal,
    brief: Brief,
    digest: str,
    status: str,
    decisions: Sequence[Decision] = (),
    *,
    signatures: bool = True,
    parent: str | None = None,
) -> None:
    """Print a card. `status` stands in its top right corner."""
    console = _console(out)
    rule = Text("─" * console.width, "dim")
    what, *rest = card.lines(brief)
    head = Table.grid(expand=True, padding=(0, 0, 0, 2))
    head.add_column(ratio=1, overflow="fold")
    head.add_column(justify="right", no_wrap=True)
    # A proposer's words never head the card, where they could wrap into a line of their own.
    rest = [what, *rest] if what.claimed else rest
    head.add_row(Text(brief.action, "bold") if what.claimed else _value(what, "bold"), Text(status, "bold"))
    who = brief.proposer + (f" for {brief.requester}" if brief.requester != brief.proposer else "")
    head.add_row(Text(f"Proposed by {who}"), Text(f"brief {digest[:12]}", "dim"))

    rows = Table.grid(padding=(0, 1, 0, 0))
    rows.add_column(min_width=8, max_width=12, overflow="fold")
    rows.add_column(width=1)
    rows.add_column(overflow="fold")
    for line in rest:
        mark = "!" if line.warning else "*" if line.changed else ""
        rows.add_row(Text(line.label, "bold"), Text(mark, _ALARM), _value(line))

    alerts = [Text("! " + ". ".join(card.alerts(brief)), _ALARM)] if card.alerts(brief) else []
    body = [rule, rows] if rest else []
    foot = [
        Text(line)
        for line in (*_foot(brief, decisions, parent), *(_signatures(decisions) if signatures else ()))
    ]
    for part in (rule, *alerts, head, *body, *([rule, *foot] if foot else []), rule):
        console.print(part)


def _value(line: card.Line, style: str = "") -> Text:
    text = "unknown" if line.text is None else _isolated(_unpadded(line.text)) + ("…" if line.whole else "")
    if line.claimed:
        # The mark comes first, where the proposer's own text cannot stand.
        value = Text.assemble(("claimed ", "yellow"), (f"“{text}”", f"italic {style}"))
    else:
        value = Text(text, _ALARM if line.warning else style)
    if line.whole:
        value.append(f" [cut: {line.size:,} characters]", _ALARM)
    if line.source:
        value.append(f"  ({card.excerpt(line.source, 30)})", "dim")
    if line.changed:
        value.append(f"  [changed; was {_isolated(line.was or 'absent')}]", "bold yellow")
    return value


def _isolated(text: str) -> str:
    """Keeps right-to-left text from reordering what stands beside it."""
    reorders = any(unicodedata.bidirectional(char) in ("R", "AL") for char in text)
    return f"\u2068{text}\u2069" if reorders else text


def _foot(brief: Brief, decisions: Sequence[Decision], parent: str | None) -> Iterator[str]:
    if parent:
        yield f"Decided as part of {parent}."
    if previous := brief.supersedes:
        fields = f" Changed: {', '.join(previous.fields)}." if previous.fields else ""
        yield visible(f"Replaces {previous.run}. {card.excerpt(previous.reason, 100)}{fields}")
    signed = len({each.statement.signer for each in decisions if each.statement.decision == "approve"})
    approvals = of_kind(brief.requirements, "approve")
    asks: dict[str, list[str]] = {}
    for each in brief.requirements:
        count = f" ({min(signed, each.quorum)}/{each.quorum})" if [each] == approvals and not parent else ""
        asks.setdefault(each.because.rstrip("."), []).append(_who(each, brief.requester) + count)
    for because, people in asks.items():
        yield visible(f"{because}: {', then '.join(people)}")
    if brief.attachments:
        yield visible(
            "Attached: " + ", ".join(f"{each.name} ({each.size:,} B)" for each in brief.attachments)
        )


def _signatures(decisions: Sequence[Decision]) -> Iterator[str]:
    for decision in decisions:
        said = decision.statement
        proof = "signed" if decision.signature else "unsigned"
        when = f"{said.at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
        yield f"{_isolated(visible(said.name))}, {when}, {proof}: {_isolated(visible(said.meaning))}"


def _who(requirement: Requirement, requester: str) -> str:
    names = " or ".join(requester if name == REQUESTER else name for name in requirement.approvers)
    several = f"{requirement.quorum} × " if requirement.quorum > 1 else ""
    verb = {"confirm": "confirms", "approve": "signs", "review": "countersigns"}[requirement.kind]
    return f"{several}{names} {verb}" + (" on a device" if requirement.assurance == "device" else "")


def show(out: Terminal, run: Run) -> None:
    if run.brief:
        left = run.expires_at and f"expires in {span(run.expires_at - datetime.now(UTC))}"
        draw(out, run.brief, run.brief_digest, left or run.state, run.decisions, parent=run.parent)


def open_cut_values(out: Terminal, brief: Brief) -> bool:
    """Print whole each value that the card cuts, and say whether there was one.

    Every line stands behind a gutter, so that no value can draw a card of its own.
    """
    console, cut = _console(out), [line for line in card.lines(brief) if line.whole]
    for line in cut:
        out.say(f"{line.label}, in full{' (claimed)' if line.claimed else ''}:")
        text = _unpadded(line.whole or "")
        for paragraph in [text] if line.claimed else text.split("⏎"):
            for wrapped in Text(paragraph).wrap(console, console.width - 4, overflow="fold"):
                out.say(f"  > {wrapped.plain.rstrip()}")
    return bool(cut)
