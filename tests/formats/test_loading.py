import hashlib
import sys
from dataclasses import replace
from unittest.mock import Mock

import pytest
from tiktoken import registry
from tiktoken_ext import openai_public

from equivalence.errors import ModelError, PatternError
from equivalence.formats import embedded, encodings, load, save, ttkb
from equivalence.formats.fingerprint import fingerprint
from equivalence.formats.offer import offer
from equivalence.model import Dialect, Pattern
from equivalence.model.pattern import CL100K, GPT2, O200K
from equivalence.reference import Reference
from tests.formats.builders import document, put, rank_text, ranks

TOY = rank_text(b"ab")


@pytest.fixture
def toy_encoding(monkeypatch):
    digests = (hashlib.sha256(content).hexdigest() for content in (TOY, ttkb.serialize(ranks(b"ab"))))
    known = encodings.Encoding(encodings.RankFile("toy_base", 257, *digests), CL100K, {"<s>": 300})
    monkeypatch.setitem(encodings.ENCODINGS, "toy_base", known)
    return known


@pytest.mark.parametrize("name", sorted(encodings.ENCODINGS.keys() - {"gpt2"}))
def test_our_table_of_encodings_is_tiktokens(name, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda url, expected_hash: (url, expected_hash))
    theirs, ours = openai_public.ENCODING_CONSTRUCTORS[name](), encodings.ENCODINGS[name]
    assert theirs["mergeable_ranks"] == (ours.file.url, ours.file.sha256)
    assert (theirs["pat_str"], theirs["special_tokens"]) == (ours.pattern.source, ours.special_tokens)


def test_an_encoding_comes_from_tiktokens_cache(toy_encoding, tmp_path):
    put(tmp_path / "tiktoken" / hashlib.sha1(toy_encoding.file.url.encode()).hexdigest(), TOY)
    model = load("toy_base")
    assert Reference(model).encode("ab<s>", special=True) == [256, 300]
    assert offer(model)["model"] == "toy_base"


def test_without_tiktoken_an_encoding_is_downloaded_once_and_checked(toy_encoding, monkeypatch):
    monkeypatch.setitem(sys.modules, "tiktoken", None)
    downloads = [TOY + b"YWJj 257\n", TOY]
    monkeypatch.setattr("requests.get", lambda url, timeout: Mock(content=downloads.pop(0)))
    assert "o200k_harmony" in encodings.names()
    with pytest.raises(ModelError, match="does not have the SHA-256"):
        load("toy_base")
    for _ in range(2):
        assert Reference(encodings.load("toy_base")).encode("ab") == [256]


def test_an_encoding_from_a_tiktoken_plugin_loads(monkeypatch):
    definition = {"pat_str": "a+|b", "mergeable_ranks": ranks(b"aa"), "special_tokens": {}}
    registry.list_encoding_names()
    monkeypatch.setitem(registry.ENCODING_CONSTRUCTORS, "plugged", lambda: definition)
    assert Reference(load("plugged")).encode("aab") == [256, 98]


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_harmony"])
def test_a_vocabulary_that_cannot_be_had_says_what_to_do(name):
    with pytest.raises(ModelError, match=f"{name}.*TIKTOKEN_CACHE_DIR"):
        load(name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tiktoken", TOY),
        ("a.tiktoken", TOY.replace(b"\n", b"\r\n")),
        ("a.tiktoken", b"".join(reversed(TOY.splitlines(keepends=True)))),
        ("a.ttkb", ttkb.serialize(ranks(b"ab"))),
    ],
    ids=["as published", "CRLF", "reordered", "binary"],
)
def test_a_known_rank_file_needs_no_pattern(toy_encoding, tmp_path, name, content):
    model = load(put(tmp_path / name, content))
    assert model.origin.encoding == "toy_base"
    assert model.pre_tokenizers[0].pattern == CL100K


@pytest.mark.parametrize("given", [{"pattern": "o200k"}, {"special_tokens": {"<t>": 300}}])
def test_a_known_file_used_otherwise_is_not_that_encoding(toy_encoding, tmp_path, given):
    assert load(put(tmp_path / "a.tiktoken", TOY), **given).origin.encoding is None


