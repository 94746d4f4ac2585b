"""What someone who holds the gate's key can do to a receipt: change it, rebuild its log and sign it again."""

import base64
import json

from paraph.audit.sealing import Sealer
from paraph.domain.canonical import canonical, sha256
from paraph.proof import checkpoint, envelope, merkle
from paraph.proof.keys import encode


def payload_of(receipt):
    return json.loads(base64.b64decode(json.loads(receipt)["payload"]))


def gate_signer(gate):
    return Sealer(gate).held()[0]


def root_of(bodies):
    tree = merkle.Frontier()
    for body in bodies:
        tree.append(body)
    return tree.root


def edit(holder, name, /, **changes):
    """Change fields of the JSON text at `holder[name]`. `data` is merged into an event's own."""
    fields = json.loads(holder[name])
    if "data" in changes:
        changes["data"] = fields["data"] | changes["data"]
    holder[name] = canonical(fields | changes).decode()


class Forgery:
    def __init__(self, gate, run):
        self.signer = gate_signer(gate)
        self.payload = payload_of(gate.receipt(run.id))
        self.run = self.payload["predicate"]["run"]

    def events(self, type, run=None):
        return [each for each in (run or self.run)["events"] if json.loads(each["event"])["type"] == type]

    def resay(self, position, key=None, **changes):
        """Change a statement, have `key` sign it, and make its event agree."""
        said = self.run["statements"][position]
        edit(said, "statement", **changes)
        if key:
            said["signature"] = key.sign(said["statement"].encode()).to_bytes().decode()
        self.agree(position)

    def agree(self, position):
        said = self.run["statements"][position]
        decided = [each for each in self.run["events"] if "statement" in json.loads(each["event"])["data"]]
        data = {
            "statement": sha256(said["statement"].encode()),
            "signature": said["signature"] and sha256(said["signature"].encode()),
            "key": said["key"] and said["key"]["id"],
        }
        edit(decided[position], "event", actor=json.loads(said["statement"]).get("signer"), data=data)

    def signed(self):
        return envelope.wrap(json.dumps(self.payload).encode(), self.signer)

    def relogged(self):
        """The receipt under a new log that holds just its events, as they now are."""
        runs = [each for each in (self.run, self.run["parent"]) if each]
        enrolments = [said["enrolment"] for run in runs for said in run["statements"] if said["enrolment"]]
        entries = sorted(
            [*enrolments, *(each for run in runs for each in run["events"])], key=lambda e: e["index"]
        )
        bodies = [each["event"].encode() for each in entries]
        for index, entry in enumerate(entries):
            spans = merkle.inclusion_spans(index, len(bodies))
            entry.update(index=index, proof=[encode(root_of(bodies[a:b])) for a, b in spans])
        self.payload["predicate"]["checkpoint"] = checkpoint.sign(len(bodies), root_of(bodies), self.signer)
        return self.signed()
