"""Insights and policy replay over 10,000 and 100,000 runs, interleaved.

5,000 distinct runs go through the real gate, a third of them signed. Their rows are copied under new ids.
"""

from sqlalchemy import insert, select

from benchmarks.measure import interleaved, options, report
from paraph import Action, Intent
from paraph.audit.insights import insights
from paraph.builtins.policy_replay import replay
from paraph.store import tables
from paraph.testing import Sandbox

DISTINCT = 5000
POLICY = """
@id("all") @unattended permit (principal, action, resource);
@id("large") @approvers("manager") forbid (principal, action, resource) when { context.intent.amount > 3333 };
"""


class Pay(Intent):
    amount: int


def history(runs):
    box = Sandbox([Action("pay", Pay, lambda _: None, kind="transactional")], POLICY)
    box.person("asker")
    box.person("signer", "manager")
    for amount in range(DISTINCT):
        box.clock.advance(minutes=1)
        run = box.gate.propose("pay", {"amount": amount}, proposer="asker")
        if run.brief.requirements:
            box.approve(run, "signer")
    with box.gate.transaction(write=True) as tx:
        for table in (tables.runs, tables.blobs, tables.events, tables.decisions):
            run = table.c.id if table is tables.runs else table.c.run
            others = [each for each in table.c if each is not run and each.name not in ("seq", "id", "leaf")]
            for copy in range(1, runs // DISTINCT):
                copies = select(f"{copy}-" + run, *others).where(run.like("run%"))
                tx.db.execute(insert(table).from_select([run, *others], copies))

    def insights_side():
        with box.gate.transaction() as tx:
            assert sum(day.asked + day.unasked for day in insights(tx, 30, "UTC").days) == runs

    def replay_side():
        policy = box.gate.catalog.policy()
        with box.gate.transaction() as tx:
            assert replay(tx, policy).runs == runs

    return {f"insights_{runs}": insights_side, f"replay_{runs}": replay_side}


def main():
    arguments = options(__doc__).parse_args()
    times = interleaved(history(10_000) | history(100_000), rounds=3, warm_up=0)
    ratios = {
        f"{name}_ratio": times[f"{name}_100000"] / times[f"{name}_10000"] for name in ("insights", "replay")
    }
    report({f"{name}_ms": time for name, time in times.items()} | ratios, arguments.json)


if __name__ == "__main__":
    main()
