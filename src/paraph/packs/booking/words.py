"""The pack's messages, and the phrases that several of its cards and errors share."""

from datetime import datetime

from paraph import Messages

_ = Messages(__file__)
TYPES = {"room": _("Room"), "desk": _("Desk"), "vehicle": _("Vehicle"), "equipment": _("Equipment")}
DAYS = {
    "mon": _("Mon"), "tue": _("Tue"), "wed": _("Wed"), "thu": _("Thu"), "fri": _("Fri"), "sat": _("Sat"),
    "sun": _("Sun"),
}  # fmt: skip


def hours(first: datetime, last: datetime) -> str:
    """From one local time to another. The end names its day only if that is another."""
    return _(
        "%(start)s–%(end)s", start=first.time(), end=last.time() if first.date() == last.date() else last
    )


def sentence(clause: str) -> str:
    return _("%(clause)s.", clause=clause)


def trouble_label(closed: bool) -> str:
    return _("Closed") if closed else _("No longer fits")
