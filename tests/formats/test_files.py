"""Each format, written and read back: as it is, as users save it, and damaged."""

import codecs
import dataclasses
import json
import pickle
import random
import shlex
import struct
from collections import Counter

import pytest
from tokenizers import Tokenizer

from equivalence.errors import EquivalenceError, InexpressibleError, ModelError
from equivalence.formats import inspect, load, save, source, tokenizer_json, ttkb
from equivalence.formats.fingerprint import fingerprint
from equivalence.reference import Reference
from tests.formats.builders import added, document, put, rank_text, ranks, read, sequence, split

BPE = b" -\r\n259\n97 98\n256 99\n32 257\n"
NAMES = ["a.tiktoken", "a.ttkb", "a.json", "vocab.json", "a.bpe"]
TABLE = ttkb.serialize(ranks(b"ab", b"abc"))
RANKS_AT = 28 + 4 * 512


@pytest.fixture
def model(tmp_path):
    return load(put(tmp_path / "source.bpe", BPE), special_tokens={"<it's>": 300})


def keywords(options):
    pairs = [shlex.split(option) for option in options]
    tokens = [value.rpartition("=") for name, value in pairs if name == "--special-token"]
    return {"pattern": dict(pairs).get("--pattern"), "special_tokens": {t: int(i) for t, _, i in tokens}}


def patched(content, at, value):
    return content[:at] + struct.pack("<I", value) + content[at + 4 :]


@pytest.mark.parametrize("name", NAMES)
def test_a_model_comes_back_from_every_format_with_the_options_that_were_printed(model, tmp_path, name):
    again = load(tmp_path / name, **keywords(save(model, tmp_path / name)))
    assert Reference(again).encode("abc abc-ab\r<it's>", special=True) == [257, 258, 45, 256, 13, 300]
    save(again, tmp_path / "back.bpe")
    assert (tmp_path / "back.bpe").read_bytes() == BPE


@pytest.mark.parametrize("name", [name for name in NAMES if name != "a.ttkb"])
def test_a_file_as_windows_saves_it_is_the_same_model(model, tmp_path, name):
    given = keywords(save(model, tmp_path / "clean" / name))
    folder = tmp_path / "mes mod\u00e8les"
    for path in (tmp_path / "clean").iterdir():
        content = path.read_bytes().replace(b"\n", b"\r\n\r\n")
        put(folder / path.name.upper(), codecs.BOM_UTF8 + content)
    assert fingerprint(load(folder / name.upper(), **given)) == fingerprint(
        load(tmp_path / "clean" / name, **given)
    )


@pytest.mark.parametrize(
    ("fields", "name", "reason"),
    [
        (document(), "a.bpe", "splits by a pattern"),
        (
            document(["b c"], ["x", "ab", "bc"], pre_tokenizer={"type": "ByteLevel", "use_regex": False}),
            "a.bpe",
            "ids",
        ),
        (document(entries=["ab", "abc", "xy"], model={"ignore_merges": True}), "vocab.json", "lookup"),
        (document(entries=["ab", "abc", "x" * 256], model={"ignore_merges": True}), "a.ttkb", "255 bytes"),
        (document(normalizer={"type": "NFC"}), "a.tiktoken", "normalizes"),
        (document(), "a.tiktokn", "Did you mean '.tiktoken'"),
    ],
)
def test_a_refused_conversion_says_why_and_leaves_the_old_file(tmp_path, fields, name, reason):
    path = put(tmp_path / "out" / name, b"old")
    with pytest.raises(InexpressibleError, match=reason):
        save(read(fields), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("{}".encode("utf-16"), "UTF-16"),
    ],
)
def test_something_else_saved_in_a_models_place_is_named(tmp_path, name, content, cause):
    with pytest.raises(ModelError, match=f"{name}: .*{cause}"):
        load(put(tmp_path / name, content), pattern="gpt2")


