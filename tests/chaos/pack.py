"""Copied into the workspace: two tools that call the bank, of which only one can ask it afterwards."""

import os
from http.client import HTTPConnection

from paraph import Intent, action


class Payment(Intent):
    reference: str
    amount: int


def _call(method, grant):
    bank = HTTPConnection("127.0.0.1", int(os.environ["CHAOS_BANK_PORT"]), timeout=2)
    try:
        bank.request(method, f"/{grant.intent.reference}/{grant.intent.amount}")
        return {"paid": True} if bank.getresponse().status == 200 else None
    finally:
        bank.close()


@action(Payment, reconcile=lambda grant: _call("GET", grant))
def pay(grant):
    return _call("POST", grant)


@action(Payment)
def wire(grant):
    return _call("POST", grant)
