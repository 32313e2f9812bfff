"""The reference gives the ids that other projects recorded from tiktoken, tokenizers and bpe.cpp."""

import json
from dataclasses import replace
from functools import cache

import pytest
from tiktoken_ext import openai_public

from equivalence import formats
from equivalence.formats import tokenizer_json
from equivalence.model import AddedToken, Bpe, ByList, Dialect, Model, Pattern, decoders
from equivalence.model import pre_tokenizers as steps
from equivalence.model.alphabet import to_stand_ins
from equivalence.model.releases import as_tokenizers_0_23
from equivalence.reference import Reference

LODESTAR_WITH_MODELS = [
    "added_token_coverage",
    "added_token_flags",
    "added_tokens",
    "continuing_prefix",
    "duplicate_merge",
    "fuse_unk",
    "no_op_settings",
    "no_split",
    "normalizer",
    "prefix_space",
    "sequence_split",
    "split_behavior",
    "split_literal",
    "tokenizer_json",
]


def rows_of(path):
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    assert rows
    return rows


def lodestar(data, name):
    return json.loads((data / "lodestar" / f"{name}.json").read_bytes())


@cache
def reference_of(path):
    return Reference(formats.load(path))


@cache
def model_of(document):
    return tokenizer_json.read(document.encode(), "lodestar")


def departures(model, case):
    """The recorded fields that the reference does not give."""
    reference = Reference(model)
    ids = reference.encode(case["text"], special=True, wrap=True)
    pieces = reference.pieces(case["text"], special=True) if "pieces" in case else []
    given = {
        "ids": ids,
        "decoded": reference.decode(ids),
        "pieces": [to_stand_ins(piece) if model.as_bpe().byte_level else piece.decode() for piece in pieces],
    }
    return [(case["text"], field) for field, value in given.items() if case.get(field, value) != value]


@pytest.mark.parametrize("name", ["jtokkit", "sharptoken"])
def test_rows_recorded_from_tiktoken(data, name, monkeypatch):
    # Given a loader that returns the rank file's name, tiktoken describes an encoding and downloads nothing.
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda url, **_: url.rpartition("/")[2])

    @cache
    def reference(encoding):
        definition = openai_public.ENCODING_CONSTRUCTORS[encoding]()
        model = reference_of(data / "openai" / definition["mergeable_ranks"]).model
        specials = tuple(AddedToken(*pair) for pair in definition["special_tokens"].items())
        return Reference(replace(model, added_tokens=specials))

    for row in rows_of(data / "vectors" / f"{name}.jsonl"):
        ids = reference(row["encoding"]).encode(row["text"], special="allowed_special" in row)
        assert ids == row["ids"], row["text"]


@pytest.mark.parametrize("name", ["falcon", "gpt2", "phi3", "qwen2"])
def test_rows_recorded_from_tokenizers(data, name):
    model = formats.load(data / "tokenizers" / f"{name}.json")
    for reference in Reference(model), Reference(as_tokenizers_0_23(model)):
        for row in rows_of(data / "vectors" / f"llamacpp-{name}.jsonl"):
            assert reference.encode(row["text"], special=True) == row["ids"], row["text"]


def test_rows_recorded_from_bpe_cpp(data):
    reference = reference_of(data / "bpe-cpp" / "moby-dick-2048.bpe")
    for row in rows_of(data / "bpe-cpp" / "vectors.jsonl"):
        assert reference.encode(row["text"]) == row["ids"], row["text"]
        assert reference.decode(row["ids"]) == row["text"]


@pytest.mark.parametrize("name", LODESTAR_WITH_MODELS)
def test_lodestar_cases_under_both_releases(data, name):
    """They were recorded from 0.23. 1.0 differs only in decoding an accented added token, in three."""
    file = lodestar(data, f"bpe_{name}")
    metadata = file["metadata"]
    for case in file["cases"]:
        holder = metadata["models"][case["model"]] if "model" in case else {**metadata, **case}
        model = model_of(holder["tokenizer_json"])
        for row in case.get("texts", [case]):
            assert departures(as_tokenizers_0_23(model), row) == []
            parts_ways = case.get("name") == "added_tokens" and "caf\ufffd" in row.get("decoded", "")
            assert departures(model, row) == [(row["text"], "decoded")] * parts_ways


@pytest.mark.parametrize(("cases", "model"), [("bpe", "tiny_bpe"), ("orphan_bpe", "orphan_bpe_model")])
def test_lodestar_character_models(data, cases, model):
    model = formats.load(data / "lodestar" / f"{model}.json")
    looked_up = replace(model, algorithm=replace(model.as_bpe(), whole_piece_lookup=True))
    for case in lodestar(data, cases)["cases"]:
        assert departures(model, case) == []
        if "ids_ignore_merges" in case:
            assert Reference(looked_up).encode(case["text"]) == case["ids_ignore_merges"]


def test_lodestar_gpt2_with_and_without_lookup(data):
    document = {
        "pre_tokenizer": {"type": "ByteLevel"},
        "model": {
            "vocab": lodestar(data, "gpt2_vocab"),
            "merges": (data / "lodestar" / "gpt2_merges.txt").read_text(encoding="utf-8").splitlines(),
        },
    }
    model = replace(model_of(json.dumps(document)), decoders=(decoders.ByteLevel(),))
    looked_up = Reference(replace(model, algorithm=replace(model.as_bpe(), whole_piece_lookup=True)))
    for case in lodestar(data, "bytelevel_bpe")["cases"]:
        assert departures(model, case) == departures(as_tokenizers_0_23(model), case) == []
        assert looked_up.encode(case["text"]) == case["ids_ignore_merges"]


def test_lodestar_pieces(data):
    file = lodestar(data, "bpe_pretokenize")
    for case in file["cases"]:
        split = steps.Split(Pattern(file["metadata"]["patterns"][case["pattern"]], Dialect.TOKENIZERS))
        model = Model("split", Bpe({}, ByList(())), (split, steps.ByteLevel()))
        assert departures(model, case) == departures(as_tokenizers_0_23(model), case) == []
