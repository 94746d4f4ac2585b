"""The source of each version of `shop`, as a git repository that is written without git."""

import hashlib
import zlib
from collections.abc import Mapping
from pathlib import Path

_FIRST = """\
def total(cents, tax):
    return int(cents * (1 + tax))


print("ok: 19.99 with tax is", total(1999, 0.05) / 100)
"""
_ROUNDED = _FIRST.replace("return int(", "return round(")
_DISCOUNTED = _ROUNDED.replace("tax):", "tax, discount=0):").replace(
    "round(cents", "round((cents + discount)"
)
# No target sets this variable, so the build passes its tests and then fails its health check.
_NEEDS_CURRENCY = 'import os\n\nCURRENCY = os.environ["SHOP_CURRENCY"]\n\n\n' + _ROUNDED
_ORDERS = {"migrations/0001_orders.sql": "CREATE TABLE orders (id INTEGER PRIMARY KEY, cents INTEGER);\n"}
_TAX = _ORDERS | {"migrations/0002_tax.sql": "ALTER TABLE orders ADD COLUMN tax_cents INTEGER;\n"}

_COMMITS = (
    ("2.4.0", "Take orders", {"shop.py": _FIRST} | _ORDERS),
    (None, "Store each order's tax", {"shop.py": _FIRST} | _TAX),
    ("2.4.1", "Round totals at checkout", {"shop.py": _ROUNDED} | _TAX),
    ("2.4.2", "Add discount codes", {"shop.py": _DISCOUNTED} | _TAX),
    ("2.4.3", "Drop discount codes, and read the currency", {"shop.py": _NEEDS_CURRENCY} | _TAX),
)
SOURCES = {version: files for version, _, files in _COMMITS if version}


def write_repository(folder: Path) -> None:
    (folder / "refs").mkdir(parents=True)
    refs, parent = [], ""
    for number, (version, subject, files) in enumerate(_COMMITS):
        who = f"Synthetic example <shop@example.invalid> {1_760_000_000 + 86_400 * number} +0000"
        text = f"tree {_tree(folder, files).hex()}\n{parent}author {who}\ncommitter {who}\n\n{subject}\n"
        commit = _store(folder, "commit", text.encode()).hex()
        parent = f"parent {commit}\n"
        refs += [f"{commit} refs/tags/v{version}\n"] if version else []
    (folder / "packed-refs").write_text("".join([f"{commit} refs/heads/main\n", *refs]))
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    (folder / "config").write_text("[core]\n\tbare = true\n")


def _tree(folder: Path, files: Mapping[str, str]) -> bytes:
    entries = []
    for name in sorted({path.partition("/")[0] for path in files}):
        if name in files:
            entries.append(f"100644 {name}\0".encode() + _store(folder, "blob", files[name].encode()))
        else:
            inside = {path[len(name) + 1 :]: files[path] for path in files if path.startswith(f"{name}/")}
            entries.append(f"40000 {name}\0".encode() + _tree(folder, inside))
    return _store(folder, "tree", b"".join(entries))


def _store(folder: Path, kind: str, body: bytes) -> bytes:
    data = f"{kind} {len(body)}\0".encode() + body
    id = hashlib.sha1(data, usedforsecurity=False)
    path = folder / "objects" / id.hexdigest()[:2] / id.hexdigest()[2:]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(zlib.compress(data))
    return id.digest()
