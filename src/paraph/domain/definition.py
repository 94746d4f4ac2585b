"""What an action is, apart from its code: enough for any process to check policy against it."""

from functools import cached_property
from typing import Any, Literal

from paraph.domain.canonical import sha256
from paraph.domain.translated import Words
from paraph.domain.value import Value

ToolKind = Literal["transactional", "external", "delegated"]


class Risk(Value):
    """The five questions. An unanswered one counts as yes."""

    hard_to_undo: bool = True
    """Is the effect hard to undo?"""
    sensitive: bool = True
    """Does it touch identity, rights, money, quota or law?"""
    unsafe_to_repeat: bool = True
    """Would running twice give two results?"""
    needs_consistency: bool = True
    """Must it stay consistent when several people act?"""
    needs_recovery: bool = True
    """Does a failure need a recovery path and a trail?"""

    @classmethod
    def none(cls) -> "Risk":
        """Five times no, as for a tool that only reads."""
        return cls(**dict.fromkeys(cls.model_fields, False))

    @property
    def score(self) -> int:
        """0 with no yes. Being hard to undo outweighs the other four together."""
        others = (self.sensitive, self.unsafe_to_repeat, self.needs_consistency, self.needs_recovery)
        return 5 * self.hard_to_undo + sum(others)


class Definition(Value):
    name: str
    description: str
    pack: str
    kind: ToolKind
    risk: Risk
    intent_schema: dict[str, Any]
    facts_schema: dict[str, Any]
    always_ask: Words | None

    @cached_property
    def digest(self) -> str:
        return sha256(self.to_bytes())
