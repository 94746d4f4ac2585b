"""Checking policy."""

import typer

from paraph.terminal import terminal

app = typer.Typer()
policy = typer.Typer(help="Check policy.")
app.add_typer(policy, name="policy")


@policy.command()
def check(context: typer.Context) -> None:
    """Check each rule against the contracts, and that enough people could meet it."""
    from paraph.gate.quorum import unmeetable_rules

    out = terminal(context)
    loaded = out.gate.core.catalog.policy()
    with out.gate.transaction() as tx:
        faults = unmeetable_rules(tx, loaded.rules)
        lacking_devices = [] if faults else unmeetable_rules(tx, loaded.rules, None)
    summary = f"{len(loaded.rules)} rules in {len(loaded.files)} files, policy {loaded.digest[:12]}."
    out.answer(
        {
            "digest": loaded.digest,
            "rules": [rule.id for rule in loaded.rules],
            "unmeetable": faults,
            "warnings": lacking_devices,
        },
        *(f"{fault}." for fault in faults),
        *(f"Warning: {fault}." for fault in lacking_devices),
        summary if faults else f"No fault: {summary}",
    )
    raise typer.Exit(bool(faults))
