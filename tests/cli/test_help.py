import re

import typer

from paraph import cli


def test_help_lists_every_command_once_with_the_first_steps_on_top(paraph):
    said = paraph("--help").out
    listed = re.findall(r"^  ([a-z][\w-]+)  ", said.partition("First steps:")[2], re.M)
    commands = typer.main.get_command(cli.application()).commands
    assert listed[0] == "demo"
    assert sorted(listed) == sorted(name for name, each in commands.items() if not each.hidden)
    assert "..." not in said.partition("First steps:")[2]
    for name in re.findall(r"^  ([a-z][\w-]+)  ", said.partition("From packs:")[2], re.M):
        own = commands[name].callback or next(iter(commands[name].commands.values())).callback
        assert ".packs." in own.__module__, f"add {name} to a group in cli/help.py"


def test_the_shell_is_offered_commands(paraph):
    asked = {"_PARAPH_COMPLETE": "complete_bash", "COMP_WORDS": "paraph people inv", "COMP_CWORD": "2"}
    assert paraph.process(**asked).out.split() == ["invite", "invitations"]
