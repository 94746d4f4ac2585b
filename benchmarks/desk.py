"""A workspace on either database, with an external tool that does nothing, and people to ask for it."""

from itertools import count

from paraph import Gate, State
from paraph.ops import move_to_postgres
from paraph.signing.signers import SoftwareSigner

PACK = """
from paraph import Intent, action

class Entry(Intent):
    number: int
    signed: bool = True

@action(Entry)
def note(grant):
    return grant.intent.number
"""
POLICY = """
@id("members") @unattended permit (principal in Role::"member", action == Action::"note", resource);
@id("signed") @approvers("manager") forbid (principal, action == Action::"note", resource)
when { context.intent.signed };
"""


class Desk:
    def __init__(self, folder):
        Gate.create(folder).close()
        (folder / "desk.py").write_text(PACK)
        (folder / "policies" / "desk.cedar").write_text(POLICY)
        (folder / "paraph.toml").write_text('packs = ["desk.py"]\nlimits.proposals_per_minute = 1000000\n')
        self.folder, self.gate = folder, Gate.open(folder)
        self._signer, self._numbers = SoftwareSigner.generate(), count()
        self.gate.people.add_person("asker", roles=["member"], synthetic=True)
        self.gate.people.add_person("signer", roles=["manager"], synthetic=True)
        self.gate.people.add_key("signer", self._signer.public_key.public)

    def move_to(self, postgres):
        with self.gate:
            move_to_postgres.move(self.gate, postgres.url(postgres.create()))
        self.gate = Gate.open(self.folder)

    def ask(self, proposer="asker"):
        number = next(self._numbers)
        return self.gate.propose("note", {"number": number}, proposer=proposer, key=str(number))

    def round_trip(self, proposer="asker"):
        assert self.gate.approve(self.ask(proposer).id, "signer", self._signer).state is State.SUCCEEDED
