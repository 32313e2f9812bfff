"""Reading and writing GGUF."""

import os
import struct
from contextlib import suppress
from dataclasses import replace
from functools import partial
from random import Random

import pytest

from equivalence import Reference, load, prove
from equivalence.commands.convert import convert
from equivalence.errors import InexpressibleError, ModelError
from equivalence.formats import inspect, save
from equivalence.formats.gguf.metadata import Type, Value
from equivalence.formats.gguf.pre import pre_table
from equivalence.formats.gguf.reader import read
from equivalence.formats.offer import offer
from equivalence.formats.source import Source
from equivalence.model import AddedToken, Bpe, Model, Pattern
from equivalence.model.pre_tokenizers import ByteLevel, Split
from equivalence.proof.conversion import nearest_gguf
from equivalence.subjects.llama_library import llama_fields
from tests.commands.test_convert import converted
from tests.formats.builders import document, put
from tests.proof.small_models import listed
from tools.small_ggufs import CONTROL, ENTRIES, UNUSED, USER_DEFINED, bpe, gguf, scored, wpm

A, B, SPACE = b"ab "


def model_of(content):
    return read(Source("a.gguf", content))


@pytest.mark.parametrize(
    ("content", "text", "options", "ids"),
    [
        (bpe(), "ab<s>", {"special": True}, [256, 257]),
        (bpe(), "<s>", {}, [*b"<s>"]),
        (bpe(added=[("a b", USER_DEFINED)]), "a b", {}, [257]),
        (bpe(added=[("ba", UNUSED)], pre="llama-bpe"), "ba", {}, [257]),
        (bpe(merges=["b c", "a b", "b c"]), "abc", {}, [A, 256]),
        (bpe(pre="llama-bpe", bos_token_id=257), "a", {"wrap": True}, [257, A]),
        (bpe(pre="llama-bpe", add_bos_token=False, add_eos_token=True), "a", {"wrap": True}, [A, 11]),
        (bpe(merges=["1 2", "12 3", "123 4"], pre=None), "1234", {}, [257, ord("4")]),
        (bpe(added=[("<u>", CONTROL)], name="Phi-3 Mini"), "<u> a", {"special": True}, [257, A]),
        (bpe(added=[("<u>", CONTROL)], name="renamed"), "<u> a", {"special": True}, [257, SPACE, A]),
        (bpe(added=[("<mask>", CONTROL)], pre="jina-v2-de"), "a <mask>", {"special": True}, [A, 257]),
        (scored("llama", ENTRIES), "a<s>bz", {"special": True, "wrap": True}, [1, 259, 1, 261, 263, 125]),
        (scored("llama", ENTRIES, add_space_prefix=False), "ab", {}, [260]),
        (scored("t5", ENTRIES, eos_token_id=2), "abzz", {"wrap": True}, [4, 0, 2]),
        (scored("t5", ENTRIES, add_space_prefix=True, remove_extra_whitespaces=True), " a  a ", {}, [3, 3]),
        (scored("t5", ENTRIES, unknown_token_id=None), "z", {}, [2]),
        (wpm(["\u2581a", "b"]), "\xc1b b", {"wrap": True}, [1, 3, 4, 0, 2]),
        (wpm(["\u2581a", "\u2581A"], normalizer__lowercase=False), "A", {}, [4]),
        (scored("llama", ENTRIES, pre="unheard-of"), "a", {}, [259]),
        (scored("gemma4", ENTRIES, merges=["\u2581 a"]), "a a", {}, [6, 3]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_means_what_its_keys_declare(content, text, options, ids):
    assert Reference(model_of(content)).encode(text, **options) == ids


@pytest.mark.parametrize(
    ("name", "text", "pieces"),
    [
        ("default", "it's 2024", ["it", "'", "s", " ", "202", "4"]),
        ("llama-bpe", "IT'S 2024", ["IT", "'S", " ", "202", "4"]),
        ("gpt-4o", "aB\xe9\xc9", ["a", "B\xe9\xc9"]),
        ("afmoe", "x 1234567", ["x", " ", "1", "234", "567"]),
        ("superbpe", "a b 1234", ["a b ", "1", "234"]),
        ("kimi-k2", "aB\u4e2d", ["aB", "\u4e2d"]),
        ("mmbert", "a b\n\nc", ["\u2581a", "\u2581b", "\n\n", "\u2581c"]),
        ("soprano", "A \n12", ["a", " ", "1", "2"]),
        ("nemotron-3.5-embed", "[\u200ca", ["[a"]),
    ],
)
def test_a_name_selects_its_split(name, text, pieces):
    assert Reference(model_of(bpe(pre=name))).split(text) == pieces


def test_every_name_has_a_split_that_keeps_the_text():
    assert len(pre_table()) == 101
    for steps in {pre.pre_tokenizers for pre in pre_table().values()}:
        text = "It's 12345,\n\n \u4e2d\u0301 x"
        assert "".join(Reference(Model("", Bpe({}), steps)).split(text)) == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bpe(pre="qwen-2"), "no pre-tokenizer named 'qwen-2'.*Did you mean 'qwen2'"),
        (bpe(model="rwkv"), "the tokenizer 'rwkv' is not implemented"),
        (gguf(), "holds no tokenizer"),
        (gguf(model="gpt2", tokens=["a"]), "no tokenizer.ggml.merges"),
        (gguf(model="llama"), "no tokenizer.ggml.tokens"),
        (bpe(token_type=[1]), "1 values for 258 tokens"),
        (bpe(add_bos_token="yes"), "add_bos_token: its type is string, and llama.cpp needs bool"),
        (bpe(added=[("ab", CONTROL)]), r"tokens\[257\]: 'ab' is token 256 too"),
        (bpe(added=[(b"\xff", CONTROL)]), "is not UTF-8"),
        (bpe(merges=["xy"]), r"merges\[0\]: expected two tokens"),
        (bpe(merges=["ab c"]), "needs 'ab', which is not an entry"),
        (scored("llama", [("a", float("nan"), 1)]), r"scores\[259\]: the score is nan"),
        (scored("llama", [("a", 0.0, 6)]), "not spelled like <0x0A>"),
        (scored("t5", ENTRIES, precompiled_charsmap=Value(Type.UINT8, [1, 2])), "precompiled_charsmap"),
        (bpe()[:500], "'tokenizer.ggml.tokens': the file is cut short"),
        (b"lmgg" + bpe()[4:], "does not start with GGUF"),
        (b"GGUF\0\0\0\3" + bpe()[8:], "big-endian"),
        (b"GGUF\1\0\0\0" + bpe()[8:], "version 1"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 1 << 40), "keys are over the limit"),
        (b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 1 << 40), "over the limit of 128 MiB"),
        (b"GGUF" + struct.pack("<IQQQIIQ", 3, 0, 1, 0, 9, 8, 1 << 40), "elements are over the limit"),
        (b"GGUF" + struct.pack("<IQQQIIQ", 3, 0, 1, 0, 9, 9, 1), "array of arrays"),
        (b"GGUF" + struct.pack("<IQQQI", 3, 0, 1, 0, 13), "no type 13"),
        (b"GGUF" + struct.pack("<IQQQIBQIB", 3, 0, 2, *[0] * 6), "occurs twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_unknown_file_is_refused_by_name(tmp_path, content, message):
    with pytest.raises(ModelError, match=message):
        load(put(tmp_path / "a.gguf", content))


def test_inspecting_lists_each_defect(tmp_path):
    _, damage = inspect(put(tmp_path / "a.gguf", bpe(merges=["xy", "ab c"], pre="new")))
    assert [each.kind for each in damage] == ["unknown-pre", "damaged-merge", "missing-entry"]


def test_a_mutated_file_loads_or_is_refused():
    random, loaded = Random(0), 0
    files = [bpe(), scored("t5", ENTRIES), scored("gemma4", ENTRIES, merges=["a b"]), wpm(["\u2581a", "b"])]
    for _ in range(1500):
        content = bytearray(random.choice(files))
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(content))
            content[at : at + random.choice([0, 1, 1, 1, 4])] = random.choice(
                [b"\0", b"\6", b"\xff", b"a", b""]
            )
        with suppress(ModelError):
            reference = Reference(model_of(bytes(content)))
            reference.decode(reference.encode("ab a<s>\xe9", special=True, wrap=True))
            loaded += 1
    assert 100 < loaded < 1400


