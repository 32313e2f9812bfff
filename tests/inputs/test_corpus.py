import json
import tracemalloc
from importlib import import_module

import pytest

from equivalence.errors import EquivalenceError
from equivalence.inputs import corpus
from equivalence.inputs.corpus import corpus_files, read_documents
from equivalence.model import Bpe, Model
from equivalence.model.pattern import O200K
from equivalence.model.pre_tokenizers import matches_of

MODEL = Model("o200k", Bpe({}), matches_of(O200K))
TEXT = "\ufeffcaf\xe9\r\nb\rc\u2028\x85\n"


def write(path, content):
    module = corpus._DECOMPRESSORS.get(path.suffix.lower())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(import_module(module).compress(content) if module else content)
    return path


def read(path, model=MODEL, **options):
    return [(document.line, document.text) for document in read_documents(path, model, **options)]


def parquet(**columns):
    pyarrow = pytest.importorskip("pyarrow")
    sink = pyarrow.BufferOutputStream()
    import_module("pyarrow.parquet").write_table(pyarrow.table(columns), sink)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize("suffix", ["", ".gz", ".BZ2", ".xz", ".zst"])
def test_each_kind_gives_its_text_unchanged_compressed_or_not(tmp_path, suffix):
    record = json.dumps({"body": TEXT}, ensure_ascii=False)
    lines = write(tmp_path / f"a.JSONL{suffix}", f"\ufeff{record}\r\n\r\n{record}".encode())
    assert read(write(tmp_path / f"\xe9 a.TXT{suffix}", TEXT.encode())) == [(1, TEXT)]
    assert read(lines, field="body") == [(1, TEXT), (3, TEXT)]
    assert read(write(tmp_path / f"a.parquet{suffix}", parquet(text=[TEXT, ""]))) == [(1, TEXT), (2, "")]


def test_json_is_text_unless_a_field_is_named(tmp_path):
    path = write(tmp_path / "a.json", b'{"text": "a"}')
    assert read(path) == [(1, '{"text": "a"}')]
    assert read(path, field="text") == [(1, "a")]


def test_a_long_document_comes_in_chunks_that_know_their_line(tmp_path):
    documents = list(read_documents(write(tmp_path / "a.txt", b"ab\ncd\nef gh"), MODEL, size=3))
    assert [(d.line, d.text, d.continued) for d in documents] == [
        (1, "ab\n", False),
        (2, "cd\n", True),
        (3, "ef gh", True),
    ]


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = write(tmp_path / "a.txt", b"some words\n" * 3_000_000)
    tracemalloc.start()
    total = sum(len(document.text) for document in read_documents(path, MODEL))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 33_000_000
    assert peak < 12 << 20


def test_text_with_no_safe_cut_is_refused_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "MAX_UNCUT", 100)
    assert read(write(tmp_path / "a.txt", b"a" * 100), size=10) == [(1, "a" * 100)]
    with pytest.raises(EquivalenceError, match="more than 100 characters in a row"):
        read(write(tmp_path / "a.txt", b"a" * 101), size=10)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"a " * 2**19 + b"\xc3\xa9\xff", "a.txt is not UTF-8: byte 0xFF at offset 1048578"),
        ("a.txt", b"ab\xe4\xb8", "byte 0xE4 at offset 2"),
        ("a.jsonl", b'{"text": "a"}\n{"text": "\xe9"}', "line 2 is not UTF-8: byte 0xE9 at offset 24"),
        ("a.jsonl", b'{"text": "a"}\n{"text":', "line 2 is not JSON"),
        ("a.jsonl", b"[" * 100_000, "line 1 is not JSON"),
        ("a.jsonl", b'["a"]', "line 1 is not a JSON object"),
        ("a.jsonl", b'{"texts": "a"}', "no field 'text'. Did you mean 'texts'"),
        ("a.jsonl", b'{"text": null}', "line 1: the field 'text' is null"),
        ("a.parquet", b"<html>", "a.parquet as Parquet"),
        *(
            (f"a.txt.{suffix}", b"plain text", "not what its name says")
            for suffix in ("gz", "bz2", "xz", "zst")
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_named_with_its_place(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(EquivalenceError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_a_truncated_archive_is_an_error_and_not_a_shorter_corpus(tmp_path, suffix):
    path = write(tmp_path / f"a.txt.{suffix}", b"some words " * 1000)
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(EquivalenceError, match="damaged"):
        read(path)


def test_a_parquet_file_without_the_field_lists_those_it_has(tmp_path):
    with pytest.raises(EquivalenceError, match="one of: 'body'"):
        read(write(tmp_path / "a.parquet", parquet(body=["a"])))


def test_files_folders_and_globs_name_each_file_once(tmp_path):
    a, b, _ = (write(tmp_path / name, b"") for name in ("a[1].txt", "in/b.txt", ".git/c.txt"))
    assert corpus_files([tmp_path]) == corpus_files([a, tmp_path / "**/*.txt"]) == [a, b]
    for spec in ("absent.txt", "*.md"):
        with pytest.raises(EquivalenceError, match="No file matches"):
            corpus_files([a, tmp_path / spec])
    with pytest.raises(EquivalenceError, match="no file of the corpus is"):
        corpus_files([a], field="body")
