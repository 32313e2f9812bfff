"""Unigram, WordPiece, BPE by score and character maps, against brute force and the real engines."""

import unicodedata
from dataclasses import replace
from itertools import product
from random import Random

import pytest
import sentencepiece
from hypothesis import strategies as st
from more_itertools import partitions, take

from equivalence import check, formats, load
from equivalence.formats.sentencepiece import schema
from equivalence.known.entries import shipped_known
from equivalence.model import EntryType, Model, ScoredBpe, Unigram, UnigramRules, WordPiece
from equivalence.model.normalizers import Precompiled
from equivalence.reference import Reference, plain_stages
from equivalence.reference.algorithms import encoder_of
from equivalence.reference.character_map import character_map
from equivalence.reference.unigram import float32
from equivalence.strategies.sampling import examples
from equivalence.subjects import default_subjects
from equivalence.unicode.graphemes import grapheme_spans
from tools import differential
from tools.character_maps import stored_map
from tools.random_models.algorithms import scored_vocabularies
from tools.random_models.choices import picks


def unigram(scores, rules=UnigramRules.SENTENCEPIECE):
    types = (EntryType.UNKNOWN, *[EntryType.NORMAL] * len(scores))
    return Unigram((b"<unk>", *map(str.encode, scores)), (0.0, *scores.values()), types, 0, rules=rules)


def tokens(algorithm, text):
    return [algorithm.tokens[i].decode() for i in Reference(Model("m", algorithm)).encode(text)]


@pytest.mark.parametrize("rules", UnigramRules)
def test_unigram_finds_the_highest_sum_and_on_a_tie_the_longer_last_token(rules):
    random = Random(0)
    words = ["".join(letters) for length in (2, 3) for letters in product("ab", repeat=length)]
    for _ in range(60):
        scores = {word: -float(random.randint(1, 4)) for word in ["a", "b", *random.sample(words, 6)]}
        text = "".join(random.choices("ab", k=7))
        paths = [path for parts in partitions(text) if set(path := [*map("".join, parts)]) <= scores.keys()]
        best = max(paths, key=lambda path: (sum(map(scores.get, path)), [*map(len, reversed(path))]))
        assert tokens(unigram(scores, rules), text) == best


def test_each_engines_rounding_gives_another_path():
    random = Random(0)
    drawn = [{"l": float32(-random.uniform(4, 6)), "ll": float32(-random.uniform(6, 8))} for _ in range(20)]
    paths = {rules: [tokens(unigram(scores, rules), "l" * 11) for scores in drawn] for rules in UnigramRules}
    assert paths[UnigramRules.TOKENIZERS] == paths[UnigramRules.LLAMA_CPP]
    assert len(set(map(str, paths.values()))) == 3


def test_sums_are_rebased_on_a_long_text_as_in_sentencepiece(monkeypatch):
    model = load("tiny-unigram")
    text = " ".join("l" * length for length in Random(0).choices((3, 5, 7), k=7000))
    ids = sentencepiece.SentencePieceProcessor(model_file=str(model.origin.path)).encode(text)
    assert Reference(model).encode(text) == ids
    monkeypatch.setattr("equivalence.reference.unigram.LARGEST_SUM", 1e30)
    assert Reference(model, plain_stages(model)).encode(text) != ids


def test_merging_by_score_with_a_heap_gives_the_plain_ids():
    texts = st.lists(picks("aaabbc \u2581-\xe9", 0, 20).map("".join), min_size=10, max_size=10)
    merged = 0
    for bpe, drawn in take(60, examples(st.tuples(scored_vocabularies(ScoredBpe), texts), 0)):
        model = Model("m", bpe)
        for text in drawn:
            assert Reference(model).encode(text) == Reference(model, plain_stages(model)).encode(text)
            merged += len(Reference(model).trace(text.encode())) > 1
    assert merged > 20


def test_a_trace_of_merges_by_score_gives_each_join_and_its_place():
    trace = Reference(load("tiny-scores")).trace("\u4e2dabcd".encode())
    assert [(merge.left, merge.right, merge.byte_start) for merge in trace] == [
        (b"c", b"d", 5),
        (b"a", b"b", 3),
    ]


