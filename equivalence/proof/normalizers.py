"""Whether two sequences of normalizers rewrite every text alike."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product

from equivalence import patterns
from equivalence.errors import InexpressibleError
from equivalence.model import Dialect, Model
from equivalence.model import normalizers as steps
from equivalence.model.normalizers import NormalForm, Normalizer
from equivalence.model.pre_tokenizers import Behavior, Split
from equivalence.proof.doubt import Doubt
from equivalence.proof.splits import compare_splits, dropped_text
from equivalence.reference.added import prepends_at_offset_zero
from equivalence.reference.normalize import normalize
from equivalence.reference.normalize import replace as replace_matches
from equivalence.unicode import tables
from equivalence.unicode.charset import SCALARS
from equivalence.unicode.normal_forms import normalize as normal_form

_BLOCK = 512
_MOST_CHARACTERS = 40
_MOST_OF_A_BLOCK = 4
_IDLE = (steps.Strip(False, False), steps.Prepend(""), steps.Bert(False, False, False, False))
# The Unicode tables that each step reads.
_TABLES: dict[type, tuple[str, ...]] = {
    steps.Normalize: ("normal_forms",),
    steps.Lowercase: ("lowercase",),
    steps.StripAccents: ("accents",),
    steps.Bert: ("normal_forms", "lowercase"),
}


def normalizer_doubts(a: Model, b: Model) -> Iterator[Doubt]:
    """The doubts about the normalizers. If there are none, the two models normalize every text alike."""
    first, second = simplified(a), simplified(b)
    same = (_same_step(one, other, a, b) for one, other in zip(first, second, strict=True))
    if len(first) != len(second) or not all(same):
        yield Doubt("the normalizers differ", list(filter(None, _replaced_texts(a, b))))
        yield Doubt("the normalizers differ", list(islice(_rewritten_differently(a, b), _MOST_CHARACTERS)))
    elif any(map(prepends_at_offset_zero, (a, b))) and not _same_origins(a, b):
        yield Doubt("Metaspace prepends at offset 0 of the original text, which the models trace differently")


def _same_origins(a: Model, b: Model) -> bool:
    return (a.normalizers, a.pre_tokenizers) == (b.normalizers, b.pre_tokenizers)


def simplified(model: Model) -> list[Normalizer]:
    """The model's normalizers in a standard form with the same effect.

    Steps that do nothing are removed, and neighbouring steps are joined or reordered where that changes nothing.
    """
    kept: list[Normalizer] = []
    for step in model.normalizers:
        if step not in _IDLE:
            kept[-1:] = _neighbours(kept[-1], step) if kept else [step]
    return kept


def _neighbours(before: Normalizer, after: Normalizer) -> list[Normalizer]:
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
    names = _TABLES.get(type(first), ())
    return first == second and all(getattr(a.unicode, name) == getattr(b.unicode, name) for name in names)


def _same_matches(first: steps.Replace, second: steps.Replace, a: Model, b: Model) -> bool:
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


def _rewritten_differently(a: Model, b: Model) -> Iterator[str]:
    """Short texts that the models normalize differently: characters, their decompositions, and pairs of marks."""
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
            if normalize(a, shape(block)) != normalize(b, shape(block)):
                texts = (text for text in map(shape, block) if normalize(a, text) != normalize(b, text))
                yield from islice(texts, _MOST_OF_A_BLOCK)
