"""Reading a sentence about a booking, with the workspace's model or else the built-in reader."""

from datetime import UTC, datetime
from typing import Any

from paraph import Gate, Invalid
from paraph.conversation import reader
from paraph.conversation.dialogue import Step, heard
from paraph.conversation.model import ModelSettings, read_with
from paraph.conversation.parts import Parts
from paraph.conversation.vocabulary import Meaning, folded, locale_of
from paraph.domain.canonical import plain, too_large
from paraph.domain.people import Principal
from paraph.domain.zones import zone_name
from paraph.gate.settings import Limits
from paraph.packs.booking.asking import Asking
from paraph.packs.booking.resources import all_resources
from paraph.packs.booking.service import Extracted
from paraph.policy.screen import flags


def _screened(parts: Parts, said: str) -> dict[str, Any]:
    """Words that trip the screen are for policy to answer. Nobody is offered to go on without them."""
    return parts.model_dump(mode="json") | ({"passed_over": []} if flags(said) else {})


class Bookings:
    """The subject of a dialogue that makes, moves or cancels a booking."""

    action: str | None = None

    def __init__(self, gate: Gate | None) -> None:
        self._gate = gate

    def _names(self) -> dict[str, Meaning]:
        if self._gate is None:
            return {}
        with self._gate.transaction() as tx:
            known = all_resources(tx.db)
        features = {folded(name): Meaning("feature", name) for each in known for name in each.features}
        return features | {folded(each.id): Meaning("resource", each.id) for each in known}

    def read(self, sentence: str, now: datetime) -> tuple[dict[str, Any], str]:
        settings = self._gate.settings.section("llm", ModelSettings) if self._gate else ModelSettings()
        names = self._names()
        parts = read_with(settings, sentence, names) if settings.model else reader.read(sentence, names)
        known = _screened(parts.model_copy(update={"as_of": now}), sentence)
        return known, settings.reader if settings.model else reader.NAME

    def hear(self, known: dict[str, Any], about: str, answer: str, now: datetime) -> dict[str, Any]:
        parts = Parts(**known)
        if about == "booking" and parts.verbs == ("move",):
            return known | {"old": reader.read(answer, self._names()).model_dump(mode="json")}
        return _screened(heard(parts, about, answer, self._names(), now), answer)

    def step(self, known: dict[str, Any], person: Principal, now: datetime, locale: str) -> Step:
        if self._gate is None:
            return Asking(Parts(**known), person, now, locale, None).step()
        with self._gate.transaction() as tx:
            return Asking(Parts(**known), person, now, locale, tx.db).step()


def llm_extract(
    message: str, *, zone: str | None = None, now: datetime | None = None, gate: Gate | None = None
) -> Extracted:
    """A proposal from a sentence. It has no authority, and holds only what the words settle.

    `zone` is the speaker's own. With `gate`, its model, its resources and its clock are used.
    """
    limit = (gate.settings.limits if gate else Limits()).raw_request_bytes
    if len(plain(message).encode()) > limit:
        raise too_large("The request", limit, "raw_request_bytes")
    try:
        nobody = Principal(id="", kind="person", name="", zone=zone and zone_name(zone))
    except ValueError as error:
        raise Invalid("invalid_zone", f"The zone {error}.", "Correct it and try again.") from None
    subject, now = Bookings(gate), now or (gate.now() if gate else datetime.now(UTC))
    known, name = subject.read(message, now)
    step = subject.step(known, nobody, now, locale_of(message))
    return Extracted(step.proposal, step.question, name)
