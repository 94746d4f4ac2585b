"""One card for a plan's steps: grouped, riskiest first, with nothing decisive left out."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from paraph.domain import card
from paraph.domain.brief import ROWS, Brief, Decisive, Row
from paraph.domain.definition import Risk
from paraph.domain.facts import Attachment, Facts
from paraph.domain.text import visible


def facts(title: str | None, steps: Sequence[Brief]) -> Facts:
    groups = Counter(step.action for step in sorted(steps, key=lambda step: -step.risk.score))
    hard = {step.action for step in steps if step.risk.hard_to_undo}
    grouped = (f"{count} × {name}" + " (hard to undo)" * (name in hard) for name, count in groups.items())
    # A long list is cut on the card, and so must be opened before signing.
    listed = (f"{number}. {' · '.join(_decisive_rows(step))}" for number, step in enumerate(steps, 1))
    warnings = [
        f"step {number}, {row.label}: {_text(row)}"
        for number, step in enumerate(steps, 1)
        for row in step.rows.values()
        if _warns(row)
    ]
    unchecked = [str(number) for number, step in enumerate(steps, 1) if card.unchecked(step)]
    warnings += [f"step {', '.join(unchecked)}: {card.UNCHECKED}"] if unchecked else []
    number, riskiest = max(enumerate(steps, 1), key=lambda each: each[1].risk.score)
    uneven = any(step.risk.score < riskiest.risk.score for step in steps)
    return Facts(
        what=f"Run a plan of {len(steps)} step" + "s" * (len(steps) > 1),
        target=Row(label="Steps", text=" · ".join(grouped)),
        artifact=Row(label="In order", text="\n".join(listed)),
        why=Row.claimed(title) if title else None,
        tests=Row(label="Warnings", text="; ".join(warnings), warning=True) if warnings else None,
        impact=f"riskiest is step {number}: {_text(riskiest.rows['what'])}" if uneven else None,
        rollback="a failure stops the rest and undoes no earlier step",
        deadline=min(step.deadline for step in steps),
        attachments=[Attachment("steps", "\n".join(_in_full(steps)).encode())],
    )


def _warns(row: Row) -> bool:
    return row.warning or row.text is None


def _text(row: Row) -> str:
    """A claimed value is quoted and escaped, so that it cannot pose as another step."""
    text = (row.text or "unknown").replace("\n", " ").replace("⏎", " ")
    return f"claimed {json.dumps(text, ensure_ascii=False)}" if row.provenance == "claimed" else text


def _decisive_rows(step: Brief) -> list[str]:
    """All that the step's own card would show."""
    rows = [(name, step.rows[name]) for name in ROWS if name in step.rows]
    return [_text(row) if name == "what" else f"{row.label}: {_text(row)}" for name, row in rows]


def _in_full(steps: Sequence[Brief]) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        yield f"Step {number}: {step.action}, {step.run}"
        for row in step.rows.values():
            yield visible(f"  {row.label:10} {'!' if _warns(row) else ' '} {_text(row)}")
        yield visible(f"  {'Intent':12} {json.dumps(step.intent, ensure_ascii=False)}")
        yield ""


def risk(steps: Sequence[Brief]) -> Risk:
    return Risk(**{name: any(getattr(step.risk, name) for step in steps) for name in Risk.model_fields})


def decisive(steps: Sequence[Brief]) -> Decisive | None:
    """Every distinct decisive value, so that a plan is no way round typing one."""
    wanted = list(dict.fromkeys(step.decisive for step in steps if step.decisive))
    if len(wanted) < 2:
        return next(iter(wanted), None)
    labels = " and ".join(dict.fromkeys(each.label for each in wanted))
    return Decisive(
        label=f"{labels} of each step, spaced and without repeats",
        value=" ".join(each.value for each in wanted),
    )
