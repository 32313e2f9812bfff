"""Whether two models cut the same added tokens out of every text, given that they normalize alike."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from equivalence.formats.source import quoted
from equivalence.model import AddedToken, Model, Quirk
from equivalence.proof.doubt import Doubt
from equivalence.reference.normalize import SPACES, normalize
from equivalence.unicode import tables

_MOST_TEXTS = 20


class _Matched(NamedTuple):
    """A token, and the text that is searched for."""

    text: str
    token: AddedToken


def added_doubts(a: Model, b: Model, *, special: bool, with_ids: bool) -> Iterator[Doubt]:
    first, second = (_active(model, special=special, with_ids=with_ids) for model in (a, b))
    both = first | second
    texts = {text for text, _ in both}
    changed = {token.content: text for text, token in first ^ second}
    if not (a.normalizers or b.normalizers) and _differ_in_pass_alone(first, second):
        changed = {content: text for content, text in changed.items() if _overlaps(text, texts - {text})}
    for content in sorted(changed, key=lambda content: (len(content), content)):
        variants = [content, content.encode().swapcase().decode(), _full_width(content[0]) + content[1:]]
        yield Doubt(
            f"the added token {quoted(content)} differs", variants + _overlaps(changed[content], texts)
        )
    yield from _rule_doubts(a, b, both)


def _rule_doubts(a: Model, b: Model, matched: set[_Matched]) -> Iterator[Doubt]:
    """The same tokens can be found differently under another release's tables and rules."""
    texts = sorted({text for text, _ in matched})
    bounded = sorted(text for text, token in matched if token.single_word)
    if bounded:
        words = [tables.word(m.unicode.single_word_marks, m.unicode.single_word_letters) for m in (a, b)]
        if disputed := "".join(islice(words[0] ^ words[1], 3)):
            examples = [text + character for text in bounded for character in disputed]
            yield Doubt("the models disagree on which characters are part of a word", examples)
    quirks = a.quirks ^ b.quirks
    if Quirk.RESUME_AT_MATCH_END in quirks:
        examples = [example for text in bounded for example in _overlaps(text, texts)]
        spaced = [text for text in texts if text[:1] in SPACES]
        examples += sorted(text + " " + after for text, token in matched if token.rstrip for after in spaced)
        if examples:
            yield Doubt("the search for added tokens resumes in different places", examples)
    if Quirk.EMPTY_ADDED_TOKEN_CUTS in quirks and "" in texts:
        yield Doubt("an added token normalizes to nothing, which only one model ignores")


def _active(model: Model, *, special: bool, with_ids: bool) -> set[_Matched]:
    """The tokens that can change the result, without what cannot."""
    tokens: dict[tuple[bool, str], AddedToken] = {}
    for token in model.added_tokens:
        if token.content:
            text = normalize(model, token.content) if token.normalized else token.content
            tokens.setdefault((token.normalized, text), token)
    plain = {text for (_, text), token in tokens.items() if not token.special}
    skipped = {text for (_, text), token in tokens.items() if token.special}
    # A special token that is not recognised can still hide a plain one that it overlaps.
    keeps_special = special or any(_overlaps(text, skipped) for text in plain)
    return {
        _Matched(text, replace(token, special=token.special and not special, id=token.id * with_ids))
        for (_, text), token in tokens.items()
        if keeps_special or not token.special
    }


def _overlaps(text: str, others: Collection[str]) -> list[str]:
    """Some texts in which a match of `text` shares characters with another match, or none if it never does."""
    found: set[str] = set()
    for other in others:
        if other != text and (text in other or other in text):
            found.add(max(text, other, key=len))
            continue
        for left, right in ((text, other), (other, text)):
            start = 0
            while (start := left.find(right[:1], start + 1)) > 0:
                if right.startswith(left[start:]):
                    found.add(left[:start] + right)
    return sorted(found, key=lambda each: (len(each), each))[:_MOST_TEXTS]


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
