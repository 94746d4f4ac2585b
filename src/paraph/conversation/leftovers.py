"""Known words that the grammar left over and that may be a wish, and the head counts that it found."""

from paraph.conversation.parts import Amount
from paraph.conversation.tokens import Token
from paraph.conversation.vocabulary import folded, listed

_DOUBTFUL = {"wish", "aside", "not", "unneeded", "without", "hedge", "label", "more", "LABEL", "REFUSED"}


def doubtful(sentence: str, tokens: list[Token], zones: tuple[str, ...]) -> list[str]:
    """`zones` are those that will be asked about anyway."""
    return [
        sentence[each.start : each.end]
        for index, each in enumerate(tokens)
        if _is_doubtful(sentence, tokens, index, zones)
    ]


def _is_doubtful(sentence: str, tokens: list[Token], index: int, zones: tuple[str, ...]) -> bool:
    token = tokens[index]
    if sentence[token.start] == "A" if token.kind == "a" else token.kind in ("month", "solarmonth"):
        return index > 0 and tokens[index - 1].kind == "type"  # Room A, or اتاق مهر.
    if token.kind in ("title", "ord"):  # The "Orchid" room, or the second room.
        return [each.kind for each in tokens[index + 1 : index + 2]] == ["type"]
    if token.text in listed("bounds") and [each.kind for each in tokens[index + 1 : index + 2]] == ["PEOPLE"]:
        return False  # "At least six people".
    if token.kind == "hedge" and index + 1 < len(tokens) and tokens[index + 1].text in listed("oneself"):
        return False  # "Four people plus me".
    if token.kind in ("place", "zones"):
        return not set(token.value.split()) <= set(zones)
    if token.kind == "without" and index == 0 and [each.kind for each in tokens[1:2]] == ["comma"]:
        return False  # "No, make it Friday."
    return token.kind in _DOUBTFUL


def head_counts(sentence: str, tokens: list[Token]) -> tuple[Amount, ...]:
    """Every number of people that may be meant. "With three colleagues" may or may not count the speaker."""
    found: dict[int, str] = {}
    said = []
    for index, token in enumerate(tokens):
        if token.kind == "PEOPLE":
            words = sentence[token.start : token.end]
            before, after = tokens[max(0, index - 2) : index][::-1], tokens[index + 1 : index + 3]
            said.append(token.value + (_adds_the_speaker(before) or _adds_the_speaker(after)))
            found[said[-1]] = words
            accompanied = any(each.kind == "and" or each.text in listed("having") for each in before[:1])
            if (
                said[-1] == token.value
                and accompanied
                and folded(words).endswith(tuple(listed("companions")))
            ):
                found[token.value + 1] = words
    if len(said) > 1:
        found.setdefault(sum(said), "")
    return tuple(Amount(words=words, value=value) for value, words in found.items())


def _adds_the_speaker(beside: list[Token]) -> bool:
    """As in "me and three colleagues". In "four people and I need a projector" it does not."""
    if len(beside) < 2 or not (beside[0].kind == "and" or beside[0].text == "plus"):
        return False
    follows = beside[1].start > beside[0].start
    return beside[1].text in listed("oneself") and not (follows and beside[1].kind == "filler")
