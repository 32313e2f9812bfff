"""The split proofs, against known answers and against brute force."""

import re
from dataclasses import replace
from itertools import accumulate
from random import Random

import pytest

from equivalence.errors import InexpressibleError
from equivalence.model import Bpe, Dialect, Model, Pattern, UnicodeVersions
from equivalence.model import pre_tokenizers as steps
from equivalence.model.pattern import CL100K, GPT2, LLAMA3, R50K
from equivalence.model.pre_tokenizers import Behavior, ByteLevel, Split, matches_of
from equivalence.model.releases import as_tokenizers_0_23
from equivalence.patterns.edits import single_edits
from equivalence.patterns.groups import symbol_table
from equivalence.proof.splits import Containment, compare_splits, disputed, dropped_text, piece_language
from equivalence.proof.splits.steps import language_of, plan_of
from equivalence.reference.added import Segment
from equivalence.reference.split import Splitter
from tests.patterns.random_patterns import all_texts, random_pattern

CL100K_2024_02 = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*"
    r"|\s*[\r\n]|\s+(?!\S)|\s+"
)
TEXTS = [*all_texts("ab \n", 3), "aaaa", "abab", "ab a\n\n", "aab  aab"]


def model(*pre_tokenizers):
    return Model("test", Bpe({}), pre_tokenizers)


def matching(pattern):
    return model(*matches_of(Pattern(pattern) if isinstance(pattern, str) else pattern))


def isolating(source):
    return model(Split(Pattern(source)), ByteLevel())


def pieces(of, texts):
    splitter = Splitter(of)
    return [splitter.split(Segment(text, True)) for text in texts]


def random_split(random, behaviors=tuple(Behavior), **options):
    return Split(random_pattern(random, depth=1, **options), random.choice(behaviors), random.random() < 0.5)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (matching(GPT2), matching(R50K)),
        (matching(CL100K_2024_02), matching(LLAMA3)),
        (matching(R50K), model(ByteLevel(use_regex=True))),
        (isolating("a"), isolating("a|[^a]+")),
        (
            isolating("(?<=a)"),
            model(Split(Pattern("a"), Behavior.MERGED_WITH_PREVIOUS), Split(Pattern("(?<=a)a"))),
        ),
        (model(steps.Digits(), steps.Digits(individual=True)), model(steps.Digits(individual=True))),
        (model(steps.FixedLength(2)), isolating("(?s)..")),
        (model(steps.SplitBytes(b" ")), isolating(" [^ ]*")),
        (model(steps.Metaspace(), Split(GPT2)), model(steps.Metaspace(), Split(R50K))),
    ],
)
def test_equal_splits_are_proved_equal(a, b):
    assert compare_splits(a, b).equal is True


@pytest.mark.parametrize(
    ("a", "b", "text"),
    [
        (matching(CL100K), matching(LLAMA3), "\n "),
        (matching(LLAMA3), matching(LLAMA3.source.replace("(?i:'s|", "'[sS]|(?i:")), "'\u017fa"),
        (matching(CL100K), matching(Pattern(CL100K.source, Dialect.TOKENIZERS)), "1111"),
        (matching("a"), matching("a|[^a]+"), "1"),
        (isolating("a{1,40}"), isolating("a{1,41}"), "a" * 41),
        (isolating(r"(?=(1{3})+(?!1))"), isolating("(?=111(?!1))"), "a111111"),
        (isolating(r"\p{L}"), replace(isolating(r"\p{L}"), unicode=UnicodeVersions(regex=15)), "\u1c89\0"),
        (model(ByteLevel(add_prefix_space=True)), model(ByteLevel()), "a"),
    ],
)
def test_the_counterexample_is_a_shortest_one(a, b, text):
    verdict = compare_splits(a, b)
    assert verdict.equal is False
    assert len(verdict.text) == len(text)
    assert pieces(a, [text]) != pieces(b, [text])
    assert pieces(a, [verdict.text]) != pieces(b, [verdict.text])


def test_a_cut_inside_a_character_is_found():
    digits_last = model(ByteLevel(), steps.Digits())
    verdict = compare_splits(digits_last, as_tokenizers_0_23(digits_last))
    assert (verdict.equal, verdict.text) == (False, "²")


def test_a_blow_up_is_undecided():
    verdict = compare_splits(isolating("[ab]{40}a[ab]"), isolating("[ab]{40}a(?:a|b)"))
    assert verdict.equal is None
    assert "states" in verdict.reason


def test_a_difference_that_a_later_step_hides_is_not_reported():
    markers = steps.Metaspace(prepend=steps.PrependScheme.NEVER)
    assert compare_splits(model(markers, Split(Pattern(" "))), model(markers)).equal is None


def test_keeping_another_copy_of_the_same_text_is_no_counterexample():
    assert compare_splits(matching(r"\Aa(?=a\z)"), matching(r"(?<=\Aa)a\z")).equal is None


def _pieces_by_marks(language, text):
    """The pieces of the one labelling that `language` has for an ASCII text."""
    paths = [(0, "")]
    for symbol in map(ord, text.translate(symbol_table(language.groups))):
        paths = [
            (after, marks + label)
            for state, marks in paths
            for label, after in language.by_symbol[state].get(symbol, ())
        ]
    (marks,) = [marks for state, marks in paths if language.final[state]]
    return [text[found.start() : found.end()].encode() for found in re.finditer(r"\|-*", marks)]


