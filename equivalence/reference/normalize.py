"""Normalizers: the steps that rewrite text before it is split. Each works on one segment at a time."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache, reduce
from operator import or_
from typing import assert_never

from equivalence import patterns
from equivalence.model import Dialect, Model, Pattern, Quirk, UnicodeVersions, normalizers
from equivalence.model.alphabet import to_stand_ins
from equivalence.reference import sentencepiece
from equivalence.reference.aligned import Aligned
from equivalence.reference.character_map import CharacterMap, character_map
from equivalence.reference.located import edit, prepend, translate
from equivalence.unicode import normal_forms, tables
from equivalence.unicode.charset import CharSet
from equivalence.unicode.edits import Edit
from equivalence.unicode.graphemes import grapheme_spans
from equivalence.unicode.search import member_source

SPACES = "".join(tables.WHITE_SPACE)

_NMT = {
    **dict.fromkeys([*range(0x01, 0x09), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F], ""),
    **dict.fromkeys(map(ord, "\t\n\f\r\u1680\u2028\u2029\u2581\ufeff\ufffd"), " "),
    **dict.fromkeys(range(0x200B, 0x2010), " "),
}

# The version of the categories that BertNormalizer tests, in both releases of tokenizers.
_BERT_VERSION = 8
# BERT's list, as tokenizers has it: Extension E starts at U+2B820, but this starts it at U+2B920.
CHINESE = re.compile(
    "[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
    "\U00020000-\U0002a6df\U0002a700-\U0002b81f\U0002b920-\U0002ceaf\U0002f800-\U0002fa1f]"
)


def normalize(model: Model, text: str) -> str:
    """The text after each of the model's normalizers in turn."""
    for step in model.normalizers if text else ():
        text = _apply(step, text, model)
    return text


def _apply(step: normalizers.Normalizer, text: str, model: Model) -> str:
    unicode = model.unicode
    match step:
        case normalizers.Normalize(form):
            return _in_normal_form(form, text, unicode.normal_forms)
        case normalizers.Lowercase():
            # A character at a time, so there is no rule for a final sigma: "ΑΣ" is "ασ".
            return translate(text, _lowercase(unicode.lowercase))
        case normalizers.Strip(left, right):
            start = len(text) - len(text.lstrip(SPACES)) if left else 0
            return text[start : len(text.rstrip(SPACES)) if right else None]
        case normalizers.StripAccents():
            # Marks are removed, but nothing is decomposed first, so "é" stays.
            return translate(text, _removal("M", unicode.accents))
        case normalizers.Prepend(prefix):
            return prepend(text, prefix) if text else text
        case normalizers.Replace(pattern, content):
            return replace(text, pattern, content, model)
        case normalizers.ByteAlphabet():
            return translate(
                text, {ord(character): to_stand_ins(character.encode()) for character in set(text)}
            )
        case normalizers.Nmt():
            return translate(text, _NMT)
        case normalizers.Bert():
            return _bert(step, text, unicode)
        case normalizers.SentencePiece():
            return sentencepiece.normalize(step, text)
        case normalizers.Precompiled(stored):
            edits = _precompiled(character_map(stored), str(text), unicode.graphemes)
            return text.mapped(edits) if isinstance(text, Aligned) else edit(text, edits)
        case _:
            assert_never(step)


def _in_normal_form(form: normalizers.NormalForm, text: str, version: int) -> str:
    if isinstance(text, Aligned):
        return text.in_normal_form(form, version)
    return edit(text, normal_forms.changes(form, str(text), version))


def replace(text: str, pattern: Pattern, content: str, model: Model) -> str:
    """Replaces each match with `content`, taken literally. Empty matches count: `x*` makes "ab" "-a-b-"."""
    empty_string = pattern.dialect is Dialect.LITERAL and not pattern.source
    if empty_string and Quirk.EMPTY_STRING_MATCHES not in model.quirks:
        return text
    if not text and Quirk.EMPTIED_TEXT_IS_SKIPPED in model.quirks:
        return text
    edits: list[Edit] = []
    for start, end in patterns.matcher(pattern, model.unicode.regex).spans(text):
        # As in tokenizers, the replacement's origin is the character before the match's end.
        if start < end:
            edits += ((start, end - 1, ""), (end - 1, end, content))
        else:
            edits.append((end - 1, end, text[end - 1] + content) if end else (0, 0, content))
    return edit(text, edits)


def _precompiled(rules: CharacterMap, text: str, version: int) -> Iterator[Edit]:
    """The changes that tokenizers makes with a character map, one grapheme cluster at a time.

    If a cluster has under 6 bytes and starts with some rule's text, the shortest such rule replaces all of it, and
    the rest of the cluster is lost. In any other cluster, each character is mapped alone.
    """
    for start, end in grapheme_spans(text, version):
        for first, last, replacement in _cluster_edits(rules, text[start:end]):
            yield start + first, start + last, replacement


@lru_cache(maxsize=1 << 14)
def _cluster_edits(rules: CharacterMap, cluster: str) -> tuple[Edit, ...]:
    if len(cluster.encode()) < 6 and (found := next(rules.matches(cluster), None)):
        return ((0, len(cluster), found[1]),)
    return tuple(
        (at, at + 1, new) for at, character in enumerate(cluster) for _, new in rules.matches(character)
    )


def _bert(step: normalizers.Bert, text: str, unicode: UnicodeVersions) -> str:
    if step.clean_text:
        text = edit(text, ((*match.span(), "") for match in _controls().finditer(text)))
        text = translate(text, dict.fromkeys(map(ord, SPACES), " "))
    if step.pad_chinese:
        text = edit(text, ((*match.span(), f" {match[0]} ") for match in CHINESE.finditer(text)))
    if step.strip_accents:
        text = _in_normal_form(normalizers.NormalForm.NFD, text, unicode.normal_forms)
        text = translate(text, _removal("Mn", _BERT_VERSION))
    return translate(text, _lowercase(unicode.lowercase)) if step.lowercase else text


@cache
def _controls() -> re.Pattern[str]:
    controls = reduce(or_, (tables.category(name, _BERT_VERSION) for name in ("Cc", "Cf", "Co")))
    return re.compile(member_source((controls | CharSet.of("\ufffd")) - CharSet.of("\t\n\r")))


@cache
def _lowercase(version: int) -> dict[int, str]:
    return {ord(upper): lower for upper, lower in tables.lowercase(version).items()}


@cache
def _removal(category: str, version: int) -> dict[int, str]:
    return dict.fromkeys(map(ord, tables.category(category, version)), "")
