"""Whether two sequences of normalizers rewrite every text alike."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice, product

from equivalence import patterns
from equivalence.errors import InexpressibleError
from equivalence.formats.counterparts import space_steps
from equivalence.model import Dialect, Model
from equivalence.model import normalizers as steps
from equivalence.model.alphabet import MARKER
from equivalence.model.normalizers import NormalForm, Normalizer
from equivalence.model.pre_tokenizers import Behavior, Metaspace, Split
from equivalence.proof.character_maps import differing_rules, rule_texts
from equivalence.proof.doubt import Doubt
from equivalence.proof.splits import compare_splits, dropped_text
from equivalence.reference import Reference
from equivalence.reference.added import prepends_at_offset_zero
from equivalence.reference.normalize import normalize
from equivalence.reference.normalize import replace as replace_matches
from equivalence.unicode import tables
from equivalence.unicode.charset import SCALARS
from equivalence.unicode.normal_forms import normalize as normal_form

_BLOCK = 512
_MOST_CHARACTERS = 40
_MOST_OF_A_BLOCK = 4
_IDLE = (
    steps.Strip(False, False),
    steps.Prepend(""),
    steps.Bert(False, False, False, False),
    steps.Precompiled(b""),
)
_MAPPING = steps.SentencePiece, steps.Precompiled
# Characters that the usual normalizers change. They are tried before the slow scan of all characters.
_OFTEN_CHANGED = "A\xa0\xe9\u0301\u0340\u4e2d\uac00\x01\x85\u200b"
_SPACED = ("a a", " a", "a ", "a  a", "  a", MARKER, f"a{MARKER}", f"{MARKER}a", f"a {MARKER}a")
# The Unicode tables that each step reads.
_TABLES: dict[type, tuple[str, ...]] = {
    steps.Normalize: ("normal_forms",),
    steps.Lowercase: ("lowercase",),
    steps.StripAccents: ("accents",),
    steps.Precompiled: ("graphemes",),
    steps.Bert: ("normal_forms", "lowercase"),
}


def normalizer_doubts(a: Model, b: Model) -> Iterator[Doubt]:
    """The doubts about the normalizers. If there are none, the two models normalize every text alike."""
    first, second = simplified(a), simplified(b)
    same = (_same_step(one, other, a, b) for one, other in zip(first, second, strict=True))
    if len(first) != len(second) or not all(same):
        texts = [*filter(None, _replaced_texts(a, b)), *_OFTEN_CHANGED, *_SPACED, *rule_texts(a, b)]
        scan = cache(lambda: list(islice(_rewritten_differently(a, b), _MOST_CHARACTERS)))
        yield Doubt("the normalizers differ", texts, scan)
    elif any(map(prepends_at_offset_zero, (a, b))) and not _same_origins(a, b):
        yield Doubt("Metaspace prepends at offset 0 of the original text, which the models trace differently")


def _same_origins(a: Model, b: Model) -> bool:
    return (a.normalizers, a.pre_tokenizers) == (b.normalizers, b.pre_tokenizers)


def simplified(model: Model) -> list[Normalizer]:
    """The model's normalizers in a standard form with the same effect.

    Steps that do nothing are removed, and neighbouring steps are joined or reordered where that changes nothing.
    """
    kept: list[Normalizer] = []
    for step in chain.from_iterable(map(_spelled_out, model.normalizers)):
        if step not in _IDLE:
            kept[-1:] = _neighbours(kept[-1], step) if kept else [step]
    return kept


def _spelled_out(step: Normalizer) -> Sequence[Normalizer]:
    """The step as tokenizers' steps, if it is SentencePiece's and they do exactly the same. Otherwise the step."""
    if not isinstance(step, steps.SentencePiece) or step.character_map or step.whitespace_as_suffix:
        return [step]
    keeps_spaces = step.remove_extra_whitespaces and any(" " in text for text in step.user_defined)
    return [step] if keeps_spaces else space_steps(step)


def _neighbours(before: Normalizer, after: Normalizer) -> list[Normalizer]:
    """Two steps in a row, joined into one or put in a standard order where that changes nothing."""
    match before, after:
        case steps.Normalize(earlier), steps.Normalize(later):
            return [steps.Normalize(NormalForm("NF" + "K" * ("K" in earlier + later) + later[-1]))]
        case steps.Strip(), steps.Strip():
            return [steps.Strip(before.left or after.left, before.right or after.right)]
        case steps.Prepend(inner), steps.Prepend(outer):
            return [steps.Prepend(outer + inner)]
        case (steps.Lowercase(), steps.Lowercase()) | (steps.StripAccents(), steps.StripAccents()):
            return [before]
        case steps.Prepend(prefix), steps.Replace(pattern, content):
            if pattern.dialect is Dialect.LITERAL and len(pattern.source) == 1 and content:
                return [after, steps.Prepend(prefix.replace(pattern.source, content))]
    return [before, after]


def _same_step(first: Normalizer, second: Normalizer, a: Model, b: Model) -> bool:
    if isinstance(first, steps.Replace) and isinstance(second, steps.Replace):
        return first.content == second.content and _same_matches(first, second, a, b)
    if isinstance(first, _MAPPING) and isinstance(second, _MAPPING):
        if any(differing_rules(first.character_map, second.character_map)):
            return False
        first, second = _without_map(first), _without_map(second)
    names = _TABLES.get(type(first), ())
    return first == second and all(getattr(a.unicode, name) == getattr(b.unicode, name) for name in names)


def _without_map(step: steps.SentencePiece | steps.Precompiled) -> Normalizer:
    if isinstance(step, steps.SentencePiece):
        step = replace(step, user_defined=tuple(sorted(step.user_defined)))
    return replace(step, character_map=b"")


def _same_matches(first: steps.Replace, second: steps.Replace, a: Model, b: Model) -> bool:
    """Whether the two steps' patterns are proved to have the same matches in every text."""
    sides = (first.pattern, a), (second.pattern, b)
    # Releases differ on text that an earlier step has emptied, and on the empty string as a pattern.
    if any(
        len({replace_matches(text, pattern, "x", model) for pattern, model in sides}) > 1
        for text in ("", "a")
    ):
        return False
    if len({patterns.parse(pattern, model.unicode.regex) for pattern, model in sides}) == 1:
        return True
    try:
        automata = [patterns.automaton(pattern, model.unicode.regex) for pattern, model in sides]
    except InexpressibleError:
        return False
    # An empty match is replaced but leaves no piece, so the splits would not tell.
    matches_nothing = any(any(automaton.accepts[0]) for automaton in automata)
    return not matches_nothing and compare_splits(_matching(a, first), _matching(b, second)).equal is True


