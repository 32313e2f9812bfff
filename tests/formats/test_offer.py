import codecs
import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest

from equivalence.formats import load, tokenizer_json
from equivalence.formats.encodings import rank_model
from equivalence.formats.offer import offer, why_not
from equivalence.model import Origin, Pattern, UnicodeVersions
from equivalence.model.pattern import CL100K, GPT2, LLAMA3
from tests.formats.builders import (
    BYTE_LEVEL,
    BYTES_ONLY,
    added,
    document,
    put,
    rank_text,
    ranks,
    read,
    sequence,
    split,
    tiktoken_from,
    tokenizers_from,
)

WORDS = ["".join(letters) for size in range(1, 8) for letters in product("ab", repeat=size)]


def with_ranks(table, pattern=GPT2, **special_tokens):
    return rank_model("ranks", table, pattern, special_tokens, Origin())


def engines(model):
    offered = offer(model)
    return tiktoken_from(offered["tiktoken"]), tokenizers_from(
        Path(offered["tokenizer_json"]).read_text("utf-8")
    )


def assert_engines_agree(model, texts):
    by_rank, by_list = engines(model)
    for text in texts:
        assert by_list.encode(text).ids == by_rank.encode(text, allowed_special="all"), text
        assert by_list.encode(text, encode_special_tokens=True).ids == by_rank.encode_ordinary(text), text


def test_any_ranks_become_a_merge_list_on_which_the_engines_agree():
    rng = random.Random(0)
    for _ in range(25):
        tokens = rng.sample([word.encode() for word in WORDS[2:62]], rng.randint(1, 30))
        assert_engines_agree(with_ranks(ranks(*tokens)), WORDS)


def test_a_merge_list_is_offered_as_ranks_only_if_the_engines_agree():
    rng, outcomes = random.Random(0), Counter()
    for _ in range(120):
        tokens, merges = ["a", "b"], []
        for _ in range(rng.randint(1, 5)):
            left, right = rng.choice(tokens), rng.choice(tokens)
            tokens.append(left + right)
            merges.insert(rng.choice([len(merges)] * 4 + [0]), f"{left} {right}")
        model = read(document(merges, tokens[2:], {"ignore_merges": rng.random() < 0.5}))
        refused = why_not(model, "tiktoken")
        outcomes[bool(refused)] += 1
        if not refused:
            assert_engines_agree(model, WORDS)
    assert min(outcomes[True], outcomes[False]) > 20


def test_possessive_counts_are_translated_and_special_ids_with_gaps_are_kept():
    model = with_ranks(ranks(b"20", b"24", b"02", b"202"), CL100K, **{"<|a|>": 300, "<|b|>": 290})
    assert offer(model)["tiktoken"]["pattern"] == CL100K.source
    assert_engines_agree(model, ["2024", "<|a|>2<|b|>", "a  \nb  "])


@pytest.mark.parametrize(
    ("changes", "pattern"),
    [
        ({}, GPT2.source),
        ({"pre_tokenizer": sequence(split(LLAMA3.source), BYTES_ONLY)}, LLAMA3.source),
        ({"pre_tokenizer": sequence(split("[a-z]+", "Removed", True), BYTES_ONLY)}, "[a-z]+"),
        ({"pre_tokenizer": BYTES_ONLY}, r"[\s\S]+"),
        ({"entries": ["ab", "abc", "end"], "added_tokens": [added("end", 258)]}, GPT2.source),
        ({"entries": ["ab", "abc", "xyz"], "model": {"ignore_merges": True}}, GPT2.source),
        ({"merges": ["a b", "b c", "a bc", "ab c"]}, GPT2.source),
    ],
)
def test_a_merge_list_that_is_its_ranks_is_offered_with_its_own_pattern(changes, pattern):
    model = read(document(**changes))
    assert offer(model)["tiktoken"]["pattern"] == pattern
    assert_engines_agree(model, ["abc, abcabc end", "xyz", "end", "bc\n 1234"])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"entries": ["ab", "abc", "xyz"]}, "no merge forms the entry 'xyz'"),
        ({"merges": ["b c", "a b", "ab c"], "model": {"ignore_merges": True}}, "'a' + 'bc'"),
        ({"merges": ["a b", "b c"], "entries": ["bc", "ab"]}, "lowest id first"),
        ({"entries": ["ab", "abc", " x"]}, "outside the byte alphabet"),
        ({"model": {"vocab": {"a": 0}, "merges": []}}, "bytes have no entry"),
        ({"model": {"vocab": document()["model"]["vocab"] | {"x": 97}}}, "shares its id"),
        ({"model": {"end_of_word_suffix": "</w>"}}, "suffix"),
        ({"pre_tokenizer": None}, "merges characters"),
        ({"pre_tokenizer": BYTE_LEVEL | {"add_prefix_space": True}}, "a space before"),
        ({"pre_tokenizer": sequence(split("[a-z]+"), BYTES_ONLY)}, "does not match"),
        ({"pre_tokenizer": sequence(split("a*", "Removed", True), BYTES_ONLY)}, "panics"),
        ({"pre_tokenizer": sequence(split("a"), BYTE_LEVEL)}, "one pattern"),
        ({"normalizer": {"type": "NFC"}}, "normalizes"),
        ({"post_processor": {"type": "BertProcessing", "cls": ["a", 1], "sep": ["b", 2]}}, "post-processor"),
        ({"added_tokens": [added("<s>", special=False)]}, "not special"),
        ({"added_tokens": [added("<s>", lstrip=True)]}, "lstrip"),
        ({"added_tokens": [added("<s>"), added("<s>x")]}, "either"),
        ({"added_tokens": [added("xyz", normalized=True), added("zw")]}, "inside"),
    ],
)
def test_a_merge_list_that_differs_from_its_ranks_is_not_offered_as_ranks(changes, reason):
    model = read(document(**changes))
    assert offer(model)["tiktoken"] is None
    assert reason in why_not(model, "tiktoken")


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (with_ranks({b"a": 0, b"ab": 1}), "bytes have no entry"),
        (with_ranks(ranks(b"xyz"), end=300), "ordinary text would then reach it"),
        (with_ranks(ranks(b"ab"), ab=300), "already entry 256"),
        (with_ranks(ranks(), one=300, two=300), "has that id too"),
        (replace(with_ranks(ranks()), unicode=UnicodeVersions(digits=9)), "rules of tokenizers 1.0"),
    ],
)
def test_ranks_that_no_tokenizer_json_expresses_are_not_offered_as_one(model, reason):
    assert offer(model)["tokenizer_json"] is None
    assert reason in why_not(model, "tokenizer_json")


