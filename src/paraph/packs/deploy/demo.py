"""Deploys in `paraph demo`."""

import json
from typing import Any

from paraph import Gate, Run
from paraph.sdk.demo import Demo, example_signer


def _build(gate: Gate, name: str) -> Any:
    return json.loads((gate.workspace / "example-builds" / f"{name}.json").read_bytes())


def tour(demo: Demo) -> None:
    demo.step("The agent proposes a build with failing tests for production")
    demo.report(demo.propose("deploy", _build(demo.gate, "failing-tests")))

    demo.step("A good build. Two release managers sign it")
    run = demo.sign(demo.propose("deploy", _build(demo.gate, "good")), "dave")
    deployed, step = demo.report(demo.sign(run, "carol", ask=True)), demo.steps

    demo.step("A build that passes its tests and then fails its health check")
    run = demo.propose("deploy", _build(demo.gate, "unhealthy"))
    demo.report(demo.sign(demo.sign(run, "dave"), "carol"))

    demo.step(f"A receipt proves step {step} offline")
    demo.prove(deployed)
    demo.try_next.append("audit who --action deploy")


def fill_inbox(gate: Gate) -> Run:
    """A production deploy that has one of its two signatures."""
    build = _build(gate, "good")
    deploy = gate.propose("deploy", build, proposer="assistant")
    return gate.approve(deploy.id, "dave", example_signer(gate, "dave"), typed=build["version"])
