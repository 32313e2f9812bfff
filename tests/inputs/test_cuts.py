from dataclasses import replace
from random import Random

import pytest
from hypothesis import strategies as st
from more_itertools import take

from equivalence import load
from equivalence.inputs.derived.cuts import Cuts
from equivalence.model import AddedToken, Bpe, Model, Pattern, normalizers
from equivalence.model.pattern import NAMED_PATTERNS, O200K, R50K
from equivalence.model.pre_tokenizers import ByteLevel, Digits, Metaspace, Split, matches_of
from equivalence.reference import Reference
from equivalence.strategies.sampling import examples
from tools.random_models.models import any_models
from tools.random_models.steps import generated_patterns
from tools.random_models.texts import texts_of_runs

O200K_SPLIT = Model("o200k", Bpe({}), matches_of(O200K))


def marked(model, text):
    cuts = Cuts(model)
    return "".join("|" * (cuts.first(text, at) == at) + character for at, character in enumerate(text))


def test_no_cut_changes_the_pieces_of_a_random_model(seed=0, models=250):
    patterns = take(12, examples(generated_patterns(), seed))
    cases = st.tuples(*[st.tuples(texts_of_runs("\u0338\ud83d"), st.booleans())] * 6)
    tried = 0
    drawn = take(models, examples(st.tuples(any_models(patterns), cases), seed))
    # Most normalizers rule out every cut, so each model is also tried without them.
    for model, texts in [*drawn, *((replace(model, normalizers=()), texts) for model, texts in drawn)]:
        cuts, pieces = Cuts(model), Reference(model).pieces
        for whole, special in texts:
            text, at = whole[:30], 0
            while at := cuts.first(text, at + 1):
                tried += 1
                assert pieces(text[:at], special) + pieces(text[at:], special) == pieces(text, special), (
                    text,
                    at,
                    model,
                )
    assert tried > 2 * models


@pytest.mark.parametrize("pattern", NAMED_PATTERNS.values(), ids=NAMED_PATTERNS)
def test_prose_in_any_script_has_cuts_under_the_named_patterns(pattern):
    model = replace(O200K_SPLIT, pre_tokenizers=matches_of(pattern))
    assert marked(model, "ab \u044f\u044f \u4e2d\u6587\uff0c") == "ab| \u044f\u044f| \u4e2d\u6587|\uff0c"


def test_a_line_end_is_no_cut_where_the_pattern_looks_past_it():
    assert marked(O200K_SPLIT, "a\n\nb") == "a|\n\n|b"
    assert marked(replace(O200K_SPLIT, pre_tokenizers=matches_of(R50K)), "a\n\nb") == "a|\n\nb"


def test_a_pattern_that_leaves_gaps_has_a_cut_only_where_a_match_is_sure_to_start():
    model = replace(O200K_SPLIT, pre_tokenizers=(Split(Pattern(r" [a-z]+|\s|-[a-z]")),))
    assert marked(model, "1 a1-1") == "1| a1-1"


def test_a_later_step_may_end_the_piece():
    assert marked(replace(O200K_SPLIT, pre_tokenizers=(Digits(), ByteLevel(use_regex=True))), "a b") == "a| b"


@pytest.mark.parametrize(
    "change",
    [
        {"added_tokens": (AddedToken("a b", 1),)},
        {"added_tokens": (AddedToken("a", 1, rstrip=True),)},
        {"normalizers": (normalizers.Prepend("\u2581"),)},
        {"pre_tokenizers": (ByteLevel(),)},
        {"pre_tokenizers": (Metaspace(split=False),)},
    ],
)
def test_text_stays_whole_where_a_stage_reaches_across(change):
    assert marked(replace(O200K_SPLIT, **change), "a b") == "a b"


def test_chunks_do_not_depend_on_how_the_text_arrives():
    model = replace(O200K_SPLIT, normalizers=(normalizers.Normalize(normalizers.NormalForm.NFC),))
    text = "some cafe\u0301 words and more\n" * 20

    def chunks(step):
        blocks = [text[at : at + step] for at in range(0, len(text), step)]
        return "".join(stretch + "|" * ends for stretch, ends in Cuts(model).chunks(blocks, 7))

    assert chunks(len(text)).startswith("some cafe\u0301| words and| more\nsome| ")
    assert chunks(1) == chunks(5) == chunks(len(text))


@pytest.mark.parametrize("name", ["bert-style", "xlm-r-style", "tiny-wordpiece", "tiny-wordlevel"])
def test_no_cut_changes_the_ids_under_bert_or_precompiled(name):
    model, random, tried = load(name), Random(0), 0
    cuts, encode = Cuts(model), Reference(model).encode
    parts = [*"aaAe.    \n\r\x01\u0301\u0600\u4e2d\u3002\u0439\u200d\ufb01", "<mask>", "[MASK]"]
    for _ in range(400):
        text, at = "".join(random.choices(parts, k=12)), 0
        while at := cuts.first(text, at + 1):
            tried += 1
            assert encode(text[:at], True) + encode(text[at:], True) == encode(text, True), (text, at)
    assert tried > 100


@pytest.mark.parametrize("name", ["t5-style", "mistral-style", "tiny-unigram", "tiny-scores"])
def test_a_sentencepiece_model_has_no_cuts(name):
    assert marked(load(name), "one two.\nthree") == "one two.\nthree"
