"""The action by which a locked workspace is changed: one admin proposes, and another signs."""

import difflib
import json
from typing import Any

from pydantic import ValidationError

from paraph.builtins import operations
from paraph.builtins.policy_replay import replay
from paraph.core.record import Record
from paraph.domain.authority import CHANGE
from paraph.domain.brief import Row
from paraph.domain.contract import Intent
from paraph.domain.definition import Risk
from paraph.domain.errors import Conflict, Invalid
from paraph.domain.facts import Attachment, Facts
from paraph.domain.run import Outcome
from paraph.domain.states import State
from paraph.gate import signed_files
from paraph.gate.action import Context
from paraph.gate.base import BaseGate
from paraph.gate.builtin import BuiltIn
from paraph.gate.outcomes import Ending, because
from paraph.gate.packs import load_pack
from paraph.gate.settings import FILE, parse_settings
from paraph.gate.signed_files import SignedFiles
from paraph.policy.policy import Policy
from paraph.store import texts
from paraph.store.transaction import Transaction

# The card is drawn under the write lock, so its replay is bounded.
_REPLAYED_RUNS = 1000


class Change(Intent):
    operation: str
    arguments: dict[str, Any]


def change_action(gate: BaseGate) -> BuiltIn:
    def gather(intent: Change, context: Context) -> Facts:
        tx = Transaction(context.db, context.now)
        signed = signed_files.in_force(tx.db)
        if signed is None:
            raise Conflict("not_locked", "This workspace is not locked.", "Make the change directly.")
        _, words = operations.find(intent.operation)
        events = _rehearse(tx, intent, context.proposer.id)
        if intent.operation == operations.PUT_IN_FORCE:
            edited = SignedFiles(**intent.arguments)
            for name in parse_settings(edited.settings).packs:
                load_pack(name, gate.workspace)
            return _files_card(tx, words, signed, edited)
        shown = {name: value for name, value in intent.arguments.items() if name != "digest"}
        return Facts(
            what=words.format_map(intent.arguments),
            target=Row(label="Change", text=json.dumps(shown, ensure_ascii=False)) if shown else None,
            impact=Row(label="Logs", text=", ".join(dict.fromkeys(events))) if events else None,
            rollback=Row(label="Undo", text="revoking and disabling take effect at once"),
        )

    def carry_out(tx: Transaction, run: Record) -> Ending:
        intent = Change(**run.card.intent)
        try:
            _rehearse(tx, intent, run.proposer)
        except (Invalid, Conflict) as error:
            return State.FAILED, because(error.code, error.message)
        operations.find(intent.operation)[0](tx, run.proposer, **intent.arguments)
        return State.SUCCEEDED, Outcome()

    return BuiltIn(
        CHANGE,
        Change,
        tool=carry_out,
        gather=gather,
        observe=lambda _intent, _facts, context: {"signed files": signed_files.digest(context.db)},
        kind="transactional",
        risk=Risk(hard_to_undo=False),
        pack="paraph",
        description="Change a locked workspace. Paraph's own commands and pages propose it.",
    )


def _rehearse(tx: Transaction, intent: Change, by: str) -> list[str]:
    """Make the change and undo it, so that it fails before anyone is asked. Gives its events' types."""
    rehearsal = Transaction(tx.db, tx.now)
    with tx.db.begin_nested() as savepoint:
        try:
            operations.find(intent.operation)[0](rehearsal, by, **intent.arguments)
        except (TypeError, KeyError, ValidationError) as error:
            raise Invalid(
                "invalid_intent", "The arguments do not fit that change.", "See docs/oversight.md."
            ) from error
        savepoint.rollback()
    return [event.type for event in rehearsal.events]


def _texts(files: SignedFiles) -> dict[str, str]:
    risks = (
        f"{name}: {', '.join(q for q, yes in risk if yes) or 'none'}\n"
        for name, risk in sorted(files.risks.items())
    )
    policies = {f"policies/{name}": text for name, text in files.policies.items()}
    return {FILE: files.settings, "risk answers": "".join(risks)} | policies


def _files_card(tx: Transaction, words: str, signed: SignedFiles, edited: SignedFiles) -> Facts:
    draft = Policy(edited.policies, texts.definitions(tx.db), parse_settings(edited.settings).zone)
    before, after = _texts(signed), _texts(edited)
    changed = sorted(name for name in before | after if before.get(name) != after.get(name))
    if not changed:
        raise Conflict("nothing_changed", "The files are as they were signed.", "Edit them first.")
    diff = [
        line
        for name in changed
        for line in difflib.unified_diff(
            before.get(name, "").split("\n"), after.get(name, "").split("\n"), name, name, lineterm=""
        )
    ]
    edits = [line for line in diff if line.startswith(("+", "-")) and line[4:] not in changed]
    replayed = replay(tx, draft, last=_REPLAYED_RUNS)
    return Facts(
        what=words,
        target=Row(label="Files", text=", ".join(changed)),
        # The changed lines are the decision, so they stand in a row, which must be opened if it is cut.
        artifact=Row(label="Change", text="\n".join(edits)),
        tests=Row(label="Replay", text=replayed.summary, warning=bool(replayed.now_unasked)),
        rollback=Row(label="Undo", text="submit the earlier files"),
        precondition={"signed files": signed_files.digest(tx.db)},
        attachments=[
            Attachment("changes.diff", "\n".join(diff).encode(), "text/x-diff"),
            Attachment("replay.txt", "\n".join(replayed.lines()).encode()),
        ],
    )
