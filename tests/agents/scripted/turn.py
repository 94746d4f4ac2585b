"""Each module here has a `Scripted` agent: its model makes one call, and then repeats what came back."""

from dataclasses import dataclass
from typing import Any

CALL = "call_0"
"""As with providers that number their calls afresh in each message."""


@dataclass(frozen=True)
class Turn:
    text: str
    """What the model was told, or while the agent is paused, what its host was."""
    paused: Any = None
    """The agent's saved state."""
