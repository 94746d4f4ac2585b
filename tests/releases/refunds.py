"""A user's own pack. It is copied into each kept workspace, so that copy stays as the release ran it."""

from pathlib import Path

from pydantic import BaseModel

from paraph import Facts, Failed, Intent, Risk, RolledBack, action

HELD = Path(__file__).with_name("held")
PAID = Path(__file__).with_name("paid.txt")
ERRORS = {"fails": Failed, "rolls-back": RolledBack, "times-out": TimeoutError}


class Refund(Intent):
    order: str
    amount: int


class Order(BaseModel):
    version: int


def gather(intent, context):
    return Facts(
        what=f"Refund {intent.amount} on {intent.order}",
        values=Order(version=1),
        precondition={"version": 1},
        target_id=f"order/{intent.order}",
    )


def hold(intent, facts, context):
    HELD.mkdir(exist_ok=True)
    (HELD / context.run).touch()


def release(run, db):
    (HELD / run).unlink(missing_ok=True)


@action(Refund, gather=gather, facts=Order, hold=hold, release=release, risk=Risk(hard_to_undo=False))
def refund(grant):
    if error := ERRORS.get(grant.intent.order.partition("/")[0]):
        raise error("The bank did not pay.")
    with PAID.open("a") as paid:
        print(grant.run, file=paid)
    release(grant.run, None)
    return {"paid": grant.intent.amount}
