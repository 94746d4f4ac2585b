"""SQL in `paraph demo`."""

from paraph import Gate, State
from paraph.sdk.demo import Demo

_REASON = "Remove the test orders"
_CARELESS = {"database": "shop", "sql": "DELETE FROM orders\nWHERE status = 'test' OR total > 0"}
_RIGHT = {"database": "shop", "sql": "DELETE FROM orders\nWHERE status = 'test'"}


def tour(demo: Demo) -> None:
    demo.step("The agent writes a careless DELETE. The rehearsal's row count gives it away")
    run = demo.propose("sql_change", _CARELESS | {"reason": _REASON})
    demo.report(demo.reject(run, "carol", "That is nearly every order. Only the test orders should go."))

    demo.step("It corrects the statement, and a DBA signs")
    run = demo.report(demo.sign(demo.propose("sql_change", _RIGHT | {"reason": _REASON}), "carol", ask=True))
    _count_orders(demo)

    if run.state is State.SUCCEEDED:
        demo.step("The test orders are needed after all. An undo puts them back")
        undo = demo.propose("sql_undo", {"run": run.id, "reason": "QA still uses them"})
        demo.report(demo.sign(undo, "carol"))
        _count_orders(demo)


def _count_orders(demo: Demo) -> None:
    counted = demo.propose("sql_query", {"database": "shop", "sql": "SELECT count(*) FROM orders"})
    demo.out.say(f"The shop has {counted.result['rows'][0][0]} orders.")


def fill_inbox(gate: Gate) -> None:
    gate.propose("sql_change", _CARELESS | {"reason": _REASON}, proposer="assistant")
