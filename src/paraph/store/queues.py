"""Named groups of actions, and which of them this process executes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

DEFAULT = "default"


@dataclass(frozen=True)
class Queues:
    named: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each queue's actions, as names or shell patterns. The first match wins."""
    served: frozenset[str] = frozenset({DEFAULT})

    def of(self, action: str) -> str:
        matching = (
            name
            for name, patterns in self.named.items()
            if any(fnmatchcase(action, pattern) for pattern in patterns)
        )
        return next(matching, DEFAULT)

    def serves(self, action: str) -> bool:
        return self.of(action) in self.served
