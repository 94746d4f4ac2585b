"""Bookings as callers see them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, select

from paraph.packs.booking.tables import bookings


class Booking(BaseModel, frozen=True):
    id: str
    resource: str
    start: datetime
    end: datetime
    status: Literal["held", "active", "cancelled"]
    owner: str
    title: str | None
    run: str


_ALL = select(bookings, bookings.c.starts.label("start"), bookings.c.ends.label("end"))


def find(db: Connection, *conditions: ColumnElement[bool]) -> list[Booking]:
    query = _ALL.where(*conditions).order_by(bookings.c.starts, bookings.c.resource)
    return [Booking(**row._asdict()) for row in db.execute(query)]
