"""For a command that proposes a run and stays with it."""

from paraph.terminal.following import Progress, patiently, to_the_end
from paraph.terminal.outcome import standing
from paraph.terminal.signals import Stop

__all__ = ["Progress", "Stop", "patiently", "standing", "to_the_end"]