def _splitting(model: Model, step: steps.Replace, behavior: Behavior, *, invert: bool = False) -> Model:
    return replace(model, pre_tokenizers=(Split(step.pattern, behavior, invert),))


def _matching(model: Model, step: steps.Replace) -> Model:
    """A model whose pieces are the step's matches."""
    return _splitting(model, step, Behavior.REMOVED, invert=True)


def _replaced_texts(a: Model, b: Model) -> Iterator[str | None]:
    """A text that each `Replace` matches, and for each pair of them a text that only one matches."""
    first, second = ([step for step in m.normalizers if isinstance(step, steps.Replace)] for m in (a, b))
    for model, replacements in ((a, first), (b, second)):
        for step in replacements:
            with suppress(InexpressibleError):
                yield dropped_text(_splitting(model, step, Behavior.REMOVED))
    for (one, other), behavior in product(
        zip(first, second, strict=False), (Behavior.REMOVED, Behavior.ISOLATED)
    ):
        yield compare_splits(_splitting(a, one, behavior), _splitting(b, other, behavior)).text


def _rewriter(model: Model, other: Model) -> Callable[[str], str]:
    """The function that normalizes as `model` does. If only one of the two has Metaspace, it splits and joins too."""
    plain = replace(model, normalizers=tuple(simplified(model)), added_tokens=())
    marking = [any(isinstance(step, Metaspace) for step in each.pre_tokenizers) for each in (model, other)]
    if marking[0] == marking[1]:
        return partial(normalize, plain)
    reference = Reference(plain)
    return lambda text: "".join(reference.split(text))


def _rewritten_differently(a: Model, b: Model) -> Iterator[str]:
    """Short texts that the models normalize differently: characters, their decompositions, and pairs of marks."""
    first, second = _rewriter(a, b), _rewriter(b, a)
    newest = tables.VERSIONS[-1]
    assigned = "".join(SCALARS - tables.category("Cn", newest) - tables.category("Co", newest))
    marks = "".join(tables.category("M", newest))
    for characters, shape in (
        (assigned, str),
        (assigned, lambda text: normal_form(NormalForm.NFD, text, newest)),
        (assigned, lambda text: normal_form(NormalForm.NFD, text, newest).encode().upper().decode()),
        (marks, lambda text: "".join(f"a{mark}\u0334" for mark in text)),
    ):
        for start in range(0, len(characters), _BLOCK):
            block = characters[start : start + _BLOCK]
            if first(shape(block)) != second(shape(block)):
                texts = (text for text in map(shape, block) if first(text) != second(text))
                yield from islice(texts, _MOST_OF_A_BLOCK)
