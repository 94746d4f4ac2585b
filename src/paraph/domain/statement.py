"""What a person signs."""

from typing import Literal

from pydantic import AwareDatetime

from paraph.domain.errors import Conflict
from paraph.domain.people import Signature
from paraph.domain.states import State
from paraph.domain.value import Value

Choice = Literal[
    "confirm",
    "approve",
    "reject",
    "request_changes",
    "countersign",
    "settle_succeeded",
    "settle_failed",
    "settle_went_wrong",
]
AGREEING: frozenset[Choice] = frozenset({"confirm", "approve"})
"""The decisions that bring a run nearer to its effect."""
NEEDS_KEY: frozenset[Choice] = frozenset(
    {"approve", "countersign", "settle_succeeded", "settle_failed", "settle_went_wrong"}
)

# These sentences are part of signed statements, so they are a stored format: add, never reword.
MEANINGS: dict[str, dict[Choice, str]] = {
    "en": {
        "confirm": "This is what I meant.",
        "approve": "I have read and understood this, and I approve it.",
        "reject": "I have read this, and I reject it.",
        "request_changes": "I have read this, and I ask for changes.",
        "countersign": "I have reviewed this after the fact, and I countersign it.",
        "settle_succeeded": "I have checked, and this took effect.",
        "settle_failed": "I have checked, and this did not take effect.",
        "settle_went_wrong": "I have checked: this took effect, and it went wrong.",
    },
    "zh-Hant": {
        "confirm": "這正是我的意思。",
        "approve": "本人已閱讀並理解上述內容，並予以核准。",
        "reject": "本人已閱讀上述內容，並予以拒絕。",
        "request_changes": "本人已閱讀上述內容，並要求修改。",
        "countersign": "本人已於事後審閱上述內容，並予以會簽。",
        "settle_succeeded": "本人已查證，此操作已生效。",
        "settle_failed": "本人已查證，此操作並未生效。",
        "settle_went_wrong": "本人已查證，此操作已生效，但出了問題。",
    },
    "fa": {
        "confirm": "منظورم همین بود.",
        "approve": "این را خواندم، فهمیدم و تأیید می‌کنم.",
        "reject": "این را خواندم و رد می‌کنم.",
        "request_changes": "این را خواندم و درخواست تغییر دارم.",
        "countersign": "این را پس از اجرا بازبینی کردم و امضای دوم را می‌زنم.",
        "settle_succeeded": "بررسی کردم؛ این کار انجام شده است.",
        "settle_failed": "بررسی کردم؛ این کار انجام نشده است.",
        "settle_went_wrong": "بررسی کردم؛ این کار انجام شده، اما به مشکل خورده است.",
    },
    "fr": {
        "confirm": "C’est bien ce que je voulais dire.",
        "approve": "Lu et approuvé",
        "reject": "Lu et refusé",
        "request_changes": "Lu ; je demande des modifications.",
        "countersign": "Examiné après coup et contresigné",
        "settle_succeeded": "J’ai vérifié : l’opération a pris effet.",
        "settle_failed": "J’ai vérifié : l’opération n’a pas pris effet.",
        "settle_went_wrong": "J’ai vérifié : l’opération a pris effet, et elle a mal tourné.",
    },
    "tr": {
        "confirm": "Kastettiğim budur.",
        "approve": "Okudum, anladım, onaylıyorum",
        "reject": "Okudum, reddediyorum",
        "request_changes": "Okudum, değişiklik istiyorum",
        "countersign": "Sonradan inceledim, ikinci imzayı atıyorum",
        "settle_succeeded": "Kontrol ettim, işlem gerçekleşti.",
        "settle_failed": "Kontrol ettim, işlem gerçekleşmedi.",
        "settle_went_wrong": "Kontrol ettim, işlem gerçekleşti ama ters gitti.",
    },
}


def too_late(choice: Choice, refusal: Conflict) -> bool:
    """Whether a yes was refused because its card is stale. That is an answer, however early it was found."""
    return choice in AGREEING and refusal.details.get("state") == State.STALE


class Statement(Value):
    format: Literal[1] = 1
    gate: str
    run: str
    brief: str
    policy: str
    signer: str
    name: str
    decision: Choice
    language: str
    meaning: str
    comment: str
    nonce: str
    at: AwareDatetime
    expires: AwareDatetime


class Decision(Value):
    """A statement that the gate accepted. Unsigned, it is the gate's word for a logged-in person."""

    digest: str
    statement: Statement
    signature: Signature | None


class Attention(Value):
    """How a card was read, as the approver's own client reports it. It is not signed."""

    seconds: float
    opened_details: bool
