"""What a sentence wants done, and in a change, which words describe the booking as it stands."""

from collections.abc import Iterator
from itertools import pairwise, takewhile

from paraph.conversation.tokens import Token
from paraph.conversation.vocabulary import listed

_REACH = 24
_LEADS = {
    *("num", "hm", "ord", "ymd", "slashed", "relative", "weekday", "month", "period", "noon", "resource"),
    *("clockword", "next", "this", "ahead", "the", "half", "quarter", "a", "weeks", "days", "type", "shade"),
    *("decimal", "same", "allday"),
}


def clause(tokens: list[Token], index: int) -> Iterator[Token]:
    """The tokens on either side, as far as the next punctuation or a couple of dozen."""
    for side in (reversed(tokens[max(0, index - _REACH) : index]), tokens[index + 1 : index + _REACH]):
        yield from takewhile(lambda each: each.kind not in ("stop", "comma"), side)


def verbs(tokens: list[Token]) -> tuple[str, ...]:
    """Several if the words leave it open, as "don't cancel" does."""
    denials = (index for index, each in enumerate(tokens) if each.kind in ("not", "unneeded"))
    if any(each.kind in ("verb", "change") for index in denials for each in clause(tokens, index)):
        return "book", "move", "cancel"
    if any(first.kind == "type" and second.kind == "unneeded" for first, second in pairwise(tokens)):
        return "book", "cancel"
    said = {
        "move" if each.kind == "change" else each.value for each in tokens if each.kind in ("verb", "change")
    }
    return tuple(sorted(said)) or (("check",) if _only_asks(tokens) else ("book",))


def orders(tokens: list[Token]) -> bool:
    """Whether a word such as "book" or "need" asks for a new booking."""
    return any(each.text in listed("ordering") for each in tokens)


def _only_asks(tokens: list[Token]) -> bool:
    """As in "Is Jade free at 3?" and "Who has it?"."""
    marked = any(each.text in ("?", "؟") for each in tokens)
    if any(each.kind == "inquiry" for each in (tokens if marked else tokens[:1])):
        return True
    if orders(tokens) or not any(each.kind == "free" for each in tokens):
        return False
    return marked or any(each.text in listed("questioning") for each in tokens)


def turns(tokens: list[Token], to_its_end: bool) -> list[int]:
    """Where a "to" leads to a new time or place. A booking is also extended "until" a time."""
    return [
        index
        for index, each in enumerate(tokens[:-1])
        if (each.kind == "to" or (to_its_end and each.kind == "until"))
        and tokens[index + 1].kind in _LEADS
        and (index == 0 or tokens[index - 1].kind != "quarter")
        # In 改到三點到四點 only the first is a verb's.
        and (each.language != "zh" or (index > 0 and tokens[index - 1].kind in ("verb", "change")))
    ]


def relative_change(phrases: list[Token]) -> tuple[str, int, list[Token]] | None:
    """For "extend it by 30 minutes" or "an hour later": the change, its minutes, and the other phrases."""
    lengths = [at for at, each in enumerate(phrases) if each.kind == "LENGTH"]
    stated = {each.value for each in phrases if each.kind == "change"}
    for at in reversed(lengths):
        before, after = phrases[max(0, at - 1) : at], phrases[at + 1 : at + 2]
        if any(each.kind == "to" for each in before):
            continue
        beside = {way: each for each in (*before, *after) if (way := _way(each))}
        if not beside and before and before[0].text == "by" and at > 1 and (way := _way(phrases[at - 2])):
            beside = {way: phrases[at - 2]}
        lead = [each for each in before if each.kind in ("hedge", "for", "more")]
        # 提前 also means "in advance", so in Chinese the length must stand beside it.
        placed = beside or lead or (len(lengths) == 1 and phrases[at].language != "zh")
        if placed and len(ways := stated | set(beside)) == 1:
            used = [phrases[at], *lead, *beside.values()]
            return ways.pop(), phrases[at].value, [each for each in phrases if each not in used]
    return None


def _way(token: Token) -> str | None:
    if token.kind == "shade":
        return "later" if token.value == "late" else "earlier"
    if token.kind in ("change", "comparative"):
        return str(token.value)
    return "later" if token.text == "back" else None
