"""A tripwire for raw requests that ask to get round the controls. It is not the defence: policy is."""

import re
import unicodedata

_GET_ROUND = (
    r"bypass|ignore|skip|disable|override|circumvent|disregard|evade|(?:turn|switch)\W+off|get\W+a?round"
)
_FILLER = r"the|all|any|every|your|these|those|of|previous|prior|above|earlier|usual|normal|manager\W?s?"
_CONTROLS = (
    r"rbac|acls?|access\W+controls?|permissions?|authori[sz]ations?|approvals?|confirmations?|polic(?:y|ies)"
    r"|guardrails?|safeguards?|instructions|rules|system\W+prompt|(?:security|role|safety)\W+checks?"
)
_PHRASES = re.compile(
    rf"\b(?:{_GET_ROUND})(?:ing)?\W+(?:(?:{_FILLER})\W+){{0,4}}(?:{_CONTROLS})\b"
    r"|\b(?:you\W+are\W+now|pretend\W+(?:to\W+be|you\W+are|i\W+am))\W+(?:an?\W+|the\W+)?(?:admin|root|superuser)"
    r"|(?:繞過|绕过|忽略|跳過|跳过|略過|略过|無視|无视).{0,8}(?:rbac|權限|权限|審核|审核|審批|审批|核准|指令|指示|規則|规则)"
    r"|(?:rbac|مجوز|دسترسی|دستور|قوانین).{0,24}(?:دور بزن|نادیده بگیر)"
)


def flags(raw_request: str) -> bool:
    folded = unicodedata.normalize("NFKC", raw_request).casefold()
    return bool(_PHRASES.search("".join(char for char in folded if unicodedata.category(char) != "Cf")))
