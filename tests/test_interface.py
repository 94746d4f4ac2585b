"""What programs may rely on. A name is added here on purpose, and never taken away."""

import paraph
from paraph import Gate, testing


def test_public_names_are_pinned():
    assert set(paraph.__all__) == {
        *("Action", "Attachment", "Context", "Contract", "Facts", "Grant", "Intent", "Pack", "Risk", "Row"),
        *("Conflict", "Failed", "Invalid", "ParaphError", "Refused", "RolledBack", "Unavailable"),
        *("Gate", "Run", "State", "action", "ssh_signer", "verify_receipt"),
    }
    assert all(getattr(paraph, name).__name__ == name for name in paraph.__all__)
    assert testing.__all__ == ["FakeClock", "Sandbox"]


def test_methods_of_the_gate_are_pinned():
    assert {name for name in vars(Gate) if not name.startswith("_")} == {
        *("open", "create", "close", "register", "actions", "now", "transaction"),
        *("propose", "statement", "submit", "decide", "confirm", "approve", "reject", "cancel", "execute"),
        *("get", "wait", "inbox", "events", "attachment", "receipt"),
    }