def test_a_pattern_is_never_guessed_from_a_name_or_a_size(toy_encoding, tmp_path):
    with pytest.raises(ModelError, match="--pattern"):
        load(put(tmp_path / "toy_base.tiktoken", rank_text(b"ba")))
    save(load(put(tmp_path / "t.json", document())), tmp_path / "pair" / "vocab.json")
    with pytest.raises(ModelError, match="--pattern"):
        load(tmp_path / "pair")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"pattern": "O200K_base"}, O200K),
        ({"pattern": "gpt2"}, GPT2),
        ({"pattern": "cl100k", "dialect": "python"}, CL100K),
        ({"pattern": "(?:ab)", "dialect": "python"}, Pattern("(?:ab)", Dialect.PYTHON)),
    ],
)
def test_a_pattern_is_a_name_or_a_regex(tmp_path, given, expected):
    assert load(put(tmp_path / "a.tiktoken", TOY), **given).pre_tokenizers[0].pattern == expected


@pytest.mark.parametrize(("word", "meant"), [("cl10k", "cl100k"), ("gpt-2", "gpt2"), ("llama3.1", "llama3")])
def test_a_misspelt_pattern_name_does_not_become_a_regex(tmp_path, word, meant):
    with pytest.raises(ModelError, match=f"Did you mean '{meant}'"):
        load(put(tmp_path / "a.tiktoken", TOY), pattern=word)
    with pytest.raises(ModelError, match=f"Did you mean '{meant}'"):
        load(f"regex:{word}")


def test_a_model_with_its_own_pattern_keeps_it_and_says_so(tmp_path):
    path = put(tmp_path / "t.json", document())
    model = load(path, pattern="cl100k")
    assert fingerprint(model) == fingerprint(load(path))
    assert "--pattern does not apply" in model.origin.notes[0]


def test_a_regex_model_has_pieces_and_no_vocabulary():
    model = load("regex:a")
    assert model.split_only
    assert Reference(model).split("aba") == ["a", "a"]
    for malformed in ("regex:(a", "regex:"):
        with pytest.raises(PatternError):
            load(malformed)


@pytest.mark.parametrize(
    ("spec", "hint"),
    [
        ("cl100k_bse", "'cl100k_base'"),
        ("p50k", "'p50k_base'"),
        ("toknizer.json", "'tokenizer.json'"),
        ("", "''"),
    ],
)
def test_a_misspelt_model_gets_a_suggestion(tmp_path, monkeypatch, spec, hint):
    monkeypatch.chdir(put(tmp_path / "tokenizer.json", document()).parent)
    with pytest.raises(ModelError, match=hint):
        load(spec)


def test_a_folder_gives_its_one_model(tmp_path):
    put(tmp_path / "m" / "config.json", {})
    with pytest.raises(ModelError, match="holds no tokenizer"):
        load(tmp_path / "m")
    put(tmp_path / "m" / "a.tiktoken", TOY)
    assert load(tmp_path / "m", pattern="gpt2").origin.format == "tiktoken"
    put(tmp_path / "m" / "b.tiktoken", TOY)
    with pytest.raises(ModelError, match=r"a\.tiktoken, b\.tiktoken"):
        load(tmp_path / "m", pattern="gpt2")
    put(tmp_path / "m" / "tokenizer.json", document())
    assert load(tmp_path / "m").origin.format == "tokenizer.json"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("tokenizer.model", TOY, "tiktoken"),
        ("blob", document(), "tokenizer.json"),
        ("my_vocab.json", document(), "tokenizer.json"),
    ],
    ids=["ranks", "no extension", "named like a vocabulary"],
)
def test_content_decides_where_the_name_does_not(tmp_path, name, content, expected):
    assert load(put(tmp_path / name, content), pattern="gpt2").origin.format == expected


def test_every_embedded_model_loads_under_its_name():
    models = [load(name) for name in embedded.names()]
    assert models
    assert [(model.name, model.origin.embedded) for model in models] == [(n, True) for n in embedded.names()]


def test_a_fingerprint_follows_the_definition_alone(tmp_path):
    model = load(put(tmp_path / "a.tiktoken", TOY), pattern="gpt2")
    save(model, tmp_path / "b.ttkb")
    assert fingerprint(load(tmp_path / "b.ttkb", pattern="gpt2")) == fingerprint(model)
    others = [
        model,
        load(tmp_path / "a.tiktoken", pattern="r50k"),
        replace(model, algorithm=replace(model.as_bpe(), vocabulary=ranks(b"ba"))),
        replace(model, algorithm=replace(model.as_bpe(), whole_piece_lookup=False)),
        replace(model, prefix_ids=(1,)),
    ]
    assert len(set(map(fingerprint, others))) == len(others)


def test_a_folder_named_like_an_embedded_model_is_never_passed_over(tmp_path, monkeypatch):
    (tmp_path / "qwen2").mkdir()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="both an embedded model and a path"):
        load("qwen2")
    assert load("embedded:qwen2").origin.embedded
