"""How the gate finds this pack."""

from pathlib import Path

from paraph import Action, Pack
from paraph.packs.shell.card import gather
from paraph.packs.shell.contracts import ACTION, Program, ProgramFacts

_run_program = Action(
    ACTION,
    Program,
    kind="delegated",
    description=(
        "Ask for approval of a command that you will run yourself: Paraph does not run it."
        " If you have a shell, use `paraph run --reason TEXT -- COMMAND`, which proposes this, waits,"
        " and runs the command once. Otherwise claim the approved run, run exactly `argv`, and report."
    ),
    gather=gather,
    facts=ProgramFacts,
    editable=("argv",),
)

pack = Pack(name="shell", actions=lambda _: [_run_program], policies=Path(__file__).parent / "policies")
