"""For a pack's own tables, and for an admin's changes to them."""

from paraph.builtins.operations import operation
from paraph.domain.people import OPERATOR
from paraph.gate.recheck import recheck_transactional
from paraph.store.instant import Instant
from paraph.store.transaction import Transaction

__all__ = ["OPERATOR", "Instant", "Transaction", "operation", "recheck_transactional"]
