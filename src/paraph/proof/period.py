"""A stretch of time, as an auditor names it."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Self

from pydantic import AwareDatetime

from paraph.domain.errors import Invalid
from paraph.domain.value import Value


class Period(Value):
    start: AwareDatetime | None = None
    end: AwareDatetime | None = None
    """The first moment that is outside it."""

    @classmethod
    def parse(cls, start: str | None, end: str | None) -> Self:
        """ISO dates or times, in UTC unless they give an offset. An end date includes that whole day."""
        period = cls(start=_moment(start, timedelta()), end=_moment(end, timedelta(days=1)))
        if period.start and period.end and period.end <= period.start:
            raise Invalid("invalid_period", "The period ends before it starts.", "Swap --from and --to.")
        return period

    def __contains__(self, moment: datetime) -> bool:
        return (not self.start or self.start <= moment) and (not self.end or moment < self.end)


def _moment(text: str | None, after_date: timedelta) -> datetime | None:
    if text is None:
        return None
    try:
        if len(text := text.strip()) <= len("2030-01-31"):
            return datetime.combine(date.fromisoformat(text), time(), UTC) + after_date
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Invalid(
            "invalid_period",
            f"{text[:60]!r} is not a date or a time.",
            "Write it as 2030-01-31 or 2030-01-31T09:00+08:00.",
        ) from None