def test_a_special_entry_that_no_piece_equals_is_safe_beside_whole_piece_lookup():
    assert_engines_agree(with_ranks(ranks(b"xyz"), **{"<end>": 300}), ["xyz<end>", "<end>"])


def test_a_subject_gets_the_users_own_file(tmp_path):
    text, json_path = put(tmp_path / "a.tiktoken", rank_text(b"ab")), put(tmp_path / "t.json", document())
    assert offer(load(text, pattern=r"\p{N}{1,3}+|."))["tiktoken"] == {
        "path": str(text),
        "pattern": r"\p{N}{1,3}+|.",
        "special_tokens": {},
    }
    assert offer(load(json_path))["tokenizer_json"] == str(json_path)


def test_a_file_that_a_subject_would_misread_is_offered_clean(tmp_path):
    truncation = {"direction": "Right", "max_length": 1, "strategy": "LongestFirst", "stride": 0}
    for content in (codecs.BOM_UTF8 + json.dumps(document()).encode(), document(truncation=truncation)):
        model = load(put(tmp_path / "t.json", content))
        assert engines(model)[1].encode("abab").ids == [256, 256]
    assert model.origin.notes == ("The file's truncation is switched off.",)
    untidy = put(tmp_path / "a.tiktoken", codecs.BOM_UTF8 + rank_text(b"ab").replace(b"\n", b"\r\n\r\n"))
    assert Path(offer(load(untidy, pattern="gpt2"))["tiktoken"]["path"]).read_bytes() == rank_text(b"ab")


def test_a_file_that_changed_after_loading_is_not_offered(tmp_path):
    model = load(put(tmp_path / "t.json", document()))
    put(tmp_path / "t.json", document(["b c"]))
    assert engines(model)[1].encode("abc").ids == [257]


def test_only_the_encoding_itself_goes_by_its_name():
    assert offer(replace(with_ranks(ranks()), name="cl100k_base"), ())["model"] == "variant of cl100k_base"


def test_a_conversion_is_made_once_even_by_many_threads_and_only_on_request(monkeypatch):
    calls, write = [], tokenizer_json.write_exactly
    monkeypatch.setattr(tokenizer_json, "write_exactly", lambda model: calls.append(model) or write(model))
    assert offer(with_ranks(ranks(b"ab")), ("tiktoken",))["tokenizer_json"] is None
    assert not calls
    with ThreadPoolExecutor(6) as pool:
        paths = {
            offered["tokenizer_json"]
            for offered in pool.map(offer, [with_ranks(ranks(b"ab")) for _ in range(6)])
        }
    assert len(calls) == len(paths) == 1
    assert offer(with_ranks(ranks(b"ab"), Pattern(".")))["tokenizer_json"] not in paths


def test_a_damaged_conversion_is_never_offered():
    model = with_ranks(ranks(b"ab"))
    path = Path(offer(model)["tiktoken"]["path"])
    sound = path.read_bytes()
    path.write_bytes(sound.replace(b" 256", b" 257"))
    assert Path(offer(model)["tiktoken"]["path"]).read_bytes() == sound


def test_a_damaged_refusal_is_worked_out_again(tmp_path):
    model = with_ranks(ranks(b"xyz"), end=300)
    reason = why_not(model, "tokenizer_json")
    (refusal,) = tmp_path.glob("cache/models/*.refused")
    refusal.write_bytes(b"\xff")
    assert why_not(model, "tokenizer_json") == reason == refusal.read_text()
