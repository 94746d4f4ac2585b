"""A user's own action, with a world outside the gate that tests can change and count."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from paraph import Action, Facts, Intent, Row

POLICY = """
@id("members") @unattended
permit (principal, action, resource) when { context.requester in Role::"member" };

@id("large") @because("A refund of 100 or more needs a manager") @approvers("manager")
forbid (principal, action == Action::"refund", resource) when { context.intent.amount >= 100 };

@id("huge") @because("A refund of 1000 or more needs two managers") @approvers("manager") @quorum("2")
forbid (principal, action == Action::"refund", resource) when { context.intent.amount >= 1000 };

@id("never") @because("No refund passes 5000")
forbid (principal, action == Action::"refund", resource) when { context.intent.amount > 5000 };
"""


class Refund(Intent):
    order: str = "o1"
    amount: int
    note: str = "asked for"


class Order(BaseModel):
    version: int


@dataclass
class Shop:
    """The world: `paid` has one entry for each effect."""

    paid: list = field(default_factory=list)
    versions: dict = field(default_factory=dict)
    after_paying: object = None

    def gather(self, intent, context):
        version = self.versions.get(intent.order, 1)
        return Facts(
            what=f"Refund {intent.amount} on {intent.order}",
            artifact=f"order version {version} (secret-fact)",
            why=Row.claimed(intent.note),
            values=Order(version=version),
            precondition={"version": version},
            target_id=f"order/{intent.order}",
        )

    def pay(self, grant):
        self.paid.append((grant.intent.order, grant.intent.amount))
        if self.after_paying:
            self.after_paying(grant)
        return {"paid": grant.intent.amount}

    def action(self, **options):
        tool = None if options.get("kind") == "delegated" else self.pay
        return Action("refund", Refund, tool, **{"gather": self.gather, "facts": Order} | options)


def staff(box):
    box.person("alice", "member")
    box.person("bob", "member")
    box.person("carol", "member", "manager")
    box.person("dave", "member", "manager")
    box.person("erin", "admin")
    box.agent("bot", acts_for="alice")
    return box


def ask(box, amount, by="bot", order="o1", **options):
    return box.gate.propose("refund", {"amount": amount, "order": order}, proposer=by, **options)
