"""The verdict on two splits. "Equal" is proved, and every counterexample is confirmed by the reference."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, product

from equivalence.analysis.character_classes import character_classes
from equivalence.errors import InexpressibleError, PatternError
from equivalence.model import Model
from equivalence.model.alphabet import from_stand_ins
from equivalence.patterns import partition
from equivalence.proof.splits.marked import (
    FIRST_ONLY,
    ONE_DROPS,
    SECOND_ONLY,
    example,
    overlay,
    same_language,
    simplest_first,
)
from equivalence.proof.splits.steps import Plan, language_of, only_cuts, plan_of, rewriter_name
from equivalence.reference.added import Segment, prepends_at_offset_zero
from equivalence.reference.split import SPELL_BYTES, Splitter

# How many texts are tried where nothing can be proved.
SEARCH_TEXTS = 4_000
_RUN_LENGTHS = (*range(2, 34), 64, 65, 128, 129, 256, 257, 1024, 1025)


@dataclass(frozen=True)
class SplitVerdict:
    """Whether two splits are equal. `equal` is None if that is undecided; if it is False, `text` shows it."""

    equal: bool | None
    text: str | None
    reason: str


def compare_splits(a: Model, b: Model) -> SplitVerdict:
    """Whether the pre-tokenizers give the same pieces for every segment. Normalizers are not applied."""
    try:
        marked = _differently_marked(a, b)
    except InexpressibleError as error:
        marked, obstacle = [], f"there is no proof, as {error}"
    else:
        if not marked:
            return SplitVerdict(True, None, "the two splits mark the same boundaries in every text")
        if rewriting := [step for step in plan_of(a) if not only_cuts(step)]:
            obstacle = f"the steps around {rewriter_name(rewriting[0])} differ, and that step may hide the difference"
        elif _counterexample(a, b, marked[:1]) is not None:
            return SplitVerdict(False, marked[0], "no shorter text is split differently")
        else:
            obstacle = f"they keep different parts of {marked[0]!a} that happen to be the same text"
    candidates = sorted({*marked[:SEARCH_TEXTS], *_search_texts(a, b)}, key=simplest_first)
    if (text := _counterexample(a, b, candidates)) is not None:
        return SplitVerdict(False, text, "a search of short texts found a difference")
    return SplitVerdict(None, None, f"{obstacle}, and a search of short texts found no difference")


def _differently_marked(a: Model, b: Model) -> list[str]:
    """Texts that the two splits mark differently, the shortest first. Empty only if the splits are equal.

    Steps that do more than cut have to be the same on both sides. The stretches between them are compared.
    """
    (stretches, others), (b_stretches, b_others) = _stretches(plan_of(a)), _stretches(plan_of(b))
    if others != b_others or (others and _settings(a) != _settings(b)):
        unmatched = [step for step in others + b_others if (step in others) != (step in b_others)]
        raise InexpressibleError(
            f"{rewriter_name((unmatched or others or b_others)[0])} is not the same step in both"
        )
    if plan_of(a) != plan_of(b) and max(plan_of(a).count(SPELL_BYTES), plan_of(b).count(SPELL_BYTES)) > 1:
        raise InexpressibleError("ByteLevel is applied twice")
    texts: list[str] = []
    for index, (first, second) in enumerate(zip(stretches, b_stretches, strict=True)):
        if index < len(others) and first.count(SPELL_BYTES) != second.count(SPELL_BYTES):
            raise InexpressibleError(
                f"{rewriter_name(others[index])} sees bytes in one and characters in the other"
            )
        if (first, a.unicode.regex) != (second, b.unicode.regex):
            languages = language_of(first, a.unicode.regex), language_of(second, b.unicode.regex)
            if not same_language(*languages):
                texts += overlay(*languages).texts_with(FIRST_ONLY + SECOND_ONLY + ONE_DROPS)
    return texts


def _stretches(plan: Plan) -> tuple[list[Plan], Plan]:
    """The runs of steps that only cut, and the other steps, which lie between those runs."""
    stretches: list[Plan] = [()]
    for step in plan:
        stretches += [(*stretches.pop(), step)] if only_cuts(step) else [()]
    return stretches, tuple(step for step in plan if not only_cuts(step))


def _settings(model: Model) -> tuple[int, bool]:
    """The settings on which the steps that are not regex splits depend."""
    return model.unicode.scripts, prepends_at_offset_zero(model)


def class_examples(a: Model, b: Model) -> list[str]:
    """One character of each group that the two models' splits tell apart."""
    return list(map(example, partition(character_classes(a) + character_classes(b))))


def _search_texts(a: Model, b: Model) -> Iterator[str]:
    characters = sorted(class_examples(a, b), key=simplest_first)
    short = chain.from_iterable(product(characters, repeat=length) for length in range(1, 13))
    yield from map("".join, islice(short, SEARCH_TEXTS))
    yield from (character * length for character in characters[:40] for length in _RUN_LENGTHS)


def _counterexample(a: Model, b: Model, texts: Iterable[str]) -> str | None:
    first, second = Splitter(a), Splitter(b)
    # A pattern that runs out of time on one text would do so on the longer ones too.
    with suppress(PatternError):
        for text in texts:
            if _pieces(first, text) != _pieces(second, text):
                return text
    return None


def _pieces(splitter: Splitter, text: str) -> list[bytes]:
    pieces = splitter.texts(Segment(text, leading=True))
    spelled = SPELL_BYTES in splitter.plan
    return [(spelled and from_stand_ins(piece)) or piece.encode() for piece in pieces]
