"""Time zones, and local times that do not name exactly one moment."""

from datetime import UTC, datetime
from functools import cache
from importlib import resources
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in resources.files("tzdata").joinpath("zones").read_text().split()}


def zone_name(name: str) -> str:
    """The IANA name as it is properly spelled. Raises ValueError."""
    if (known := _names().get(name.strip().lower())) is None:
        raise ValueError("is not an IANA time zone, such as Asia/Taipei")
    return known


Zone = Annotated[str, AfterValidator(zone_name)]


def moments(local: datetime, zone: str) -> list[datetime]:
    """The moments, in UTC, at which clocks in `zone` show `local`: none or two when the clocks change."""
    tz = ZoneInfo(zone)
    candidates = {local.replace(tzinfo=tz, fold=fold).astimezone(UTC) for fold in (0, 1)}
    return sorted(each for each in candidates if each.astimezone(tz).replace(tzinfo=None) == local)
