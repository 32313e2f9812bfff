"""Whether two models cut the same added tokens out of every text, given that they normalize alike."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

from equivalence.formats.source import quoted
from equivalence.model import AddedToken, Model, Quirk
from equivalence.proof.doubt import Doubt
from equivalence.reference.added import Cutter, longest_prefix
from equivalence.reference.normalize import SPACES
from equivalence.unicode import tables

_MOST_TEXTS = 20
_FEW_PARTNERS = 4
# The limit on examples that combine two tokens. Their number grows with the square of the number of tokens.
_MOST_COMBINED = 2_000


class _Matched(NamedTuple):
    """A token, and the text that is searched for."""

    text: str
    token: AddedToken


def added_doubts(a: Model, b: Model, *, special: bool, with_ids: bool) -> Iterator[Doubt]:
    """The doubts about added tokens. Without `with_ids`, only where they cut the text is compared."""
    if _search_of(a) == _search_of(b):
        return
    first, second = (_active(model, special=special, with_ids=with_ids) for model in (a, b))
    both = first | second
    texts = {text for text, _ in both}
    changed = {token.content: text for text, token in first ^ second}
    if not (a.normalizers or b.normalizers) and _differ_in_pass_alone(first, second):
        overlapping = overlaps(set(changed.values()), texts, with_itself=False)
        changed = {content: text for content, text in changed.items() if text in overlapping}
    overlapping_texts = overlaps(set(changed.values()), texts)
    for content in sorted(changed, key=_shortest_first):
        variants = [content, content.encode().swapcase().decode(), _full_width(content[0]) + content[1:]]
        yield Doubt(
            f"the added token {quoted(content)} differs",
            variants + overlapping_texts.get(changed[content], []),
        )
    yield from _rule_doubts(a, b, both)


def _search_of(model: Model) -> object:
    """Everything that the search for added tokens depends on."""
    return model.added_tokens, model.normalizers, model.unicode, model.quirks


def _rule_doubts(a: Model, b: Model, matched: set[_Matched]) -> Iterator[Doubt]:
    """The doubts that arise when the same tokens are searched for with different Unicode tables or quirks."""
    texts = sorted({text for text, _ in matched})
    bounded = sorted(text for text, token in matched if token.single_word)
    if bounded:
        words = [tables.word(m.unicode.single_word_marks, m.unicode.single_word_letters) for m in (a, b)]
        if disputed := "".join(islice(words[0] ^ words[1], 3)):
            examples = [text + character for text in bounded for character in disputed]
            yield Doubt("the models disagree on which characters are part of a word", examples)
    quirks = a.quirks ^ b.quirks
    if Quirk.RESUME_AT_MATCH_END in quirks:
        examples = [example for found in overlaps(bounded, texts).values() for example in found]
        spaced = [text for text in texts if text[:1] in SPACES]
        stripping = sorted(text for text, token in matched if token.rstrip)
        examples += map(" ".join, islice(product(stripping, spaced), _MOST_COMBINED))
        if examples:
            yield Doubt("the search for added tokens resumes in different places", examples)
    if Quirk.EMPTY_ADDED_TOKEN_CUTS in quirks and "" in texts:
        yield Doubt("an added token normalizes to nothing, which only one model ignores")


def _active(model: Model, *, special: bool, with_ids: bool) -> set[_Matched]:
    """The tokens that can change the result. Fields that cannot change it are cleared."""
    cutter = Cutter(model)
    tokens = [*cutter.raw.tokens.items(), *cutter.normalized.tokens.items()]
    plain = {text for text, token in tokens if not token.special}
    skipped = {text for text, token in tokens if token.special}
    # A special token that is not recognised can still hide a plain one that it overlaps.
    keeps_special = special or bool(overlaps(plain, skipped))
    return {
        _Matched(text, replace(token, special=token.special and not special, id=token.id * with_ids))
        for text, token in tokens
        if keeps_special or not token.special
    }


def overlaps(
    texts: Collection[str], others: Collection[str], *, with_itself: bool = True
) -> dict[str, list[str]]:
    """Maps each of `texts` that can overlap one of `others` to some texts in which it does."""
    if not (texts and others):
        return {}
    found: dict[str, set[str]] = defaultdict(set)
    for left, right, joined in _starting_inside(texts, others):
        if with_itself or left != right:
            found[left].add(joined)
    for left, right, joined in _starting_inside(others, texts):
        if with_itself or left != right:
            found[right].add(joined)
    return {text: sorted(joined, key=_shortest_first)[:_MOST_TEXTS] for text, joined in found.items()}


def _starting_inside(lefts: Collection[str], rights: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Pairs in which `right` can start inside a match of `left`, each with the text that holds both.

    There can be as many pairs as the square of the number of tokens, so not all are given. But each text that
    can pair with another text is in such a pair: the first two lefts with a given ending get all its partners,
    and later ones get a few.
    """
    ordered = sorted(rights)
    seen: Counter[str] = Counter()
    for left in sorted(lefts):
        for start in range(len(left)):
            ending = left[start:]
            partners = _partners(ordered, ending)
            found = list(islice(partners, _FEW_PARTNERS) if seen[ending] >= 2 else partners)
            if found:
                seen[ending] += 1
            for right in found:
                if start or right != left:
                    yield left, right, left[:start] + max(ending, right, key=len)


def _partners(ordered: Sequence[str], ending: str) -> Iterator[str]:
    """Those of the sorted strings that start with `ending`, and then those that `ending` starts with."""
    at = bisect_right(ordered, ending)
    while at < len(ordered) and ordered[at].startswith(ending):
        yield ordered[at]
        at += 1
    prefix = longest_prefix(ordered, ending)
    while prefix is not None:
        yield prefix
        prefix = longest_prefix(ordered, prefix[:-1]) if prefix else None


def _shortest_first(text: str) -> tuple[int, str]:
    return len(text), text


def _differ_in_pass_alone(first: set[_Matched], second: set[_Matched]) -> bool:
    """Whether only `normalized` flags differ, and a token that overlaps no other is found alike either way."""
    unflagged = [{replace(token, normalized=False) for _, token in side} for side in (first, second)]
    tokens = unflagged[0]
    edges = {edge for token in tokens for edge in (token.content[0], token.content[-1])}
    strips_tokens = any(token.lstrip or token.rstrip for token in tokens) and not edges.isdisjoint(SPACES)
    return (
        tokens == unflagged[1]
        and len({token.content for token in tokens}) == len(first) == len(second)
        and not any(token.single_word for token in tokens)
        and not strips_tokens
    )


def _full_width(character: str) -> str:
    """What NFKC turns into `character`."""
    return chr(ord(character) + 0xFEE0) if "!" <= character <= "~" else character
