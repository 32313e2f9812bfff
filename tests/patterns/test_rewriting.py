"""Writing, translating and editing patterns."""

from random import Random

import pytest

from equivalence.errors import InexpressibleError
from equivalence.model import Dialect, Pattern
from equivalence.model.pattern import CL100K, GPT2, LLAMA3, O200K, R50K
from equivalence.patterns import matcher, parse, translate, write
from equivalence.patterns.edits import single_edits
from tests.patterns.random_patterns import ATOMS, all_texts, random_pattern

TT, NEW, OLD = Dialect.TIKTOKEN, Dialect.TOKENIZERS, Dialect.ONIGURUMA


@pytest.mark.parametrize("pattern", [GPT2, R50K, O200K, LLAMA3])
def test_a_pattern_that_means_the_same_stays_verbatim(pattern):
    assert translate(pattern, NEW) == Pattern(pattern.source, NEW)


@pytest.mark.parametrize(
    ("pattern", "dialect", "source"),
    [
        (CL100K, NEW, CL100K.source.replace("{1,3}+", "{1,3}")),
        (Pattern("a{1,3}+a|b$"), NEW, r"(?>a{1,3})a|b\z"),
        (Pattern("a{2,3}+|b$", NEW), TT, r"(?:a{2,3})+|b(?![^\n])"),
        (Pattern("a{2}?b", OLD), TT, "(?:a{2})?b"),
        (Pattern("a{2}?b"), OLD, "a{2}b"),
        (Pattern(r"\pL+|[[:digit:]]"), NEW, r"\p{L}+|[0-9]"),
        (Pattern(r"\p{L}++|x"), Dialect.JAVASCRIPT, r"\p{L}+|x"),
        (Pattern("a.b", Dialect.LITERAL), TT, r"a\.b"),
        (Pattern(r"a\.b"), Dialect.LITERAL, "a.b"),
    ],
)
def test_translation_changes_only_what_it_must(pattern, dialect, source):
    assert translate(pattern, dialect).source == source


@pytest.mark.parametrize(
    ("pattern", "dialect"), [(GPT2, Dialect.RE2), (GPT2, Dialect.DOTNET), (GPT2, Dialect.LITERAL)]
)
def test_what_a_dialect_cannot_say_is_refused(pattern, dialect):
    with pytest.raises(InexpressibleError):
        translate(pattern, dialect)


def test_random_patterns_keep_their_matches_when_translated_or_written(rounds=30, seed=0):
    random, texts = Random(seed), all_texts("aB²\n", 3)
    atoms = [*ATOMS, "(?i:b)", r"(?i:\p{Ll})", "[[:alpha:]]", r"[\-\]^&]"]
    for _ in range(rounds):
        source, target = random.sample([TT, NEW, OLD], 2)
        pattern = random_pattern(random, source, depth=1, atoms=atoms, anchors=["$", "^", r"\Z", "(?<=a)"])
        expected = [matcher(pattern).spans(text) for text in texts]
        for result in (translate(pattern, target), write(parse(pattern), target)):
            for reader in (TT,) if target is TT else (NEW, OLD):
                read = matcher(Pattern(result.source, reader))
                assert [read.spans(text) for text in texts] == expected, (pattern, result)


def test_single_edits_are_distinct_and_readable():
    edits = dict(single_edits(CL100K))
    assert len({parse(mutant) for mutant in edits.values()} - {parse(CL100K)}) == len(edits) > 200
    for description, before, after in [
        (r"`\p{N}{1,3}+` written as `\p{N}{1,4}+`", "{1,3}", "{1,4}"),
        (r"`(?!\S)` left out", r"(?!\S)", ""),
        (r"the alternative `\s++$` left out", r"\s++$|", ""),
        ("the alternatives `ll` and `ve` swapped", "ll|ve", "ve|ll"),
        ("`(?i:[sdmt]|ll|ve|re)` written as `(?:[sdmt]|ll|ve|re)`", "(?i:", "(?:"),
        ("`[sdmt]` written as `[sdt]`", "sdmt", "sdt"),
    ]:
        assert edits[description] == Pattern(CL100K.source.replace(before, after))
