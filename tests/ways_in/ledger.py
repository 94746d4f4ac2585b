"""The suite's one action. A copy of this file is the workspace's pack."""

import os
import signal

from paraph import Action, Facts, Intent, Pack


class Release(Intent):
    target: str
    version: int = 1


def effect(workspace, target):
    with (workspace / "effects").open("a") as file:
        file.write(f"{target}\n")
    if os.environ.get("PARAPH_CRASH_AT") == "after_effect":
        os.kill(os.getpid(), signal.SIGKILL)
    return f"released to {target}"


def actions(gate):
    folder = gate.workspace

    def gather(intent, _):
        return Facts(
            what=f"Release {intent.version} to {intent.target}",
            precondition={"live": (folder / "live").read_text()},
        )

    if (folder / "held").exists():
        yield Action("release", Release, lambda grant: effect(folder, grant.intent.target), gather=gather)
    else:
        yield Action("release", Release, kind="delegated", gather=gather)


pack = Pack(name="ledger", actions=actions)
