"""What a pack's `checks` yield for `paraph doctor`. A `ParaphError` that they raise is a fault."""

from paraph.ops.doctor import Finding, fault, ok, warning

__all__ = ["Finding", "fault", "ok", "warning"]