def test_the_marked_language_of_random_sequences_gives_the_references_pieces(rounds=25, seed=0):
    random = Random(seed)
    for _ in range(rounds):
        sequence = model(*(random_split(random) for _ in range(random.choice([1, 2, 3]))))
        try:
            language = language_of(plan_of(sequence), 16)
        except InexpressibleError:
            rounds -= 4
            continue
        assert [_pieces_by_marks(language, text) for text in TEXTS] == pieces(sequence, TEXTS), sequence
    assert rounds > 0, "a quarter of the sequences had no language"


def test_verdicts_on_random_mutants_agree_with_brute_force(rounds=16, seed=0):
    random, verdicts = Random(seed), []
    for _ in range(rounds):
        split = random_split(random, anchors=["$", "^", "(?<=a)"])
        _, mutant = random.choice(list(single_edits(split.pattern)))
        a, b = model(split), model(replace(split, pattern=mutant))
        verdict = compare_splits(a, b)
        differing = [
            text for text, x, y in zip(TEXTS, pieces(a, TEXTS), pieces(b, TEXTS), strict=True) if x != y
        ]
        if differing:
            assert verdict.equal is False, (a, b)
            assert len(verdict.text) <= len(differing[0]), (a, b)
        verdicts.append(verdict.equal)
    assert min(verdicts.count(True), verdicts.count(False)) >= rounds // 8


def _boundaries(parts):
    return {0, *accumulate(map(len, parts))}


def _spanning(text, first, second):
    """Each run of bytes that has no boundary of one split inside it, and has one of the other."""
    content, cuts = text.encode(), (_boundaries(first), _boundaries(second))
    for end in range(len(content) + 1):
        for start in range(end):
            inside = [any(start < cut < end for cut in each) for each in cuts]
            if inside[0] != inside[1]:
                yield content[start:end]


def test_spanning_tokens_agree_with_brute_force(rounds=8, seed=0):
    random, texts, found = Random(seed), all_texts("aé中 ", 4), 0
    options = {"behaviors": tuple(Behavior)[1:], "atoms": ["a", "é", "中", r"\p{L}", "[^a]", " "]}
    content = "aé中 aa中中é".encode()
    tokens = sorted(
        {content[start : start + length] for start in range(len(content)) for length in range(1, 6)}
    )
    for _ in range(rounds):
        a = model(random_split(random, **options), ByteLevel())
        b = model(
            random_split(random, **options), ByteLevel(), *[Split(Pattern("Ã"))] * (random.random() < 0.1)
        )
        shortest = {}
        for text, first, second in zip(texts, pieces(a, texts), pieces(b, texts), strict=True):
            for token in _spanning(text, first, second):
                shortest.setdefault(token, len(text))
        disputes = disputed(a, b)
        for token in tokens:
            witnesses = list(disputes.spanned_by([token]))
            if token in shortest:
                assert witnesses and len(witnesses[0]) <= shortest[token], (a, b, token)
            for text in witnesses:
                assert token in _spanning(text, *pieces(a, [text]), *pieces(b, [text])), (a, b, token)
            found += len(witnesses)
    assert 0 < found < rounds * len(tokens)


def test_only_a_newline_followed_by_other_whitespace_spans_the_cl100k_dispute():
    disputes = disputed(matching(CL100K), matching(LLAMA3))
    assert list(disputes.spanned_by([b"\n\n", b" \n", b"\n a", b"\n \n", b"\n\xc3", b"\xff", b""])) == []
    assert list(disputes.spanned_by([b"\n ", b"\n\xc2"])) == ["\n ", "\n\x85"]


def test_splits_that_keep_different_text_have_no_disputes():
    with pytest.raises(InexpressibleError, match="keep different"):
        disputed(matching("a"), isolating("a"))


@pytest.mark.parametrize(
    ("content", "extent", "text"),
    [
        (b"123", Containment.WHOLE, "123"),
        (b"123", Containment.PROPER, None),
        (b"12", Containment.PROPER, "121"),
        (b"1234", Containment.ANYWHERE, None),
        (b"a b", Containment.ANYWHERE, None),
        (b"  ", Containment.WHOLE, "  "),
        (b"\xe4\xb8", Containment.WHOLE, None),
        (b"\xe4\xb8", Containment.PROPER, "\u4e00"),
        (b"\xa9a", Containment.ANYWHERE, "©a"),
        (b"\x9f\x98", Containment.ANYWHERE, "\u17d8"),
        (b"\xed\xa0", Containment.ANYWHERE, None),
        (b"a\x80", Containment.ANYWHERE, None),
    ],
)
def test_where_a_piece_can_hold_some_bytes(content, extent, text):
    found = next(piece_language(matching(LLAMA3)).holding(content, extent), None)
    assert (found is None) == (text is None)
    if text is not None:
        assert len(found) == len(text)
        assert any(content in piece for piece in pieces(matching(LLAMA3), [found])[0])


def test_dropped_text_is_found():
    assert dropped_text(matching(CL100K)) is None
    assert dropped_text(matching(r"\S+|\s+(?!\S)")) == " a"
