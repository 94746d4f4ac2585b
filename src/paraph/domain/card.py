"""A brief as a person sees it. Every surface draws these same lines, from the brief and nothing else."""

from dataclasses import dataclass

from paraph.domain.brief import ROWS, Brief, RowName
from paraph.domain.text import shorten, visible

ROW_COLUMNS = 100
UNCHECKED = "Live state is not checked again before it runs"


@dataclass(frozen=True)
class Line:
    name: RowName
    label: str
    text: str | None
    """Safe to display. None means that the value is unknown."""
    whole: str | None
    """The whole value where `text` is cut. It must be opened before signing."""
    size: int
    claimed: bool
    warning: bool
    source: str
    changed: bool
    was: str | None


def lines(brief: Brief) -> list[Line]:
    """The rows that apply, in their fixed order. The first is always `what`."""
    return [_line(brief, name) for name in ROWS if name in brief.rows]


def _line(brief: Brief, name: RowName) -> Line:
    row = brief.rows[name]
    whole = None if row.text is None else visible(row.text)
    text = whole and shorten(whole, ROW_COLUMNS)
    earlier = brief.supersedes.rows if brief.supersedes else {}
    was = earlier.get(name)
    return Line(
        name=name,
        label=visible(row.label),
        text=text,
        whole=None if text == whole else whole,
        size=len(row.text or ""),
        claimed=row.provenance == "claimed",
        warning=row.warning or row.text is None,
        source=visible(row.source),
        changed=name in earlier,
        was=None if was is None else excerpt(was, ROW_COLUMNS // 2),
    )


def excerpt(text: str, columns: int) -> str:
    """A safe, short form of text that decides nothing, such as a title in a list."""
    shown = visible(text[: columns + 1])
    short = shorten(shown, columns)
    return short if short == shown else shorten(short, columns - 1) + "…"


def unchecked(brief: Brief) -> bool:
    return brief.risk.needs_consistency and brief.precondition is None and brief.kind != "transactional"


def alerts(brief: Brief) -> list[str]:
    """What the card says before its rows."""
    found = {
        "Hard to undo": brief.risk.hard_to_undo,
        "The request's wording was flagged": brief.flagged,
        UNCHECKED: unchecked(brief),
    }
    return [alert for alert, applies in found.items() if applies]
