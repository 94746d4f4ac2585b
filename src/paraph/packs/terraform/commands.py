"""The pack's command."""

from typing import Annotated

import typer

from paraph.sdk.commands import terminal

app = typer.Typer()
terraform_app = typer.Typer(help="Applies of Terraform and OpenTofu stacks.")
app.add_typer(terraform_app, name="terraform")


@terraform_app.command()
def log(context: typer.Context, run: Annotated[str, typer.Argument(metavar="RUN")]) -> None:
    """List the resources that an apply has changed, also one that was killed."""
    from paraph.packs.terraform.applying import text_of_log

    out = terminal(context)
    lines = text_of_log(out.gate, run).splitlines()
    out.answer(lines, *(lines or ["It has changed no resource."]))
