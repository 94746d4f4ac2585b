"""What a notification says: what is wanted, and a link. Nothing that a proposer wrote is ever in one."""

import json
from collections.abc import Mapping, Sequence

from paraph.core.record import Record
from paraph.domain.canonical import iso
from paraph.domain.states import State
from paraph.store.notices import Notice

_LINKS = 10
_ASKS: dict[str, str] = {
    State.AWAIT_CONFIRMATION: "confirm",
    State.AWAIT_APPROVAL: "sign",
    State.UNKNOWN: "settle",
}

# In order of urgency. The translations are model-made.
_HEADINGS = {
    "en": {
        "emergency": "Emergency request, reviewed only afterwards",
        "settle": "Outcome unknown: check and settle it",
        "reminder": "Expires soon",
        "sign": "Waiting for your signature",
        "confirm": "Waiting for your confirmation",
        "review": "Waiting for your countersignature",
        "waiting": "Your request expires soon; these people can still sign",
        "outcome": "Outcome of your request",
    },
    "zh-Hant": {
        "emergency": "緊急請求，將於事後審閱",
        "settle": "結果不明：請查證並結案",
        "reminder": "即將到期",
        "sign": "等待您簽署",
        "confirm": "等待您確認",
        "review": "等待您會簽",
        "waiting": "您的請求即將到期；以下人員仍可簽署",
        "outcome": "您的請求結果",
    },
    "fa": {
        "emergency": "درخواست اضطراری، با بازبینی پس از اجرا",
        "settle": "نتیجه نامعلوم است: بررسی و تعیین تکلیف کنید",
        "reminder": "به‌زودی منقضی می‌شود",
        "sign": "در انتظار امضای شما",
        "confirm": "در انتظار تأیید شما",
        "review": "در انتظار امضای دوم شما",
        "waiting": "درخواست شما به‌زودی منقضی می‌شود؛ این افراد هنوز می‌توانند امضا کنند",
        "outcome": "نتیجهٔ درخواست شما",
    },
    "fr": {
        "emergency": "Demande d’urgence, examinée après coup",
        "settle": "Résultat inconnu : à vérifier et à trancher",
        "reminder": "Expire bientôt",
        "sign": "En attente de votre signature",
        "confirm": "En attente de votre confirmation",
        "review": "En attente de votre contreseing",
        "waiting": "Votre demande expire bientôt ; ces personnes peuvent encore signer",
        "outcome": "Résultat de votre demande",
    },
    "tr": {
        "emergency": "Acil talep, sonradan incelenecek",
        "settle": "Sonuç bilinmiyor: kontrol edip karara bağlayın",
        "reminder": "Süresi yakında doluyor",
        "sign": "İmzanızı bekliyor",
        "confirm": "Teyidinizi bekliyor",
        "review": "İkinci imzanızı bekliyor",
        "waiting": "Talebinizin süresi yakında doluyor; şu kişiler hâlâ imzalayabilir",
        "outcome": "Talebinizin sonucu",
    },
}


def message(
    notices: Sequence[Notice], signers: Mapping[str, Sequence[str]], origin: str, language: str
) -> tuple[str, str]:
    """The title and body of one message for all these notices. A run appears only where most urgent."""
    sections: list[tuple[str, list[str]]] = []
    told: set[str] = set()
    for topic, heading in _HEADINGS.get(language, _HEADINGS["en"]).items():
        about = {each.run: each for each in notices if _topic(each) == topic and each.run not in told}
        told.update(about)
        if about:
            sections.append((heading, [_line(each, signers, origin) for each in about.values()]))
    body = "\n\n".join(
        "\n".join(
            [heading, *lines[:_LINKS], *([f"+{len(lines) - _LINKS}  {origin}/"] if lines[_LINKS:] else [])]
        )
        for heading, lines in sections
    )
    first, lines = sections[0]
    counts = (f" ({len(lines)})" if lines[1:] else "") + (
        f" +{len(told) - len(lines)}" if sections[1:] else ""
    )
    return f"[Paraph] {first}{counts}", body


def _topic(notice: Notice) -> str:
    return _ASKS.get(notice.state, "review") if notice.kind == "ask" else notice.kind


def _line(notice: Notice, signers: Mapping[str, Sequence[str]], origin: str) -> str:
    notes = {"outcome": notice.state, "waiting": ", ".join(signers.get(notice.run, ())) or "-"}
    return f"{origin}/runs/{notice.run}  {notes.get(notice.kind, '')}".rstrip()


def payload(notice: Notice, run: Record, origin: str) -> str:
    """A webhook's body. The receiver reads the rest from the API, with a token of its own."""
    data = {
        "run": run.id,
        "state": notice.state,
        "action": run.action,
        "proposer": run.proposer,
        "requester": run.requester,
        "parent": run.parent,
        "brief_digest": run.brief_digest,
        "url": f"{origin}/runs/{run.id}",
    }
    return json.dumps({"type": f"run.{notice.state.lower()}", "timestamp": iso(notice.at), "data": data})
