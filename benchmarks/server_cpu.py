"""A server's CPU time for a whole run over HTTP on SQLite, against LangGraph's round trip in process.

The run is that of `throughput`, from one client, and the server's time includes its sealing and its idle
rounds. LangGraph's side is that of `round-trip`. They take turns, and the medians of the turns are compared.
"""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.desk import Desk
from benchmarks.measure import options, report
from benchmarks.round_trip import langgraph_side
from benchmarks.throughput import serving


def cpu_ms(work, seconds):
    count, began, end = 0, time.process_time(), time.perf_counter() + seconds
    while time.perf_counter() < end:
        work()
        count += 1
    return 1000 * (time.process_time() - began) / count


def main():
    parser = options(__doc__)
    parser.add_argument("--turns", type=int, default=7)
    arguments, ours, theirs = parser.parse_args(), [], []
    with tempfile.TemporaryDirectory() as folder, serving(Desk(Path(folder, "desk"))) as server:
        graph = langgraph_side(Path(folder, "graph.db"))
        for _ in range(1 + arguments.turns):
            ours.append(server.load(1, 2)["server_cpu_ms"])
            theirs.append(cpu_ms(graph, 2))
    server_ms, graph_ms = (statistics.median(each[1:]) for each in (ours, theirs))
    report(
        {"server_cpu_ms": server_ms, "langgraph_cpu_ms": graph_ms, "ratio": server_ms / graph_ms},
        arguments.json,
    )


if __name__ == "__main__":
    main()
