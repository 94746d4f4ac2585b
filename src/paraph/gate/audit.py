"""What the gate offers an auditor: a sealed log, receipts, and the keys that they are checked against."""

from paraph.domain.errors import ParaphError
from paraph.gate.core import Core, logger
from paraph.gate.sealing import Sealer


class Audit:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._sealer = Sealer(core)
        self._warned = ""

    def seal(self) -> int:
        """Seal the committed events, and say how many. Call it outside any transaction.

        It raises no `ParaphError`: what cannot be sealed now stays for the next sealer, with one warning.
        """
        try:
            sealed = self._sealer.seal()
        except ParaphError as error:
            if error.message != self._warned:
                logger.warning("Events were left unsealed. %s", error)
            self._warned = error.message
            return 0
        self._warned = ""
        return sealed
