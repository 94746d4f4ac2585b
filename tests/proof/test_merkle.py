import base64
import hashlib
import json

import pytest

from paraph.proof import merkle


def reference_root(leaves):
    """The recursive definition in RFC 6962, section 2.1."""
    if len(leaves) == 1:
        return hashlib.sha256(b"\0" + leaves[0]).digest()
    half = max(2**power for power in range(len(leaves)) if 2**power < len(leaves))
    return hashlib.sha256(b"\1" + reference_root(leaves[:half]) + reference_root(leaves[half:])).digest()


def test_every_proof_in_small_trees_holds_for_its_own_place_only():
    leaves = [bytes([number]) for number in range(18)]
    frontier = merkle.Frontier()
    for size, leaf in enumerate(leaves, 1):
        frontier.append(leaf)
        assert frontier.root == reference_root(leaves[:size])
        for index in range(size):
            proof = [reference_root(leaves[a:b]) for a, b in merkle.inclusion_spans(index, size)]
            own = merkle.leaf_hash(leaves[index])
            assert [at for at in range(-1, 20) if merkle.includes(frontier.root, size, at, own, proof)] == [
                index
            ]
            proof = [reference_root(leaves[a:b]) for a, b in merkle.consistency_spans(index + 1, size)]
            assert merkle.extends(frontier.root, size, reference_root(leaves[: index + 1]), index + 1, proof)
            assert not merkle.extends(frontier.root, size, reference_root([b"other"]), index + 1, proof)


def vectors(data, name):
    for line in (data / f"merkle-{name}.jsonl").read_text().splitlines():
        case = json.loads(line)
        hashes = {
            key: base64.b64decode(case[key] or "") for key in case if key.startswith(("root", "leafHash"))
        }
        yield case | hashes | {"proof": [base64.b64decode(each or "") for each in case["proof"] or ()]}


@pytest.mark.needs("data")
def test_proofs_agree_with_all_public_vectors(data):
    answers = [
        (
            each,
            merkle.includes(each["root"], each["treeSize"], each["leafIdx"], each["leafHash"], each["proof"]),
        )
        for each in vectors(data, "inclusion")
    ] + [
        (each, merkle.extends(each["root2"], each["size2"], each["root1"], each["size1"], each["proof"]))
        for each in vectors(data, "consistency")
    ]
    assert len(answers) == 196
    assert [each["file"] for each, accepted in answers if accepted == each["wantErr"]] == []
