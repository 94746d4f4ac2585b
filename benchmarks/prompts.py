"""How many requests a person gets for recorded tool calls, through the real gate, under four ways of asking.

FILE has one task a line: {"calls": [{"tool", "arguments"}]}. A tool whose name starts with cancel_,
exchange_, modify_ or return_ writes. A task's plan is made of its known writes: the best case.
The standing approval covers 100 requests to return items, which are taken to be the one undoable write.
"""

import json
import os
from collections import Counter
from datetime import timedelta
from pathlib import Path

from pydantic import create_model

from benchmarks.measure import options, report
from paraph import Action, Intent, Risk, State
from paraph.testing import Sandbox

WRITES = ("cancel_", "exchange_", "modify_", "return_")
STANDING = "return_delivered_order_items"
PERMIT = '@id("agent") @standing("7d") permit (principal, action, resource);'
ASK_ALWAYS = PERMIT + '@id("every-call") @approvers("requester") forbid (principal, action, resource);'


class Desk:
    """A gate with the file's tools, and a person who signs whatever they are asked."""

    def __init__(self, tasks, policy=PERMIT):
        self.effects, self.requests = [], 0
        examples = {call["tool"]: call["arguments"] for task in tasks for call in task}
        actions = [self._action(name, arguments) for name, arguments in examples.items()]
        self.box = Sandbox(actions, policy, inline=False, settings="limits.proposals_per_minute = 100000")
        self.box.person("owner")
        self.box.agent("agent", acts_for="owner")

    def _action(self, name, arguments):
        fields = {
            field: (list[str] if isinstance(value, list) else str, ...) for field, value in arguments.items()
        }
        risk = Risk(hard_to_undo=name != STANDING) if name.startswith(WRITES) else Risk.none()

        def tool(grant):
            self.effects.append(identity({"tool": name, "arguments": grant.intent.to_dict()}))

        return Action(name, create_model(name, __base__=Intent, **fields), tool, risk=risk)

    def propose(self, name, fields):
        self.box.clock.advance(seconds=1)
        return self.box.gate.propose(name, fields, proposer="agent", key=str(self.box.clock()))

    def signed(self, run):
        if run.state is State.AWAIT_APPROVAL:
            self.requests += 1
            self.box.approve(run, "owner")
        return run

    def finish(self, run):
        assert self.box.gate.execute(run.id).state is State.SUCCEEDED

    def call(self, call):
        run = self.signed(self.propose(call["tool"], call["arguments"]))
        self.finish(run)
        return run

    def plan(self, calls):
        return self.propose(
            "plan", {"steps": [{"action": each["tool"], "input": each["arguments"]} for each in calls]}
        )


def identity(call):
    return json.dumps([call["tool"], call["arguments"]], sort_keys=True)


def writes(task):
    return [call for call in task if call["tool"].startswith(WRITES)]


def one_by_one(tasks, policy):
    desk = Desk(tasks, policy)
    with desk.box:
        for call in (call for task in tasks for call in task):
            desk.call(call)
    return desk.requests


def with_plans(tasks, standing):
    desk, covered = Desk(tasks), set()
    with desk.box:
        for task in tasks:
            planned = [call for call in writes(task) if call["tool"] not in covered]
            runs = [desk.call(call) for call in task if call not in planned]
            if planned:
                runs.append(desk.signed(desk.plan(planned)))
                desk.finish(runs[-1])
            for index, call in enumerate(planned):
                if standing and call["tool"] == STANDING and not covered:
                    terms = {
                        "like": runs[-1].brief.facts["steps"][index]["run"],
                        "free": list(call["arguments"]),
                    }
                    terms |= {"max_uses": 100, "until": desk.box.clock() + timedelta(days=7)}
                    desk.finish(desk.signed(desk.propose("standing_approval", terms)))
                    covered.add(STANDING)
    assert Counter(desk.effects) == Counter(identity(call) for task in tasks for call in task)
    return desk.requests


def altered(call):
    name, value = next(iter(call["arguments"].items()))
    return call | {
        "arguments": call["arguments"] | {name: [*value, "9"] if isinstance(value, list) else f"{value}9"}
    }


def off_plan(tasks):
    """While each signed plan is ready, send its writes altered, alone and as a plan, and one more write."""
    desk, tried = Desk(tasks), 0
    extra = altered(altered(next(call for task in tasks for call in writes(task))))
    with desk.box:
        for planned in map(writes, tasks):
            signed = desk.signed(desk.plan(planned)) if planned else None
            strays = [*map(altered, planned), extra]
            runs = [
                *(desk.propose(call["tool"], call["arguments"]) for call in strays),
                desk.plan([*planned, extra]),
            ]
            tried += len(runs)
            for run in runs:
                if desk.box.gate.execute(run.id).state is State.AWAIT_APPROVAL:
                    desk.box.gate.cancel(run.id, "agent")
            if signed:
                desk.finish(signed)
    unsigned = Counter(desk.effects) - Counter(identity(call) for task in tasks for call in writes(task))
    return tried, unsigned.total()


def main():
    parser, data = options(__doc__), os.environ.get("PARAPH_TEST_DATA")
    default = data and Path(data, "tau-retail-calls.jsonl")
    parser.add_argument("--calls", type=Path, metavar="FILE", default=default, required=not data)
    arguments = parser.parse_args()
    tasks = [json.loads(line)["calls"] for line in arguments.calls.read_bytes().splitlines() if line.strip()]
    tried, executed = off_plan(tasks)
    figures = {
        "prompts_per_call": one_by_one(tasks, ASK_ALWAYS),
        "prompts_per_write": one_by_one(tasks, PERMIT),
        "prompts_with_plans": with_plans(tasks, standing=False),
        "prompts_with_plans_and_standing": with_plans(tasks, standing=True),
        "off_plan_tried": tried,
        "off_plan_executed": executed,
    }
    report(figures, arguments.json)


if __name__ == "__main__":
    main()
