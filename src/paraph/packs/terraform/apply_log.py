"""What an apply has done so far, from the lines that `apply -json` has printed."""

from dataclasses import dataclass, field

from paraph.packs.terraform.masking import Secrets
from paraph.packs.terraform.program import errors, events

_DONE = {"create": "created", "update": "updated", "delete": "destroyed"}
_STATE_UNSAVED = ("Failed to save state", "Failed to persist state", "Error saving state")


@dataclass
class ApplyLog:
    """Ids, outputs and provisioners' output are left out: they may hold secrets made by this very apply."""

    changed: list[str] = field(default_factory=list)
    """As in "created aws_vpc.main", in the order in which they ended."""
    failed: list[str] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    complete: bool = False
    state_unsaved: bool = False

    @property
    def stopped_cleanly(self) -> bool:
        """It reported an error, every resource has ended, and the state records them."""
        return bool(self.errors) and not self.unfinished and not self.state_unsaved

    def text(self) -> str:
        parts = {"failed": self.failed, "unfinished": self.unfinished, "error": self.errors}
        lines = [*self.changed, *(f"{word} {each}" for word, listed in parts.items() for each in listed)]
        return "".join(f"{line}\n" for line in lines)


def read_log(output: bytes, secrets: Secrets, *, details: bool = False) -> ApplyLog:
    """Give `details` of errors only with the secrets of the state as it is after the apply."""
    log, printed = ApplyLog(), list(events(output))
    started: dict[tuple[str, str], int] = {}
    for event in printed:
        kind, hook = event.get("type"), event.get("hook", {})
        if kind == "change_summary":
            log.complete = event["changes"]["operation"] != "plan"
        elif kind in ("apply_start", "apply_complete", "apply_errored") and hook["action"] in _DONE:
            address, action = secrets.mask_address(hook["resource"]["addr"]), hook["action"]
            started[address, action] = started.get((address, action), 0) + (
                1 if kind == "apply_start" else -1
            )
            if kind == "apply_complete":
                log.changed.append(f"{_DONE[action]} {address}")
            elif kind == "apply_errored":
                log.failed.append(address)
    log.unfinished = [address for (address, _), count in started.items() if count > 0]
    log.errors = [secrets.mask(each) for each in errors(printed, details=details)]
    log.state_unsaved = any(each.startswith(_STATE_UNSAVED) for each in errors(printed, details=False))
    log.complete &= not log.state_unsaved
    return log