def test_wordpiece_says_where_no_entry_fits():
    algorithm = WordPiece({b"[UNK]": 0, b"a": 1, b"ab": 2, b"##bc": 3})
    assert tokens(algorithm, "abc") == ["[UNK]"]
    assert encoder_of(algorithm).longest_entries("abc") == ([2], 2)
    assert tokens(replace(algorithm, unknown_token=b"none"), "abc") == []


def test_a_character_map_gives_back_its_rules_and_sentencepieces_own():
    rules = {"a": "", "ab": "c", "\xe9": "e\u0301", "\U0001f600\u0301": " "}
    assert dict(character_map(stored_map(rules)).rules()) == rules
    spec = sentencepiece.SentencePieceNormalizer(norm_map=[*rules.items()]).serialized_model_proto()
    message = schema.new_message()
    message.ParseFromString(spec)
    assert dict(character_map(message.normalizer_spec.precompiled_charsmap).rules()) == rules


def test_grapheme_clusters_follow_the_unicode_version():
    """U+1ACF is a mark from Unicode 17, and U+05C8 from 18."""
    counts = {version: len([*grapheme_spans("a\u1acf b\u05c8", version)]) for version in (8, 16, 17, 18)}
    assert counts == {8: 5, 16: 5, 17: 4, 18: 3}


def test_spans_lead_back_through_sentencepieces_normalizer():
    (span,) = Reference(load("t5-style")).spans("  \ufb01 x  ")
    assert (span.piece.decode(), span.char_start, span.char_end) == ("\u2581fi\u2581x", 2, 5)


@pytest.mark.parametrize("family", ["other", "sentencepiece"])
def test_random_models_leave_no_unexplained_difference(family, tmp_path):
    totals = differential.run(1200, 0, tmp_path, shipped_known(), family)
    assert totals.unexplained == []
    assert totals.counts["differences"] > 0


def test_random_models_show_a_wrong_rule(tmp_path, monkeypatch):
    monkeypatch.setattr("equivalence.reference.sentencepiece.MARKER", "_")
    assert "RoundTrip" in differential.run(300, 0, tmp_path, [], "sentencepiece").unexplained[0]


@pytest.mark.parametrize(
    ("model", "release", "causes"),
    [
        ("tiny-unigram", "0.2.1", {"sums-of-old-sentencepiece"}),
        ("tiny-scores", "0.2.1", {"signed-zeros-tie", "reserved-character-matches"}),
    ],
)
def test_an_earlier_sentencepiece_fails_with_its_cause(model, release, causes):
    report = check(model, f"sentencepiece=={release}", phases=["fixtures"])
    assert not report.passed
    assert {finding.cause for finding in report.findings} == causes


@pytest.mark.parametrize(
    ("models", "engines"),
    [
        ([], ["tiktoken", "tokenizers", "sentencepiece"]),
        (["llama2"], ["tiktoken", "tokenizers"]),
        (["t5-style", "bert-style"], ["sentencepiece", "tokenizers"]),
        (["tiny-tekken"], ["mistral-common", "tiktoken", "tokenizers"]),
    ],
)
def test_the_default_subjects_are_the_engines_that_read_the_models(models, engines):
    assert default_subjects([*map(load, models)]) == engines


@pytest.mark.parametrize("swapped", [False, True])
def test_a_mark_that_precompiled_loses_is_a_finding_of_its_own(swapped, tmp_path):
    model = load("t5-style")
    algorithm, (step,) = model.algorithm, model.normalizers
    converted = replace(
        load("xlm-r-style"),
        algorithm=replace(
            algorithm, types=(EntryType.NORMAL,) * len(algorithm.types), rules=UnigramRules.TOKENIZERS
        ),
        normalizers=(Precompiled(step.character_map),),
        added_tokens=(),
    )
    formats.save(converted, tmp_path / "converted.json")
    files = [model.origin.path, tmp_path / "converted.json"]
    report = check(*(reversed(files) if swapped else files), phases=["fixtures"])
    (finding,) = [finding for finding in report.findings if "combining mark" in finding.explanation]
    assert finding.cause == "step-changed"
    assert any(map(unicodedata.combining, finding.text))
