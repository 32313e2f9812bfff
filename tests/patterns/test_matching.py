"""The matcher against the real engines, and the automata against the matcher."""

from random import Random

import pytest

from equivalence.errors import InexpressibleError, PatternError
from equivalence.model import Dialect, Pattern
from equivalence.model.pattern import CL100K, NAMED_PATTERNS, O200K
from equivalence.patterns import automaton, charsets, matcher, matching, parse, partition
from equivalence.patterns.bimachine import Bimachine
from equivalence.patterns.groups import symbol_table
from equivalence.patterns.syntax import can_be_empty
from equivalence.unicode.charset import SCALARS, CharSet
from tests.patterns.engines import tiktoken_matches, tokenizers_pieces
from tests.patterns.random_patterns import all_texts, random_pattern

TEXTS = [*all_texts("ab \n", 3), "aaaa", "abab", "a\n\n\n", "aab aab"]


def symbols(text, groups):
    return list(map(ord, text.translate(symbol_table(tuple(groups)))))


def first_match_end(machine, text):
    state, end = 0, None
    for at, symbol in enumerate([*symbols(text, machine.groups), len(machine.groups)]):
        end = at if machine.accepts[state][symbol] else end
        if (state := machine.next[state][symbol]) < 0:
            break
    return end


def assert_automaton_agrees(pattern, texts):
    machine = automaton(pattern)
    for text in texts:
        end = dict(matcher(pattern).spans(text)).get(0)
        assert first_match_end(machine, text) == end, (pattern, text)
        assert end or not (machine.total and text), (pattern, text)


@pytest.mark.parametrize(
    ("dialect", "engine"), [(Dialect.TIKTOKEN, tiktoken_matches), (Dialect.TOKENIZERS, tokenizers_pieces)]
)
def test_random_patterns_match_as_in_the_engine(dialect, engine):
    random = Random(0)
    patterns = [random_pattern(random, dialect, depth=1) for _ in range(100)]
    for pattern in (each for each in patterns if not can_be_empty(parse(each))):
        ours = [[text[start:end] for start, end in matcher(pattern).spans(text)] for text in TEXTS]
        assert ours == engine(pattern.source, TEXTS), pattern


def test_the_bimachine_finds_the_matchers_spans(rounds=100, seed=0):
    random = Random(seed)
    for pattern in (random_pattern(random, depth=1) for _ in range(rounds)):
        groups = partition(charsets(parse(pattern)))
        machine = Bimachine(parse(pattern), groups)
        for text in TEXTS:
            assert machine.spans(symbols(text, groups)) == matcher(pattern).spans(text), (pattern, text)


def test_automata_of_random_patterns_find_the_first_match(rounds=100, seed=0):
    random, built = Random(seed), 0
    for pattern in (random_pattern(random, depth=1, anchors=["$"]) for _ in range(rounds)):
        try:
            assert_automaton_agrees(pattern, TEXTS)
        except InexpressibleError:
            continue
        built += 1
    assert built > rounds / 2


@pytest.mark.parametrize("name", ["r50k", "cl100k", "o200k"])
def test_automata_of_published_patterns_are_small_total_and_right(name):
    random, pattern = Random(0), NAMED_PATTERNS[name]
    texts = ["".join(random.choices("'sSlL\u017faA\u02b0\u0301 \n\t1!/中", k=7)) for _ in range(500)]
    assert_automaton_agrees(pattern, texts)
    assert automaton(pattern).total
    assert len(automaton(pattern).next) < 20


@pytest.mark.parametrize("source", ["a", "a*|(?s).", r"\S|\s+(?!\S)"])
def test_gaps_and_empty_matches_are_not_total(source):
    assert not automaton(Pattern(source)).total


def test_look_ahead_of_any_length_within_the_match_has_an_automaton():
    assert_automaton_agrees(Pattern("(?!aab)[ab]+|(?>ab|a)+ "), all_texts("ab ", 5))


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("a(?=bc)", "more than the next character"),
        (r"\ba", "looks behind"),
        ("[ab]*a[ab]{30}", "states"),
        ("a{9999}", "steps"),
    ],
)
def test_a_pattern_without_an_automaton_says_why(source, reason):
    with pytest.raises(InexpressibleError, match=reason):
        automaton(Pattern(source))


def test_an_empty_match_that_touches_the_one_before_is_skipped():
    assert matcher(Pattern("-*")).spans("ab--c") == [(0, 0), (1, 1), (2, 4), (5, 5)]


def test_a_lone_surrogate_matches_as_the_replacement_character():
    assert matcher(Pattern(r"\p{So}")).spans("a\ud800") == [(1, 2)]


@pytest.mark.parametrize("pattern", [CL100K, O200K])
def test_a_run_of_a_million_spaces(pattern):
    assert matcher(pattern).spans(" " * 10**6 + "x") == [(0, 999_999), (999_999, 1_000_001)]


def test_a_quadratic_pattern_finishes_a_long_run():
    assert matcher(Pattern(r"\s+$")).spans(" " * 200_000 + "x ") == [(200_001, 200_002)]


@pytest.mark.parametrize("source", ["(?:a|aa)+(?=b)|c", "(?:a|aa)+(?=b)|c?"])
def test_runaway_backtracking_stops_and_names_the_pattern(source, monkeypatch):
    monkeypatch.setattr(matching, "BUDGET_SECONDS", 0.05)
    with pytest.raises(PatternError, match=r"\(\?:a\|aa\).*backtracking"):
        matcher(Pattern(source)).spans("a" * 60)


def test_partition_gives_the_coarsest_groups():
    groups = partition([CharSet.of("abz"), CharSet.of("bc"), CharSet((0xD000, 0xE000))])
    assert groups[1:] == [CharSet.of("az"), CharSet.of("b"), CharSet.of("c"), CharSet((0xD000, 0xD800))]
    assert sum(map(len, groups)) == len(SCALARS)