@pytest.mark.skipif(os.name == "nt", reason="needs sparse files")
def test_a_huge_file_is_read_hashed_and_offered_by_its_metadata(tmp_path):
    small, huge = put(tmp_path / "small.gguf", bpe()), put(tmp_path / "no-extension", bpe())
    os.truncate(huge, 30 << 30)
    model = load(huge)
    assert model.origin.sha256 == load(small).origin.sha256
    assert offer(model)["gguf"] == str(huge)
    # A file that has changed since it was read is not the model any more.
    put(huge, bpe(merges=["b a"]))
    assert load(llama_fields(model)["gguf"]).vocabulary == model.vocabulary


def test_only_an_engine_that_reads_gguf_has_other_models_converted():
    assert offer(load("r50k"))["gguf"] is None
    assert load(llama_fields(load("r50k"))["gguf"]).origin.format == "gguf"


def test_a_damaged_gguf_does_not_stop_its_folder_loading(tmp_path):
    put(tmp_path / "tokenizer.json", document())
    put(tmp_path / "a.gguf", bpe()[:50])
    assert load(tmp_path).origin.format == "tokenizer.json"


@pytest.mark.parametrize(
    "content",
    [
        bpe(pre="llama-bpe", bos_token_id=257),
        bpe(pre="jina-v2-es", added=[("<mask>", CONTROL)]),
        bpe(name="phi3", added=[("<u>", USER_DEFINED)]),
        scored("llama", ENTRIES),
        scored("t5", ENTRIES, add_space_prefix=True),
        wpm(["\u2581a", "b"], normalizer__lowercase=False),
    ],
    ids=["llama", "mask", "phi3", "spm", "ugm", "wpm"],
)
def test_a_written_file_is_the_same_tokenizer(tmp_path, content):
    model = model_of(content)
    written = Reference(converted(model, tmp_path / "b.gguf"))
    text = "Ab ab  <mask> <u> <s>z12345"
    assert written.encode(text, True, True) == Reference(model).encode(text, True, True)