DOUBLING = b" \n316\n97 97\n" + b"".join(b"%d %d\n" % (i, i) for i in range(256, 315))
NESTED = b'{"type": "Sequence", "normalizers": [' * 50 + b"]}" * 50
DAMAGE = [
    ("a.tiktoken", rank_text(b"ab")[:-5], "line 257: expected a token in base64"),
    ("a.tiktoken", rank_text(b"ab")[:-2], "line 257: rank 25 is on line 26 too"),
    ("a.tiktoken", b"YQ== 0\nYQ== 1\n", "line 2: the token 'a' is on line 1 too"),
    ("a.tiktoken", b"YQ== 0 Yg==\n1\n", "line 1: expected"),
    ("a.tiktoken", b"YQ 0\n", "line 1: the token is not base64"),
    ("a.tiktoken", b"YQ== " + b"9" * 5000, "line 1: the rank is over the limit"),
    ("a.ttkb", TABLE[:10], "header: it is truncated"),
    ("a.ttkb", TABLE[:-1], "header: the file is truncated"),
    ("a.ttkb", patched(TABLE, 8, 1 << 31), "header: 2,147,483,648 entries are over the limit"),
    ("a.ttkb", patched(TABLE, 16, 255), "header: 512 buckets with mask 0xff"),
    ("a.json", json.dumps(document(), indent=1).encode()[:100], r"line \d+: .*truncated"),
    ("a.json", b"[" * 100_000, "nested too deeply"),
    ("a.json", json.dumps(document(normalizer=json.loads(NESTED))).encode(), "normalizer: .*nested deeper"),
    ("a.json", b'{"model": "\xff"}', "UTF-8"),
    ("a.json", b'{"vocab_size": 3}', "not a tokenizer.json"),
    ("vocab.json", b'{"a": 0}', "Cannot read .*merges.txt"),
    ("a.bpe", DOUBLING, "line 19: .*over the limit of 65,536 bytes"),
    ("a.bpe", BPE[:-7], "line 2: the size is 259, but .* 258"),
    ("a.bpe", b" \n257\n256 97\n", "line 3: the merge names id 256"),
    ("a.bpe", b"#version: 0.2\nh e\n", "line 2: expected bpe.cpp's format.*GPT-2"),
    ("a.model", b"\n\x0e\n\x05<unk>", "SentencePiece"),
]


@pytest.mark.parametrize(("name", "content", "message"), DAMAGE, ids=[row[2] for row in DAMAGE])
def test_damage_is_refused_with_its_place_and_cause(tmp_path, name, content, message):
    with pytest.raises(ModelError, match=message) as caught:
        load(put(tmp_path / name, content), pattern="gpt2")
    assert str(tmp_path) in str(caught.value) and len(str(caught.value)) < 500


@pytest.mark.parametrize(
    ("limit", "content"),
    [("MAX_FILE_BYTES", document()), ("MAX_JSON_VALUES", document()), ("MAX_ENTRIES", document())],
)
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, limit, content):
    monkeypatch.setattr(source, limit, 100)
    with pytest.raises(ModelError, match="limit"):
        load(put(tmp_path / "a.json", content))


def test_whispers_empty_token_is_read(tmp_path):
    model = load(put(tmp_path / "a.tiktoken", b"YQ== 0\n= 1\n"), pattern="gpt2")
    assert model.vocabulary == {b"a": 0, b"": 1}


def test_a_table_answers_alike_before_and_after_its_dict_takes_over(tmp_path):
    expected = ranks(b"ab", b"abc")
    for keys in ([b"abc", b"ba", b"\0"], [*expected, b"ba"]):
        table = pickle.loads(pickle.dumps(load(put(tmp_path / "a.ttkb", TABLE), pattern="gpt2").vocabulary))
        assert [table.get(key) for key in keys] == [expected.get(key) for key in keys]
    assert list(table.items()) == list(expected.items())


def test_no_damaged_bucket_gives_a_wrong_answer(tmp_path):
    rng = random.Random(0)
    for bucket in rng.sample(range(512), 60):
        content = patched(TABLE, 28 + 4 * bucket, rng.choice([0xFFFFFFFF, 3, 258, 1 << 31]))
        if content != TABLE:
            table = ttkb.parse(source.Source("a.ttkb", content))
            with pytest.raises(ModelError, match=r"a\.ttkb, (bucket|entry|hash table)"):
                table.get(b"ab")


