"""Making a plan for a proposal, and checking before the apply that it still holds."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from paraph import Conflict, Context, Facts, Gate, Invalid, Messages
from paraph.packs.terraform import card, masking, saved, source
from paraph.packs.terraform.changes import as_diff, read_plan
from paraph.packs.terraform.contracts import PlanFacts, TerraformApply
from paraph.packs.terraform.program import Program
from paraph.packs.terraform.saved import Notes, Saved
from paraph.packs.terraform.settings import TerraformSettings
from paraph.sdk.actions import invalid_field

_ = Messages(__file__)


def gather(gate: Gate, settings: TerraformSettings, intent: TerraformApply, context: Context) -> Facts:
    stack, workspace = settings.stack_for(intent), gate.workspace
    ref = stack.ref_for(intent)
    saved.sweep(gate)
    files = Saved(workspace, context.run)
    files.make()
    try:
        if ref:
            context.progress(f"Checking out {ref}")
            source.check_out(workspace, stack, ref, files / "checkout")
        program = files.program(intent.stack, stack)
        check_folder(program)
        context.progress(f"Waiting for its turn on {intent.stack}")
        with saved.exclusive(workspace, intent.stack, stack.timeout_seconds):
            context.progress(f"Planning {intent.stack}")
            return _plan(program, files, intent, ref, gate.settings.limits.attachment_bytes)
    except BaseException:
        files.remove()
        raise


def check_folder(program: Program) -> None:
    """The plan of a folder with no code would destroy all that its state holds."""
    patterns = ("*.tf", "*.tf.json", "*.tofu", "*.tofu.json")
    if not any(file for pattern in patterns for file in program.folder.glob(pattern)):
        raise Invalid(
            "no_configuration",
            f"The stack {program.name} has no .tf files in {program.stack.directory or program.stack.path}.",
            f"Check [terraform.stacks.{program.name}] in paraph.toml.",
        )


def _plan(program: Program, files: Saved, intent: TerraformApply, ref: str | None, limit: int) -> Facts:
    stack = program.stack
    program.init()
    if ref:
        source.check_state_outlives_checkout(intent.stack, stack, program.folder)
    # Read first: if the state changes during the plan, the run goes stale, which is the safe mistake.
    state = program.state_version()
    # In a JSON file a value is only ever data. After `-var` it may be read as an expression.
    (files / "variables.tfvars.json").write_text(json.dumps(intent.variables))
    program.plan(files / "variables.tfvars.json", files / "plan")
    shown = program.show(files / "plan")
    _check_variables(intent, shown)
    secrets = masking.Secrets([*stack.secret_environment(), *masking.in_plan(shown)])
    plan = read_plan(shown, secrets)

    applied = saved.applied_commit(program.workspace, intent.stack)
    history = source.history(stack, program.folder, applied.read_text() if applied.exists() else None)
    # Two plans of one change differ in their bytes, so a repeat is known by its changes.
    precondition = state | {"changes": hashlib.sha256(as_diff(plan.changes).encode()).hexdigest()}
    folders = source.module_folders(program.folder) if stack.directory else []
    notes = Notes(
        name=intent.stack,
        stack=stack.model_dump(mode="json", exclude_defaults=True),
        precondition=precondition,
        commit=history.commit if history else None,
        files=source.other_files(folders, program.workspace),
        secrets=secrets.values,
    )
    (files / "notes.json").write_text(notes.model_dump_json(), encoding="utf-8")
    digest = source.digest(files / "plan") or ""
    where = f"{ref}:{stack.path}".removesuffix(":.") if ref else stack.directory or ""
    facts = card.draw(intent, plan, card.Origin(where, state["serial"], digest, history), limit)
    return replace(
        facts, precondition=precondition, target_id=f"terraform/{intent.stack}", artifact_digest=digest
    )


def _check_variables(intent: TerraformApply, shown: dict[str, Any]) -> None:
    declared = shown.get("configuration", {}).get("root_module", {}).get("variables", {})
    for name in intent.variables:
        if name not in declared:
            raise invalid_field("variables", f"{intent.stack} declares no variable {name}")
        if name in masking.sensitive_variables(shown):
            problem = (
                f"{name} is sensitive, and a proposal is kept in receipts. Paraph can take it from `env`"
            )
            raise invalid_field("variables", problem)


def observe(
    workspace: Path, settings: TerraformSettings, intent: TerraformApply, facts: PlanFacts, context: Context
) -> dict[str, Any]:
    """A `Conflict` makes the run stale. While the state is locked or cannot be read, the run waits."""
    files, stack = Saved(workspace, context.run), settings.stack_for(intent)
    if not (notes := files.notes()) or not (files / "plan").exists():
        raise _stale(_("The saved plan is no longer in the workspace."))
    if notes.stack != stack.model_dump(mode="json", exclude_defaults=True):
        raise _stale(_("The settings of %(stack)s have changed since the plan was made.", stack=intent.stack))
    present = source.digests(notes.files)
    if changed := [path for path in sorted(notes.files) if notes.files[path] != present[path]]:
        raise _stale(_("%(file)s has changed since the plan was made.", file=Path(changed[0]).name))
    program = files.program(intent.stack, stack)
    if not facts.empty:
        program.check_unlocked()
    if not notes.is_current(program):
        raise _stale(_("The state of %(stack)s has changed since the plan was made.", stack=intent.stack))
    return notes.precondition


def _stale(message: str) -> Conflict:
    return Conflict("stale_plan", message, _("Propose again for a new plan."))
