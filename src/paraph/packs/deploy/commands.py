"""The pack's commands."""

from typing import Annotated, Any

import typer

from paraph import ParaphError
from paraph.sdk.commands import Who, terminal

# A server applies its own, smaller limit. This one only keeps a wrong file from filling memory.
_LARGEST_UPLOAD = 2**28

app = typer.Typer()
evidence_app = typer.Typer(help="Test reports for the artifacts that get deployed.")
app.add_typer(evidence_app, name="evidence")
Digest = Annotated[
    str, typer.Option(metavar="sha256:HEX", help="The digest of the artifact that was tested.")
]


@evidence_app.command()
def add(
    context: typer.Context,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="JUnit XML files.")],
    digest: Digest,
    actor: Who = None,
    suite: Annotated[
        str | None, typer.Option(metavar="NAME", help="Replaces your earlier reports of this name.")
    ] = None,
) -> None:
    """Post a build's test reports."""
    from paraph.packs.deploy import evidence

    out = terminal(context)
    digest, reporter = evidence.parse_digest(digest), out.acting(actor)
    limit = _LARGEST_UPLOAD if out.remote else out.gate_with("deploy").settings.limits.attachment_bytes
    reports = ((name, out.read(name, limit, "attachment_bytes")) for name in files)
    if out.remote:
        sent = {
            "files": [("report", each) for each in reports],
            "params": {} if suite is None else {"suite": suite},
        }
        answer = out.client.request("POST", f"/evidence/{digest}", **sent)
        posted = evidence.Posted.model_validate_json(answer.content, extra="ignore")
    else:
        posted = evidence.add(out.gate, reporter, digest, reports, suite)
    notes = {
        "No test ran, so a card shows these as unknown.": not posted.ran,
        "The test run was interrupted, so the tests cannot count as passed.": posted.interrupted,
        f"{reporter} lacks the evidence role, so a card shows these as claimed.": not posted.trusted,
    }
    out.answer(posted, f"{posted} for {digest}", *(note for note, applies in notes.items() if applies))


@app.command()
def services(context: typer.Context) -> None:
    """List the services, and what is live on each of their targets."""
    from paraph.packs.deploy.settings import DeploySettings
    from paraph.packs.deploy.site import open_site

    out = terminal(context)
    gate = out.gate_with("deploy")
    catalogue = gate.settings.section("deploy", DeploySettings)
    found: list[dict[str, Any]] = []
    for service, target in ((name, each) for name, one in catalogue.services.items() for each in one.targets):
        try:
            with gate.transaction() as tx:
                live = open_site(gate, catalogue, service, target).live(tx.db)
            state = live.model_dump(include={"version", "digest", "replicas"}) | {"error": None}
        except ParaphError as error:
            state = {"version": None, "digest": None, "replicas": None, "error": error.to_dict()}
        found.append({"service": service, "target": target, **state})
    rows = [
        (each["service"], each["target"], each["version"], (each["digest"] or "")[:19], each["replicas"])
        for each in found
    ]
    empty = "No service has a target. See docs/deploy.md."
    out.table(found, ("service", "target", "version", "digest", "replicas"), rows, empty)
    errors = [each["error"]["message"] for each in found if each["error"]]
    out.say(*errors)
    raise typer.Exit(bool(errors))
