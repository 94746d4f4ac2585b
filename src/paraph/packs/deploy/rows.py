"""The card's rows. They give counts and not lists, so that no size of change lengthens the card."""

from paraph import Row
from paraph.packs.deploy.contracts import Live, Plan, short
from paraph.packs.deploy.evidence import Evidence, counted


def artifact(plan: Plan, live: Live) -> Row:
    new = plan.artifact
    if plan.live and plan.live.digest == new.digest:
        return Row(text=f"{new.name} is already live · {short(new.digest)}", warning=True)
    before = plan.live.name if plan.live else live.version or ("unknown" if live.revision else "nothing")
    rebuilt = bool(new.version) and before == new.version
    if rebuilt and plan.live:
        before += f" ({short(plan.live.digest)})"
    return Row(text=f"{before} → {new.name} · {short(new.digest)}", warning=rebuilt)


def tests(evidence: Evidence) -> Row:
    found = evidence.tests
    if found.status == "unknown" and evidence.interrupted:
        return Row(text=None, source="the test run was interrupted")
    if found.status == "unknown" and evidence.claimed:
        reporters = ", ".join(sorted({post.reporter for post in evidence.claimed}))
        text = f"{counted(evidence.claimed)}, says {reporters}"
        return Row(text=text, provenance="claimed", warning=True)
    if found.status == "unknown":
        why = "no test ran" if evidence.verified else "no report for this digest"
        return Row(text=None, source=why)
    reruns = f" · {_count(found.reruns, 'failing run')} replaced" if found.reruns else ""
    return Row(
        text=f"{found}{reruns}",
        warning=bool(found.failed or found.skipped or found.flaky or found.reruns),
        source=f"{', '.join(found.reporters)}, this digest",
    )


def impact(plan: Plan, unreadable: str | None) -> Row:
    changes = plan.changes
    parts = [
        "replicas unknown" if plan.replicas is None else _count(plan.replicas, "replica"),
        _count(len(plan.dependants), "dependant"),
    ]
    if changes is None:
        return Row(text=" · ".join([*parts, "changes unknown"]), warning=True, source=unreadable or "")
    if changes.commits or not changes.removed_commits:
        parts.append(_count(changes.commits, "commit"))
    if changes.removed_commits:
        parts.append(f"drops {_count(changes.removed_commits, 'commit')}")
    parts.append(_count(changes.files, "file"))
    if changes.migrations:
        parts.append(_count(changes.migrations, "migration"))
    return Row(text=" · ".join(parts), warning=plan.replicas is None or changes.removed_commits > 0)


def way_back(plan: Plan) -> Row:
    if plan.way_back is None:
        why = f"{plan.live.name} is no longer obtainable" if plan.live else "no earlier digest is known"
        return Row(text=f"none: {why}", warning=True)
    return _with_leftovers(f"to {plan.way_back.name}, automatic if unhealthy", plan)


def after_rollback(plan: Plan) -> Row:
    return _with_leftovers("by a new deploy, not automatic", plan)


def _with_leftovers(text: str, plan: Plan) -> Row:
    if plan.changes is None:
        return Row(text=f"{text}; any migration stays")
    if migrations := plan.changes.migrations:
        stay = "the migration stays" if migrations == 1 else f"{migrations:,} migrations stay"
        return Row(text=f"{text}; {stay}", warning=True)
    return Row(text=text)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
