"""The action by which a locked workspace is changed: one admin proposes, and another signs."""

import difflib
import json
from collections.abc import Iterator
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
from paraph.domain.exhibit import Exhibit
from paraph.domain.facts import Attachment, Facts
from paraph.domain.messages import Message, _, translation
from paraph.domain.run import Outcome
from paraph.domain.states import State
from paraph.domain.text import isolate
from paraph.domain.wording import field_name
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
        _rehearse(tx, intent, context.proposer.id)
        words = _title(intent)
        if intent.operation == operations.PUT_IN_FORCE:
            edited = SignedFiles(**intent.arguments)
            for name in parse_settings(edited.settings).packs:
                load_pack(name, gate.workspace)
            return _files_card(tx, words, signed, edited)
        shown = {name: value for name, value in intent.arguments.items() if name != "digest"}
        return Facts(
            what=words,
            rollback=Row(label=_("Undo"), text=_("revoking and disabling take effect at once")),
            exhibits=list(_tables(shown)),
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


def _title(intent: Change) -> str:
    title, values = operations.find(intent.operation)[1], intent.arguments
    isolated = values | {name: isolate(each, True) for name, each in values.items() if isinstance(each, str)}
    return Message(
        title.format_map(values), lambda language: (translation(title, language) or "").format_map(isolated)
    )


def _tables(arguments: dict[str, Any]) -> Iterator[Exhibit]:
    """A list of records, as from an imported file, is a table of its own."""
    plain = dict(arguments)
    for name, value in arguments.items():
        if value and isinstance(value, list) and all(isinstance(each, dict) for each in value):
            fields = sorted({field for each in plain.pop(name) for field in each}, key=_id_first)
            used = [field for field in fields if any(_cell(each.get(field)) for each in value)]
            rows = [[_cell(each.get(field)) for field in used] for each in value]
            title = _("%(name)s (%(count)s)", name=field_name(name), count=len(value))
            yield Exhibit.table(title, [field_name(field) for field in used], rows, must_read=True)
    rows = [[field_name(name), _cell(plain[name]) or "—"] for name in sorted(plain, key=_id_first)]
    if rows:
        yield Exhibit.table(_("Change"), [_("Field"), _("Value")], rows, must_read=True)


def _id_first(field: str) -> tuple[bool, str]:
    return field != "id", field


def _cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return _("yes") if value else _("no")
        case list():
            return _.join(", ", map(_cell, value))
        case dict():
            return json.dumps(value, ensure_ascii=False)
    return str(value)


def _rehearse(tx: Transaction, intent: Change, by: str) -> None:
    """Make the change and undo it, so that it fails before anyone is asked."""
    rehearsal = Transaction(tx.db, tx.now)
    with tx.db.begin_nested() as savepoint:
        try:
            operations.find(intent.operation)[0](rehearsal, by, **intent.arguments)
        except (TypeError, KeyError, ValidationError) as error:
            raise Invalid(
                "invalid_intent", "The arguments do not fit that change.", "See docs/oversight.md."
            ) from error
        savepoint.rollback()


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
    replayed = replay(tx, draft, last=_REPLAYED_RUNS)
    return Facts(
        what=words,
        target=Row(label=_("Files"), text=", ".join(changed)),
        tests=Row(label=_("Replay"), text=replayed.summary, warning=bool(replayed.now_unasked)),
        rollback=Row(label=_("Undo"), text=_("submit the earlier files")),
        exhibits=[Exhibit.diff(name, before.get(name, ""), after.get(name, "")) for name in changed],
        precondition={"signed files": signed_files.digest(tx.db)},
        attachments=[
            Attachment("changes.diff", "\n".join(diff).encode(), "text/x-diff"),
            Attachment("replay.txt", "\n".join(replayed.lines()).encode()),
        ],
    )