@pytest.mark.parametrize(
    ("name", "content", "kinds", "entries"),
    [
        ("a.json", document(["a b", "x y"], ["ab"]), {"missing-entry"}, 257),
        ("a.tiktoken", b"YQ== 0\nYg== 0\nYQ== 1\n", {"duplicate-id", "duplicate-entry"}, 1),
        ("a.ttkb", TABLE[:-1] + b"d", {"hash-table"}, 258),
        ("a.ttkb", patched(TABLE, RANKS_AT, 1), {"duplicate-id"}, 257),
        ("a.ttkb", patched(TABLE, RANKS_AT + 4 * 258, 1), {"duplicate-entry", "hash-table"}, 257),
        ("a.ttkb", patched(TABLE, RANKS_AT + 4 * 258, 1 << 31), {"damaged-entry"}, 257),
        ("a.bpe", b" \n258\n97 98\n97 98\n", {"duplicate-entry"}, 257),
    ],
    ids=range(7),
)
def test_inspect_lists_the_defects_that_load_refuses(tmp_path, name, content, kinds, entries):
    path = put(tmp_path / name, content)
    with pytest.raises(ModelError, match="equivalence lint"):
        dict(load(path, pattern="gpt2").vocabulary)
    model, defects = inspect(path, pattern="gpt2")
    assert ({defect.kind for defect in defects}, len(model.vocabulary)) == (kinds, entries)


def outcome(path):
    """Anything but a working model or one of our errors fails the test."""
    try:
        reference = Reference(load(path, pattern="gpt2"))
        reference.decode(reference.encode("abc ab-1 <s>\u00e9", special=True, wrap=True))
    except EquivalenceError:
        return "refused"
    return "loaded"


@pytest.mark.parametrize("name", [*NAMES, "merges.txt"])
def test_no_damage_to_the_bytes_ends_in_a_traceback(model, tmp_path, name, rounds=150):
    save(model, tmp_path / name)
    rng, clean, outcomes = random.Random(name), (tmp_path / name).read_bytes(), Counter()
    for _ in range(rounds):
        at = rng.choice([rng.randrange(min(len(clean), 32)), rng.randrange(len(clean))])
        patch = rng.choice([b"", rng.randbytes(1), rng.randbytes(4), b"\n", b" ", b"9" * 30, b"-", b"1"])
        rest = clean[at + rng.choice([0, len(patch), len(patch), 1, len(clean)]) :]
        outcomes[outcome(put(tmp_path / name, clean[:at] + patch + rest))] += 1
    assert outcomes["refused"] > rounds // 5


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_no_value_in_a_tokenizer_json_ends_in_a_traceback(tmp_path, version, rounds=400):
    replace = {"type": "Replace", "pattern": {"String": "-"}, "content": "b"}
    fields = document(
        model={
            "vocab": {"a": 0, "b": 1, "ab": 2},
            "merges": [["a", "b"]],
            "unk_token": "a",
            "byte_fallback": True,
        },
        added_tokens=[added("<s>", 3)],
        normalizer={"type": "Sequence", "normalizers": [replace]},
        pre_tokenizer=sequence(
            {"type": "Metaspace", "replacement": "_"}, split("b"), {"type": "FixedLength", "length": 2}
        ),
        decoder={"type": "Strip", "content": "a", "start": 1, "stop": 0},
    )
    fields["model"] |= {"continuing_subword_prefix": "", "end_of_word_suffix": ""}
    clean = tokenizer_json.write(dataclasses.replace(read(fields), prefix_ids=(3,))).decode()
    if version == "2.0":
        clean = Tokenizer.from_str(clean).to_str()
    values = [
        None,
        True,
        0,
        -1,
        1 << 70,
        0.5,
        "",
        "a",
        "Sequence",
        "ByteLevel",
        [],
        [[]],
        ["a", 1],
        {},
        {"a": {}},
    ]
    rng, outcomes = random.Random(0), Counter()
    for _ in range(rounds):
        changed = json.loads(clean)
        holder, key = rng.choice(list(places(changed)))
        holder[key] = rng.choice(values)
        if rng.random() < 0.1:
            del holder[key]
        outcomes[outcome(put(tmp_path / "a.json", changed))] += 1
    assert min(outcomes["refused"], outcomes["loaded"]) > rounds // 20


def test_the_hash_of_a_pair_of_files_covers_its_merges(tmp_path):
    put(tmp_path / "vocab.json", {"a": 0, "b": 1, "ab": 2, "ba": 3})
    hashes = set()
    for merges in (b"a b\nb a\n", b"b a\na b\n"):
        put(tmp_path / "merges.txt", merges)
        hashes.add(load(tmp_path / "vocab.json", pattern="gpt2").origin.sha256)
    assert len(hashes) == 2
