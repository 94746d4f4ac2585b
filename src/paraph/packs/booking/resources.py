"""What can be booked, and when it is open."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from pydantic import BaseModel
from sqlalchemy import Connection, select

from paraph.packs.booking import tables
from paraph.packs.booking.contracts import ResourceType


class Resource(BaseModel, frozen=True):
    id: str
    type: ResourceType
    capacity: int
    features: tuple[str, ...] = ()
    timezone: str
    opens: str = "00:00"
    closes: str = "24:00"
    days_ahead: int = 366

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(ZoneInfo(self.timezone))

    def closed(self, start: datetime, end: datetime, now: datetime) -> str | None:
        """Why its own rules do not allow this slot, if they do not."""
        if start > now + timedelta(days=self.days_ahead):
            return f"{self.id} can be booked up to {self.days_ahead} days ahead"
        midnight = datetime.combine(self.local(start).date(), time(), ZoneInfo(self.timezone))
        opens, closes = (midnight + _since_midnight(clock) for clock in (self.opens, self.closes))
        if (self.opens, self.closes) != ("00:00", "24:00") and not opens <= start < end <= closes:
            return f"{self.id} is open {self.opens}–{self.closes} ({self.timezone})"
        return None

    def when(self, start: datetime, end: datetime) -> str:
        first, last = self.local(start), self.local(end)
        day = "" if first.date() == last.date() else f"{last:%a %d %b} "
        return f"{first:%a %d %b %Y, %H:%M}–{day}{last:%H:%M} ({self.timezone})"


def _since_midnight(clock: str) -> timedelta:
    return timedelta(hours=int(clock[:2]), minutes=int(clock[3:]))


_ALL = select(tables.resources).order_by(tables.resources.c.id)


def all_resources(db: Connection) -> list[Resource]:
    return [Resource(**row._asdict()) for row in db.execute(_ALL)]


def resource(db: Connection, id: str) -> Resource:
    return Resource(**db.execute(_ALL.where(tables.resources.c.id == id)).one()._asdict())
