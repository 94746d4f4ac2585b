"""What a run still waits for."""

from paraph.domain.run import Run
from paraph.domain.states import State
from paraph.domain.value import Value
from paraph.domain.verdict import Requirement


class Awaited(Value):
    """A requirement that is not met yet."""

    requirement: Requirement
    needed: int
    """How many more people must decide."""
    people: tuple[str, ...]
    """Those who still can: they are asked, have a key that will do, and have not signed."""
    away: tuple[str, ...]
    """Those of them who are marked away."""


def at_rest(run: Run) -> bool:
    """Whether waiting has nothing more to bring: the next move, if any, is the caller's."""
    claimable = run.state is State.READY and run.brief is not None and run.brief.kind == "delegated"
    return claimable or run.state.finished or run.state is State.UNKNOWN
