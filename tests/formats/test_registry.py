"""A new format needs only a row in the registry. The one here is a length, then that many bytes of tokens."""

import hashlib
import os
import threading

import pytest

from equivalence.errors import InexpressibleError, ModelError
from equivalence.formats import load, registry, save
from equivalence.formats.offer import FORMS
from equivalence.formats.registry import Format
from equivalence.formats.source import HEAD_BYTES
from equivalence.model import Bpe, Model
from tests.formats.builders import document, put, rank_text

TOY = b"TOY\x03abc"


def tokens_of(source):
    with source.stream() as file:
        return file.read(file.read(4)[3])


def read_toy(source, given):
    part = tokens_of(source)
    vocabulary = {bytes([byte]): token_id for token_id, byte in enumerate(part)}
    return Model(source.name, Bpe(vocabulary), origin=source.origin("toy", part=part))


@pytest.fixture(autouse=True)
def toy_format(monkeypatch):
    toy = Format(
        "toy",
        read_toy,
        claims=lambda source: source.start.startswith(b"TOY"),
        file_names=("toy.json",),
        extensions=(".toy",),
        tokenizer_part=tokens_of,
    )
    monkeypatch.setattr(registry, "FORMATS", (*registry.FORMATS, toy))


def sparse(path, content, size):
    os.truncate(put(path, content), size)
    return path


@pytest.mark.parametrize(
    ("name", "content"), [("Toy.json", b"???\x03abc"), ("a.json", TOY), ("a.tiktoken", TOY)]
)
def test_a_whole_name_or_a_claim_comes_before_an_extension(tmp_path, name, content):
    assert load(put(tmp_path / name, content)).vocabulary == {b"a": 0, b"b": 1, b"c": 2}
    assert load(put(tmp_path / "other.json", document())).origin.format == "tokenizer.json"


@pytest.mark.parametrize("name", ["a.toy", "toy.json"])
def test_a_format_without_a_writer_is_refused_by_name(tmp_path, name):
    with pytest.raises(
        InexpressibleError, match=r"the toy format, which can be read but not written.*\.bpe\.$"
    ):
        save(load("gpt2-style"), tmp_path / name)
    assert not (tmp_path / name).exists()


@pytest.mark.skipif(os.name == "nt", reason="needs sparse files")
def test_a_huge_file_is_read_and_hashed_only_in_part(tmp_path):
    digest = hashlib.sha256(b"abc").hexdigest()
    assert load(sparse(tmp_path / "a.toy", TOY, 30 << 30)).origin.sha256 == digest
    put(tmp_path / "tokenizer.json", document())
    assert dict(load(tmp_path).origin.loader_settings)["a.toy"] == f"SHA-256 {digest}"
    with pytest.raises(ModelError, match="over the limit of 128 MiB"):
        load(sparse(tmp_path / "b.json", b"{", 30 << 30))


def test_a_file_that_starts_with_much_white_space_is_not_empty(tmp_path):
    assert (
        len(load(put(tmp_path / "a", b"\n" * 2 * HEAD_BYTES + rank_text()), pattern="gpt2").vocabulary) == 256
    )
    with pytest.raises(ModelError, match="it is empty"):
        load(put(tmp_path / "b", b"\n" * 2 * HEAD_BYTES))


@pytest.mark.skipif(os.name == "nt", reason="needs named pipes")
def test_a_long_pipe_is_read_whole(tmp_path):
    content = rank_text(*(b"%08d" % number for number in range(HEAD_BYTES // 8)))
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    assert len(load(pipe, pattern="gpt2").vocabulary) == 256 + HEAD_BYTES // 8


def test_the_forms_of_protocol_1_are_in_the_registry():
    assert {"tiktoken", "tokenizer_json"} <= FORMS.keys()
