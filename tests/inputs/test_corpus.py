import bz2
import gzip
import json
import lzma
import tarfile
import tracemalloc
from importlib import import_module
from pathlib import Path

import pytest

from equivalence.errors import EquivalenceError
from equivalence.inputs.corpus import corpus_files, read_documents, records, streams
from equivalence.inputs.corpus import documents as documents_module
from equivalence.model import Bpe, Model
from equivalence.model.pattern import O200K
from equivalence.model.pre_tokenizers import matches_of

MODEL = Model("o200k", Bpe({}), matches_of(O200K))
TEXT = "\ufeffcaf\xe9\r\nb\rc\u2028\x85\n"
COMPRESS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress, ".zst": streams.zstd.compress}
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"
TAR = tarfile.TarInfo("a.txt").tobuf()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(COMPRESS.get(path.suffix.lower(), bytes)(content))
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


RECORDS = [{"id": 1.5, "text": TEXT}, {"text": "\U0001f600 ]}", "more": [None, True]}]


@pytest.mark.parametrize("name", ["a.json", "a.JSON.GZ", "a.Json.zst"])
@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("\n\n".join(map(json.dumps, RECORDS)), [1, 3]),
        (json.dumps(RECORDS), [1, 1]),
        (json.dumps(RECORDS, indent=2, ensure_ascii=False), [2, 6]),
        ("\n".join(json.dumps(record, indent=2) for record in RECORDS), [1, 5]),
        (json.dumps([record["text"] for record in RECORDS], indent=2), [2, 3]),
    ],
    ids=["lines", "array", "indented array", "indented objects", "strings"],
)
def test_json_is_read_as_records_wherever_its_blocks_end(tmp_path, monkeypatch, name, content, lines):
    path = write(tmp_path / name, ("\ufeff" + content.replace("\n", "\r\n")).encode())
    for size in (*range(1, 40), 1000):
        monkeypatch.setattr(streams, "BLOCK_BYTES", size)
        assert read(path) == list(zip(lines, (record["text"] for record in RECORDS), strict=True))


def test_json_is_text_if_its_name_says_so(tmp_path):
    assert read(write(tmp_path / "a.json.txt", b'{"text": "a"}')) == [(1, '{"text": "a"}')]


def test_memory_does_not_grow_with_a_json_array(tmp_path):
    path = write(tmp_path / "a.json", json.dumps([{"text": "word " * 2000}] * 3000).encode())
    tracemalloc.start()
    total = sum(len(document.text) for document in read_documents(path, MODEL))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (total, peak < 12 << 20) == (30_000_000, True)


def test_a_json_value_is_refused_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD", 100)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 10)
    with pytest.raises(EquivalenceError, match="line 2 starts a value of more than 100 characters"):
        read(write(tmp_path / "a.json", b'["a",\n"' + b"a" * 200 + b'"]'))


def test_a_zstd_file_with_a_window_of_2_gib_is_read(tmp_path):
    compressor = streams.zstd.ZstdCompressor(options={streams.zstd.CompressionParameter.window_log: 31})
    content = compressor.compress(b"some words") + compressor.flush()
    assert 10 + (content[5] >> 3) == 31
    (tmp_path / "a.zst").write_bytes(content)
    assert read(tmp_path / "a.zst") == [(1, "some words")]


@pytest.mark.parametrize("suffix", COMPRESS)
def test_every_stream_of_a_file_is_read_and_a_damaged_one_is_an_error(tmp_path, suffix):
    path, (first, second) = tmp_path / f"a{suffix}", map(COMPRESS[suffix], (b"one ", b"two"))
    path.write_bytes(first + b"\0" * 4 + second)
    assert read(path) == [(1, "one two")]
    for content in (first + b"?" + second[1:], b""):
        path.write_bytes(content)
        with pytest.raises(EquivalenceError, match="damaged"):
            read(path)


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
    monkeypatch.setattr(documents_module, "MAX_UNCUT", 100)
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
        ("a.json", b'{\n"name": "a"}', "line 1 has no field 'text'.* one of: 'name'.* in .txt"),
        ("a.json", b'[{"text": "a"},\n{"body": "b"}]', "line 2, item 2 has no field 'text'"),
        ("a.json", b'[{"text": "a"},\n{"text": "b', "line 2 is not JSON"),
        ("a.json", b'[{"text": "a"}', "Expecting ',' or"),
        ("a.json", b'["a"]\n["b"]', "line 2 is not JSON .More follows"),
        ("a.json", b"[1]", "item 1 is not a JSON object"),
        ("a.json", b"[" * 100_000, "line 1 is not JSON"),
        ("part-0001", b'{"id": 1, "text": "a"}\n', "starts like JSON Lines"),
        ("a.jsonl.1.gz", gzip.compress(b'{"text": "a"}\n', mtime=0), "starts like JSON Lines"),
        *((name, POINTER, "Git LFS pointer") for name in ("a.txt", "a.jsonl", "a.json.gz", "a.parquet")),
        ("a.tar", TAR, "tar archive"),
        ("a.tar.gz", gzip.compress(TAR, mtime=0), "tar archive"),
        ("a.zip", b"PK\x03\x04", "zip"),
        ("a.jsonl.zstd", streams.zstd.compress(b"a"), "Add .zst to its name"),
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


def test_folders_that_link_to_each_other_are_read_once(tmp_path):
    files = [write(tmp_path / name / "text", b"") for name in "ab"]
    for name, other in ("ab", "ba"):
        (tmp_path / name / "to").symlink_to(tmp_path / other)
    assert [path.resolve() for path in corpus_files([tmp_path / "a"])] == files


@pytest.mark.parametrize("spec", ["", "*/*.txt", "**/*.txt"])
def test_a_folder_that_cannot_be_listed_is_an_error(tmp_path, monkeypatch, spec):
    for name in ("open", "shut"):
        write(tmp_path / name / "a.txt", b"")
    listing = Path.iterdir

    def iterdir(folder):
        if folder.name == "shut":
            raise PermissionError(13, "Permission denied", str(folder))
        return listing(folder)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    with pytest.raises(EquivalenceError, match="shut: Permission denied"):
        corpus_files([tmp_path / spec])


@pytest.mark.parametrize("spec", [".", "~no-such-user/*.txt", "a" * 300], ids=["loop", "tilde", "long"])
def test_a_path_that_leads_nowhere_is_an_error(tmp_path, monkeypatch, spec):
    monkeypatch.chdir(tmp_path)
    Path("loop").symlink_to("loop")
    with pytest.raises(EquivalenceError, match=r"Cannot read|No file matches"):
        list(map(read, corpus_files([spec])))
