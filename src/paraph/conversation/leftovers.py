"""What the grammar left over. A word that is not known to be harmless may be a wish, and is asked about."""

import re
from collections.abc import Iterator
from itertools import groupby

from paraph.conversation.parts import Amount
from paraph.conversation.tokens import Token
from paraph.conversation.vocabulary import folded, is_plain, listed

_DOUBTFUL = {"wish", "aside", "not", "unneeded", "without", "hedge", "LABEL", "REFUSED"}
_PURPOSE_WORDS = 4


def passed_over(sentence: str, tokens: list[Token], zones: tuple[str, ...]) -> Iterator[str]:
    """Each run of words that no part accounts for. `zones` are those that will be asked about anyway."""
    at = 0
    for unknown, group in groupby(tokens, lambda each: each.kind == "word"):
        run = list(group)
        before, after = tokens[max(0, at - 3) : at], tokens[at + len(run) : at + len(run) + 1]
        if not unknown:
            doubtful = (
                index for index in range(at, at + len(run)) if _is_doubtful(sentence, tokens, index, zones)
            )
            yield from (sentence[tokens[index].start : tokens[index].end] for index in doubtful)
        elif name := _as_a_name(sentence, before, run, after):
            yield name
        elif (odd := _unknown(sentence, run)) and not _is_purpose(before, run, after):
            yield sentence[odd[0].start : odd[-1].end]
        at += len(run)


def _as_a_name(sentence: str, before: list[Token], run: list[Token], after: list[Token]) -> str | None:
    """Training is a harmless word, except in "the training room". In Persian the name follows."""
    sides = [run[-size:] for size in (1, 2) if any(each.kind == "type" for each in after)]
    sides += [run[:1] for each in before[-1:] if (each.kind, each.language) == ("type", "fa")]
    said = (sentence[side[0].start : side[-1].end] for side in sides)
    return next((each for each in said if folded(each) in listed("topics")), None)


def _unknown(sentence: str, run: list[Token]) -> list[Token]:
    """In a script without spaces a token is one character, so plain words are looked for across them."""
    odd, at = [], 0
    while at < len(run):
        ends = range(min(len(run), at + 4), at, -1)
        end = next((e for e in ends if is_plain(folded(sentence[run[at].start : run[e - 1].end]))), None)
        if end is None and re.search(r"\w", run[at].text):
            odd.append(run[at])
        at = end or at + 1
    return odd


def _is_purpose(before: list[Token], run: list[Token], after: list[Token]) -> bool:
    """As in "a room for the budget review", which asks for nothing. "Looking for a speakerphone" does."""
    if any(each.kind in ("type", "resource", "feature") for each in after):
        return False
    if any(each.text in listed("having") for each in run):
        return False
    kinds = [each.kind for each in before]
    if kinds[-1:] == ["purpose"] or kinds[-2:] in (["purpose", "the"], ["purpose", "a"]):
        return True
    if run[0].text in listed("owning"):
        kinds.append("the")
    determined = kinds[-2:] in (["for", "a"], ["for", "the"]) and kinds[-3:-2] != ["word"]
    return determined and len(run) <= _PURPOSE_WORDS


def _is_doubtful(sentence: str, tokens: list[Token], index: int, zones: tuple[str, ...]) -> bool:
    token = tokens[index]
    if sentence[token.start] == "A" if token.kind == "a" else token.kind in ("month", "solarmonth"):
        return index > 0 and tokens[index - 1].kind == "type"  # Room A, or اتاق مهر.
    if token.kind in ("title", "ord"):  # The "Orchid" room, or the second room.
        return [each.kind for each in tokens[index + 1 : index + 2]] == ["type"]
    if token.text in listed("bounds") and [each.kind for each in tokens[index + 1 : index + 2]] == ["PEOPLE"]:
        return False  # "At least six people".
    if token.kind in ("place", "zones"):
        return not set(token.value.split()) <= set(zones)
    if token.kind == "without" and index == 0 and [each.kind for each in tokens[1:2]] == ["comma"]:
        return False  # "No, make it Friday."
    return token.kind in _DOUBTFUL


def head_counts(sentence: str, tokens: list[Token]) -> tuple[Amount, ...]:
    """Every number of people that may be meant. "Me and three colleagues" is not simply three."""
    found: dict[int, str] = {}
    said = []
    for index, token in enumerate(tokens):
        words = sentence[token.start : token.end]
        if token.kind == "CROWD":
            found |= dict.fromkeys(token.value, words)
        elif token.kind == "PEOPLE":
            said.append(token.value)
            found[token.value] = words
            if _leaves_someone_out(
                folded(words), tokens[max(0, index - 2) : index], tokens[index + 1 : index + 3]
            ):
                found[token.value + 1] = words
    if len(said) > 1:
        found.setdefault(sum(said), "")
    return tuple(Amount(words=words, value=value) for value, words in found.items())


def _leaves_someone_out(words: str, before: list[Token], after: list[Token]) -> bool:
    for pair in (before[::-1], after):
        if len(pair) == 2 and pair[0].kind in ("and", "hedge") and pair[1].text in listed("oneself"):
            return True
    accompanied = any(each.kind == "and" or each.text in listed("having") for each in before[-1:])
    return accompanied and words.endswith(tuple(listed("companions")))
