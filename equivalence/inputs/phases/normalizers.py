"""`normalizers`: texts at the boundaries of each normalizer's algorithm and tables, at every alignment."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice

from equivalence.inputs.depth import Depth
from equivalence.inputs.derived import map_rules, normal_forms, rewriting
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases.packing import at_each_offset, packed, repeated
from equivalence.inputs.plan import Plan, batches
from equivalence.model import Model, normalizers
from equivalence.model.normalizers import NormalForm, Normalizer
from equivalence.reference.normalize import normalize

# Of the texts that go through a whole table, each depth takes one in this many.
_STRIDES = {Depth.QUICK: 23, Depth.THOROUGH: 5, Depth.EXHAUSTIVE: 1}
# Text that some normalizer changes. A fast path for ASCII must notice each, wherever it falls in a block.
_CHANGED = (
    *("e\u0301", "<\u0338", "e\u0323\u0302", "a\u0301\u0323", "\xe9", "\xe9\u0323", "\u212b", "\u0958"),
    *("\u1100\u1161", "\uac00\u11a8", "\uac01", "\ufb01", "\uff21", "\U0001d15e", "\U00011099\U000110ba"),
    *("A", "Z", "@A[", "`Z{", "\xc9", "\u0130", "A\u03a3", "\U00010400", "\u4e2d", "\U00020000"),
    *("\x00", "\x01", "\x1f", "\x7f", "\t", "\n", "\r\n", "\x0c", "\x85", "\xa0", "\xad", "\u200b", "a  a"),
)
_BLOCK_SIZES = (256, 512, 1024, 4096)


def applies_to(model: Model) -> bool:
    """Whether the model has a normalizer."""
    return bool(model.normalizers)


def _normal_form(form: NormalForm, stride: int) -> Iterator[str]:
    yield from normal_forms.hangul_edges()
    yield from islice(normal_forms.runs_of_marks(), 0, None, stride)
    for table in (
        normal_forms.decompositions(NormalForm.NFKD),
        normal_forms.reordered_marks(),
        normal_forms.composition_pairs(),
        normal_forms.blocked_pairs(),
        normal_forms.recompositions(),
        normal_forms.hangul_syllables(),
        normal_forms.all_pairs() if form in (NormalForm.NFC, NormalForm.NFKC) else (),
    ):
        yield from islice(table, 0, None, stride)


def _texts_for(step: Normalizer, facts: ModelFacts, letter: str) -> Iterator[str]:
    """The texts that aim at one step."""
    stride = _STRIDES[facts.depth]

    def sampled(texts: Iterable[str]) -> Iterator[str]:
        return islice(texts, 0, None, stride)

    match step:
        case normalizers.Normalize(form):
            yield from _normal_form(form, stride)
        case normalizers.Lowercase():
            yield from sampled(rewriting.cased_characters())
            yield from sampled(rewriting.cased_by_context())
        case normalizers.Strip():
            yield from rewriting.stripped_ends(letter)
        case normalizers.Prepend(text):
            yield from rewriting.in_each_place((text, " ", "\n"), letter)
        case normalizers.Replace():
            yield from sampled(rewriting.replaced_text(step, facts.model.unicode.regex, letter))
        case normalizers.Bert():
            yield from sampled(rewriting.in_each_place(rewriting.table_edges(step), letter))
            # These are tried even if the step has them off, because an implementation may ignore the setting.
            yield from _texts_for(normalizers.Normalize(NormalForm.NFD), facts, letter)
            yield from _texts_for(normalizers.Lowercase(), facts, letter)
        case normalizers.SentencePiece(stored) | normalizers.Precompiled(stored):
            rules = map_rules.rules_in(stored)
            others = (
                [letter, *step.user_defined[:1]] if isinstance(step, normalizers.SentencePiece) else [letter]
            )
            yield from map_rules.spaces(rules, others, 5 if facts.depth >= Depth.THOROUGH else 3)
            yield from sampled(rewriting.stripped_ends(letter))
            if rules:
                yield from sampled(map_rules.single_character_rules(rules, letter))
                yield from sampled(map_rules.longer_rules(rules, letter))
                yield from sampled(map_rules.clusters(rules))
                # An implementation may apply NFKC in place of the map, which is close to it.
                yield from _normal_form(NormalForm.NFKD, stride * 7)
        case _:
            yield from sampled(rewriting.in_each_place(rewriting.table_edges(step), letter))


def _at_each_alignment(facts: ModelFacts) -> Iterator[str]:
    """Text that the normalizers change, at each place in a block of ASCII, and at the end of the whole text."""
    model = facts.model
    sources = (step.pattern.source for step in model.normalizers if isinstance(step, normalizers.Replace))
    plain = normalize(model, "a-a")
    changed = [
        text for text in (*_CHANGED, *sources) if normalize(model, f"a{text}a") != plain.replace("-", text)
    ]
    offsets = [*range(132), *(size + step for size in _BLOCK_SIZES for step in range(-4, 2))]
    if facts.depth < Depth.THOROUGH:
        offsets = [7, 14, 15, 16, 31, 63]
    yield from at_each_offset(changed, ["of it "], offsets)
    yield from (repeated("of it ", offset) + text for offset in offsets for text in changed)


def plan(facts: ModelFacts) -> Plan:
    """Each step's texts alone, a sample of them joined into lines, and then the alignments."""
    alphabet = facts.alphabet()
    letter = alphabet.representatives[alphabet.group_of("a")]
    steps = dict.fromkeys(facts.model.normalizers)
    texts = list(dict.fromkeys(text for step in steps for text in _texts_for(step, facts, letter)))
    aligned = list(_at_each_alignment(facts))
    items = [
        *batches(texts[::41], observe=True),
        *batches(text for index, text in enumerate(texts) if index % 41),
        *batches([*packed(f"{text} " for text in texts[::7]), *aligned]),
    ]
    return Plan(items, {"texts at the normalizers' boundaries": len(texts), "alignments": len(aligned)})


def tested_parts(model: Model) -> set[Hashable]:
    """This phase tests each normalizer, with its settings."""
    return set(model.normalizers)
