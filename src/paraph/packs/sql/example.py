"""The example workspace's shop. Its customers and orders are synthetic."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

from paraph import Gate

_SETTINGS = """
[sql.databases.shop]
file = "shop.db"
mask = ["customers.email"]
"""
_SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, email TEXT NOT NULL UNIQUE);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers ON DELETE CASCADE,
    status TEXT NOT NULL,
    total INTEGER NOT NULL,
    placed TEXT NOT NULL);
CREATE TABLE order_items (
    order_id INTEGER NOT NULL REFERENCES orders ON DELETE CASCADE,
    line INTEGER NOT NULL,
    product TEXT NOT NULL,
    price INTEGER NOT NULL,
    PRIMARY KEY (order_id, line));
CREATE INDEX orders_by_customer ON orders (customer_id);
"""
_PRODUCTS = (("kettle", 40), ("teapot", 25), ("cup", 8), ("oolong", 14), ("tray", 19))
_CUSTOMERS, _ORDERS = 60, 430


def write_files(workspace: Path) -> None:
    with closing(sqlite3.connect(workspace / "shop.db")) as db, db:
        db.executescript(f"BEGIN; {_SCHEMA}")
        for id in range(1, _CUSTOMERS + 1):
            row = (id, f"Synthetic customer {id}", f"customer{id}@example.com")
            db.execute("INSERT INTO customers VALUES (?, ?, ?)", row)
        for id in range(1, _ORDERS + 1):
            items = [_PRODUCTS[(id * line) % len(_PRODUCTS)] for line in range(1, id % 3 + 2)]
            status = "test" if id % 50 == 7 else "gift" if id % 47 == 0 else "paid" if id > 400 else "shipped"
            total = 0 if status == "gift" else sum(price for _, price in items)
            placed = date(2026, 1, 1) + timedelta(days=id // 2)
            order = (id, id * 7 % _CUSTOMERS + 1, status, total, placed.isoformat())
            db.execute("INSERT INTO orders VALUES (?, ?, ?, ?, ?)", order)
            lines = [(id, line, *item) for line, item in enumerate(items, 1)]
            db.executemany("INSERT INTO order_items VALUES (?, ?, ?, ?)", lines)
    with (workspace / "paraph.toml").open("a", encoding="utf-8") as settings:
        settings.write(_SETTINGS)


def appoint_dbas(gate: Gate) -> None:
    for person in ("carol", "dave"):
        gate.people.grant(person, "dba")
