"""Whether a deploy would put an older release over a newer one."""

import re

from sqlalchemy import Connection

from paraph.packs.deploy import journal
from paraph.packs.deploy.contracts import Changes, Live, Release

# 2.4.1, v2.4.1-rc.2, 2030-01-07 or main-45-9f2c41d, but not a commit's id such as 9f2c41d.
_NUMBERED = re.compile(
    r"(?P<series>(?:[a-z]+[._-])*)v?(?P<numbers>\d+(?:\.\d+)+|\d+(?:[_-]\d+(?=$|[._+-]))*(?=$|[._+-]))"
    r"(?:[._-]?(?P<stage>dev|snapshot|alpha|beta|pre|rc|a|b)[._-]?(?P<step>\d*)(?=$|[._+-]))?(?:[._+-].*)?"
)
_STAGES = {"dev": 0, "snapshot": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "pre": 3, "rc": 3, None: 4}


def goes_backwards(db: Connection, target: str, live: Live, new: Release, changes: Changes | None) -> bool:
    """By the first of these that can tell: git, the versions' numbers, and what was live here before."""
    if live.digest == new.digest:
        return False
    if changes and bool(changes.commits) != bool(changes.removed_commits):
        return changes.removed_commits > 0
    if (older := is_older(new.version, live.version)) is not None:
        return older
    return journal.was_replaced(db, target, new.digest)


def is_older(version: str | None, than: str | None) -> bool | None:
    """None if their names put them in no order."""
    first, second = (_NUMBERED.fullmatch((each or "").lower()) for each in (version, than))
    if not (first and second) or first["series"] != second["series"] or _rank(first) == _rank(second):
        return None
    return _rank(first) < _rank(second)


def _rank(version: re.Match[str]) -> tuple[list[int], int, int]:
    numbers = [int(each) for each in re.findall(r"\d+", version["numbers"])]
    while numbers and numbers[-1] == 0:  # 2.4 is 2.4.0.
        numbers.pop()
    return numbers, _STAGES[version["stage"]], int(version["step"] or 0)
