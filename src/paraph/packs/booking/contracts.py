"""What a booking request must say."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import Field, StringConstraints, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from paraph import Intent
from paraph.domain.zones import Zone, moments

GRID_MINUTES = 15
GRID = timedelta(minutes=GRID_MINUTES)
ResourceType = Literal["room", "desk", "vehicle", "equipment"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*")


def quarter_hour(moment: datetime) -> datetime:
    """The start of the quarter-hour in which `moment` lies."""
    return moment.replace(minute=moment.minute - moment.minute % GRID_MINUTES, second=0, microsecond=0)


class CreateBooking(Intent):
    """Book a room, a desk, a vehicle or equipment."""

    action: Literal["create_booking"] = "create_booking"
    resource_type: ResourceType
    timezone: Zone | None = Field(None, description="An IANA zone. With it, `start` may be a local time.")
    start: datetime = Field(description="ISO 8601 with an offset, on a quarter-hour.")
    duration_minutes: int = Field(strict=True, gt=0, le=14 * 24 * 60, multiple_of=GRID_MINUTES)
    capacity: int = Field(1, strict=True, gt=0, le=10_000, description="How many people.")
    features: tuple[Name, ...] = Field((), max_length=20)
    resource: Name | None = Field(None, description="A named resource. Otherwise the best fit is chosen.")
    title: Annotated[str, StringConstraints(max_length=200)] | None = None

    @field_validator("start", mode="before")
    @classmethod
    def _one_moment(cls, value: Any, info: ValidationInfo) -> datetime:
        if not isinstance(value, datetime):
            if not (isinstance(value, str) and _DATE_AND_TIME.fullmatch(value.strip())):
                raise ValueError("must be a date and a time, such as 2027-03-11T16:00:00+08:00")
            value = datetime.fromisoformat(value.strip().upper())
        if not 2000 <= value.year <= 9000:
            raise ValueError("is outside the years 2000 to 9000")
        start = _in_utc(value, info.data.get("timezone"))
        if start != quarter_hour(start):
            raise ValueError("must be on a quarter-hour: :00, :15, :30 or :45")
        if info.context and start < quarter_hour(info.context["now"]):
            raise ValueError("is in the past")
        return start

    @field_validator("features")
    @classmethod
    def _as_a_set(cls, features: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted({feature.casefold() for feature in features}))

    @property
    def end(self) -> datetime:
        return self.start + timedelta(minutes=self.duration_minutes)


class CancelBooking(Intent):
    """Cancel a booking."""

    action: Literal["cancel_booking"] = "cancel_booking"
    booking: Name = Field(description="The booking's id.")


def _in_utc(start: datetime, zone: str | None) -> datetime:
    wall = f"{start:%H:%M on %Y-%m-%d}"
    if (offset := start.utcoffset()) is not None:
        if zone and offset and offset != start.astimezone(ZoneInfo(zone)).utcoffset():
            raise _ask(f"has an offset that {zone} does not have then", f"Is it {wall} in {zone}?")
        return start.astimezone(UTC)
    if zone is None:
        raise _ask("has no time zone", f"In which time zone is {wall}?")
    match moments(start, zone):
        case [moment]:
            return moment
        case [first, second]:
            offsets = " or ".join(f"{each.astimezone(ZoneInfo(zone)):UTC%z}" for each in (first, second))
            raise _ask(f"happens twice in {zone}", f"The clocks go back. Is it {wall} at {offsets}?")
    raise _ask(f"does not exist in {zone}", f"The clocks skip {wall}. Which other time would suit?")


def _ask(problem: str, question: str) -> PydanticCustomError:
    return PydanticCustomError("question", "{problem}", {"problem": problem, "question": question})