def test_the_pre_is_found_by_what_a_pattern_does_and_not_by_its_text(tmp_path):
    respelled = Pattern(r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s+(?!\S)|\s")
    steps = (Split(Pattern(r"\p{Number}")), Split(respelled), ByteLevel())
    model = replace(load("gpt2-style"), pre_tokenizers=steps)
    converted(model, tmp_path / "a.gguf")
    assert dict(load(tmp_path / "a.gguf").origin.loader_settings)["pre"] == "smollm"
    assert prove(model, tmp_path / "a.gguf").ids == "equal"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("qwen2", r"pre is 'qwen2', would change the ids of '\\u0340' from \[.*NFC is gone.*add --lossy"),
        ("cl100k", r"'\\n ' from .* cut in different places"),
        (
            replace(model_of(bpe()), added_tokens=(AddedToken("<s>", 257, lstrip=True),)),
            "<s>' with special tokens recognised from",
        ),
    ],
)
def test_a_conversion_that_would_change_a_text_is_refused_with_that_text(tmp_path, model, message):
    with pytest.raises(InexpressibleError, match=message):
        convert(load(model), tmp_path / "a.gguf")
    with pytest.raises(InexpressibleError):
        save(load(model), tmp_path / "a.gguf")
    assert not (tmp_path / "a.gguf").exists()


def test_a_merge_list_with_byte_fallback_is_written_as_scores(tmp_path):
    written = converted(replace(load("llama2"), added_tokens=()), tmp_path / "a.gguf")
    assert dict(written.origin.loader_settings)["model"] == "llama"


def test_of_two_inexact_names_the_one_that_changes_fewer_entries_is_taken():
    # The pre `default` is as near by its split, but cuts between these two.
    model = replace(load("falcon"), algorithm=listed("` ,"), added_tokens=())
    assert nearest_gguf(model).pre == "falcon"


@pytest.mark.parametrize("write", [save, partial(convert, lossy=True)])
def test_a_file_with_weights_is_never_overwritten(tmp_path, write):
    weights = bpe()[:8] + struct.pack("<Q", 291) + bpe()[16:]
    with pytest.raises(ModelError, match="holds a model's weights"):
        write(load("r50k"), put(tmp_path / "model.gguf", weights))
    assert (tmp_path / "model.gguf").read_bytes() == weights


def test_a_score_that_32_bits_cannot_hold_is_refused(tmp_path):
    model = load("xlm-r-style")
    huge = replace(model.algorithm, scores=(*model.algorithm.scores[:-1], -1e300))
    with pytest.raises(InexpressibleError, match="32 bits"):
        save(replace(model, algorithm=huge), tmp_path / "a.gguf")
