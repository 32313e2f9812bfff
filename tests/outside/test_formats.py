"""Published vocabularies, read and written."""

import hashlib

import pytest
from tokenizers import Tokenizer

from equivalence.errors import ModelError
from equivalence.formats import inspect, load, save, ttkb
from equivalence.formats.encodings import ENCODINGS
from equivalence.formats.source import Source
from equivalence.reference import Reference


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "cl100k_base"])
def test_openai_files_convert_to_ttkb_and_back_byte_for_byte(data, tmp_path, name):
    for source, target in ((".tiktoken", ".ttkb"), (".ttkb", ".tiktoken")):
        model = load(data / "openai" / f"{name}{source}")
        assert model.origin.encoding == name
        save(model, tmp_path / f"out{target}")
        assert (tmp_path / f"out{target}").read_bytes() == (data / "openai" / f"{name}{target}").read_bytes()


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "cl100k_base", "o200k_base"])
def test_the_ttkb_files_that_are_trusted_by_hash_are_sound(data, name):
    content = ttkb.serialize(load(data / "openai" / f"{name}.tiktoken").vocabulary)
    assert hashlib.sha256(content).hexdigest() == ENCODINGS[name].file.ttkb_sha256
    assert not ttkb.Table(Source(name, content)).check()


@pytest.mark.parametrize(
    "path", ["tokenizers/gpt2.json", "lodestar/gpt2_vocab.json", "lodestar/gpt2_merges.txt"]
)
def test_gpt2s_merge_list_is_r50ks_rank_file(data, tmp_path, path):
    options = save(load(data / path), tmp_path / "a.tiktoken")
    assert options == ["--pattern gpt2", "--special-token '<|endoftext|>=50256'"]
    assert (tmp_path / "a.tiktoken").read_bytes() == (data / "openai" / "r50k_base.tiktoken").read_bytes()


def test_cl100k_as_a_tokenizer_json_keeps_its_digit_cap_and_special_ids(data, tmp_path):
    save(load(data / "openai" / "cl100k_base.tiktoken"), tmp_path / "t.json")
    engine = Tokenizer.from_file(str(tmp_path / "t.json")).compile()
    assert engine.encode("2024<|endofprompt|>").ids == [2366, 19, 100276]
    save(load(tmp_path / "t.json"), tmp_path / "a.tiktoken")
    assert (tmp_path / "a.tiktoken").read_bytes() == (data / "openai" / "cl100k_base.tiktoken").read_bytes()


def test_bpe_cpps_file_survives_a_trip_through_tokenizer_json(data, tmp_path):
    original = data / "bpe-cpp" / "moby-dick-2048.bpe"
    save(load(original), tmp_path / "t.json")
    save(load(tmp_path / "t.json"), tmp_path / "a.bpe")
    assert (tmp_path / "a.bpe").read_bytes() == original.read_bytes()


@pytest.mark.parametrize("name", ["clip", "deepseek-v3", "falcon", "gpt-neox", "gpt2", "phi3", "qwen2"])
def test_a_published_file_gives_the_engines_ids_as_we_write_it_and_as_1_0_saves_it(data, tmp_path, name):
    path = data / "tokenizers" / f"{name}.json"
    text = (data / "corpora" / "udhr_all.txt").read_text(encoding="utf-8")[
        ::2000
    ] + " It's 12345, isn't it?\n\n"
    engine = Tokenizer.from_file(str(path))
    engine.save(str(tmp_path / "two.json"))
    save(load(path), tmp_path / "one.json")
    expected = engine.compile().encode(text).ids
    assert Reference(load(tmp_path / "two.json")).encode(text, special=True, wrap=True) == expected
    assert Tokenizer.from_file(str(tmp_path / "one.json")).compile().encode(text).ids == expected


def test_a_damaged_published_file_is_refused_at_its_first_bad_merge(data):
    path = data / "tokenizers" / "damaged-llama2.json"
    with pytest.raises(ModelError, match=r"model\.merges\[18917\]"):
        load(path)
    assert "model.merges[18917]" in inspect(path)[1][0].message
