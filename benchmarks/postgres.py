"""One request, pause, approval and effect on PostgreSQL, against DBOS. Both use one server, with fsync on.

Paraph: propose (contract, Cedar, brief), word, sign and verify one Ed25519 statement, claim,
run an external tool in the approver's process, and record the outcome. Its sealing, which workers do twice
a second, is timed apart as though it followed every round trip.
DBOS: start a workflow, let it pause in `recv`, `send`, one step, and the result. It is also timed with the
`send` made at once, so that the workflow may find it there and never pause.
"""

import os
import tempfile
import threading
from pathlib import Path

from dbos import DBOS

from benchmarks.desk import Desk
from benchmarks.measure import interleaved, options, report
from tests.postgres import Postgres


@DBOS.step()
def act(number):
    return number


@DBOS.workflow()
def approve_then_act(number):
    return act(number) if DBOS.recv("approval", timeout_seconds=60) else None


def notice_pauses(dbos):
    """An event that is set when a workflow has stored its wait. DBOS has no public way to tell."""
    paused, set_up = threading.Event(), dbos._sys_db.recv_setup

    def noticed(*arguments):
        waiting = set_up(*arguments)
        paused.set()
        return waiting

    dbos._sys_db.recv_setup = noticed
    return paused


def dbos_round_trip(paused, wait):
    paused.clear()
    workflow = DBOS.start_workflow(approve_then_act, 1)
    assert not wait or paused.wait(60)
    DBOS.send(workflow.workflow_id, True, "approval")
    assert workflow.get_result() == 1


def main():
    parser = options(__doc__)
    parser.add_argument("--rounds", type=int, default=300)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres:
        plain, sealed = (Desk(Path(folder, name)) for name in ("plain", "sealed"))
        for desk in (plain, sealed):
            desk.move_to(postgres)
        url = postgres.url(postgres.create())
        dbos = DBOS(
            config={"name": "peer", "system_database_url": url, "log_level": "ERROR", "enable_otlp": False}
        )
        DBOS.launch()
        paused = notice_pauses(dbos)
        sides = {
            "paraph": plain.round_trip,
            "paraph_sealed": lambda: (sealed.round_trip(), sealed.gate.audit.seal()),
            "dbos": lambda: dbos_round_trip(paused, wait=True),
            "dbos_unpaused": lambda: dbos_round_trip(paused, wait=False),
        }
        times = interleaved(sides, arguments.rounds, warm_up=20)
        DBOS.destroy()
        for desk in (plain, sealed):
            desk.gate.close()
    figures = {f"{side}_ms": time for side, time in times.items()} | {
        "ratio_to_dbos": times["paraph"] / times["dbos"],
        "sealed_ratio_to_dbos": times["paraph_sealed"] / times["dbos"],
        "ratio_to_dbos_unpaused": times["paraph"] / times["dbos_unpaused"],
        "load": os.getloadavg()[0],
    }
    report(figures, arguments.json)


if __name__ == "__main__":
    main()
