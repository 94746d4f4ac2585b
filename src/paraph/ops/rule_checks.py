"""Finding the rules that too few people could meet, whoever the requester is."""

from collections.abc import Iterable

from paraph.core.tally import before_signing
from paraph.core.verdicts import shortfall
from paraph.domain.people import Assurance
from paraph.domain.verdict import REQUESTER
from paraph.policy.rules import Fault, Rule
from paraph.store import people
from paraph.store.transaction import Transaction


def unmeetable_rules(
    tx: Transaction, rules: Iterable[Rule], assurance: Assurance | None = "software"
) -> list[Fault]:
    """Any key counts, unless `assurance` is None: then each rule's own assurance holds."""
    tally = before_signing(people.roster(tx), "", tx.now)
    return [
        Fault(file=rule.file, rule=rule.id, message=f"nobody can meet it: {shortfall(wanted, count)}")
        for rule in rules
        for wanted in (
            each.model_copy(update={"assurance": assurance or each.assurance}) for each in rule.requirements()
        )
        if (count := len(tally.could_sign_in_time(wanted)) + (REQUESTER in wanted.approvers)) < wanted.quorum
    ]
