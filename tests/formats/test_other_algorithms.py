"""Reading and writing SentencePiece models, tekken.json, vocab.txt, and the other types of tokenizer.json."""

import codecs
import json
import shutil
import struct
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from random import Random

import pytest
from tokenizers import Tokenizer

from equivalence import check, formats, load
from equivalence.errors import InexpressibleError, ModelError
from equivalence.faults.model_changes import NAMES
from equivalence.formats import embedded, tekken, tokenizer_json
from equivalence.formats.character_maps import check_character_map
from equivalence.formats.fingerprint import fingerprint
from equivalence.formats.offer import offer
from equivalence.formats.sentencepiece import reader, schema
from equivalence.formats.source import Source
from equivalence.formats.tokenizer_json.numbers import read_number, written_number
from equivalence.reference import Reference
from equivalence.reference.character_map import character_map
from tools.character_maps import stored_map

TEXT = "Ab e\u0301\u0323 <s>  \ufb01\u4e2d uv pq\n"
VOCAB_TXT = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\n##b\n"


def content(name):
    return embedded.locate(name)[0].read_bytes()


def written(folder, files):
    for name, value in files.items():
        text = value if isinstance(value, bytes | str) else json.dumps(value)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def ids(model, text):
    return Reference(model).encode(text, special=True, wrap=True)


@pytest.mark.parametrize("name", ["tokenizer.model", "tokenizer.model.v3", "spm", "wrong.json"])
def test_a_sentencepiece_model_is_known_by_its_content(name, tmp_path):
    model = load(written(tmp_path, {name: content("t5-style")}) / name)
    assert fingerprint(model) == fingerprint(load("t5-style"))


def test_a_name_that_two_formats_share_goes_by_the_content(tmp_path):
    ranks = (embedded.FOLDER / "cl100k.tiktoken").read_bytes()
    written(
        tmp_path,
        {"tokenizer.model": ranks, "tekken.json": content("qwen2"), "a.json": content("tiny-tekken")},
    )
    found = [load(tmp_path / name, pattern="cl100k") for name in ("tokenizer.model", "tekken.json", "a.json")]
    assert [model.origin.format for model in found] == ["tiktoken", "tokenizer.json", "tekken"]


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("t5-style", "a.model"),
        ("tiny-scores", "a.model"),
        ("tiny-unigram", "a.model"),
        ("tiny-tekken", "tekken.json"),
    ],
)
def test_a_model_survives_its_own_format(name, file, tmp_path):
    formats.save(load(name), tmp_path / file)
    assert fingerprint(load(tmp_path / file)) == fingerprint(load(name))


@pytest.mark.parametrize(
    ("name", "forms"),
    [
        ("t5-style", {"sentencepiece"}),
        ("mistral-style", {"sentencepiece"}),
        ("xlm-r-style", {"tokenizer_json"}),
        ("bert-style", {"tokenizer_json"}),
        ("tiny-tekken", {"tekken", "tiktoken", "tokenizer_json"}),
    ],
)
def test_a_model_is_offered_only_in_the_forms_that_hold_it_exactly(name, forms):
    assert {form for form, value in offer(load(name)).items() if value} == {"model", *forms}


def test_scores_that_need_more_than_32_bits_are_not_written_as_sentencepiece(tmp_path):
    model = load("tiny-scores")
    finer = replace(model.algorithm, scores=tuple(score - 1e-9 for score in model.algorithm.scores))
    with pytest.raises(InexpressibleError, match="scores or settings"):
        formats.save(replace(model, algorithm=finer), tmp_path / "a.model")


def edited(change, name="tiny-scores"):
    message = schema.new_message()
    message.ParseFromString(content(name))
    change(message)
    return Source("m", message.SerializeToString())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.pieces.add(piece=b""), "is empty"),
        (lambda m: m.pieces.add(piece=b"a\0"), "holds NUL"),
        (lambda m: m.pieces.add(piece=b"\xff"), "not UTF-8"),
        (lambda m: m.pieces.add(piece=b"a" * 8000), "limit of 7,999"),
        (lambda m: m.pieces.add(piece=b"a"), "is piece 3 too"),
        (lambda m: m.pieces.add(piece=b"new", type=2), "2 pieces of the unknown type"),
        (lambda m: m.pieces.add(piece=b"new", type=9), "the type 9"),
        (lambda m: m.pieces.add(piece=b"new", type=6), "not spelled like"),
        (lambda m: m.pieces.add(piece=b"<0x00>", type=6), "byte_fallback is off"),
        (lambda m: m.pieces.add(piece=b"new", score=float("nan")), "the score nan"),
        (lambda m: setattr(m.trainer_spec, "byte_fallback", True), "needs 256"),
        (lambda m: setattr(m.trainer_spec, "model_type", schema.WORD), "type word is not implemented"),
        (lambda m: setattr(m.trainer_spec, "model_type", schema.CHARACTER), "a char model with"),
        (lambda m: setattr(m.normalizer_spec, "precompiled_charsmap", b"abcd"), "character map is cut short"),
    ],
)
def test_a_damaged_sentencepiece_model_is_refused_with_its_cause(change, cause):
    with pytest.raises(ModelError, match=cause):
        reader.read(edited(change))


def test_a_sentencepiece_model_that_ends_among_its_pieces_is_refused():
    whole = content("tiny-scores")
    for length in range(whole.index(b"gd") + 10):
        with pytest.raises(ModelError):
            reader.read(Source("m", whole[:length]))


@pytest.mark.parametrize(("pieces", "limit"), [(7 << 20, "2,097,152"), (17 << 20, "32 MiB")])
def test_a_sentencepiece_model_over_a_limit_is_refused_before_it_is_parsed(pieces, limit, monkeypatch):
    monkeypatch.delattr(schema, "new_message")
    with pytest.raises(ModelError, match=f"limit of {limit}"):
        reader.read(Source("m", b"\n\0" * pieces))


def test_a_char_model_is_read_as_sentencepiece_runs_it(tmp_path):
    def only_characters(message):
        del message.pieces[16:]
        message.pieces.add(piece=b"uv", type=4)
        message.trainer_spec.model_type = schema.CHARACTER

    written(tmp_path, {"char.model": edited(only_characters).content})
    assert check(tmp_path / "char.model", phases=["fixtures"]).passed


def damaged(original, random):
    changed = bytearray(original)
    for _ in range(random.choice((1, 1, 2, 6))):
        at = random.randrange(len(changed))
        changed[at : at + random.choice((1, 1, 1, 0, 5))] = random.choice(
            (bytes([changed[at] ^ 1 << random.randrange(8)]), random.randbytes(1), b"9", b"")
        )
    return bytes(changed)


@pytest.mark.parametrize(
    "name", ["tiny-scores", "tiny-unigram", "tiny-tekken", "tiny-wordpiece", "tiny-unigram-json", "vocab.txt"]
)
def test_a_fuzzed_file_is_refused_or_works(name, tmp_path):
    original = VOCAB_TXT.encode() if name == "vocab.txt" else content(name)
    path = tmp_path / (name if name == "vocab.txt" else embedded.locate(name)[0].name)
    random, loaded = Random(0), 0
    for _ in range(200):
        path.write_bytes(damaged(original, random))
        with suppress(ModelError):
            reference = Reference(load(path))
            reference.decode(reference.encode(TEXT, special=True))
            loaded += 1
    assert 0 < loaded < 200


def test_a_fuzzed_character_map_is_refused_or_matches_exactly_its_rules():
    original = stored_map({"a": "b", "ab": "", "e\u0301": "\xe9", "\u4e2d": " ", "\U0001f600": "x"})
    used = [at for at in range(4, 1028, 4) if original[at : at + 4] != b"\0\0\0\x80"]
    random, changed_rules = Random(0), 0
    for _ in range(1500):
        stored = bytearray(original)
        at = (
            random.choice(used) + random.randrange(4)
            if random.random() < 0.9
            else random.randrange(len(stored))
        )
        stored[at] ^= 1 << random.randrange(8)
        with suppress(ModelError):
            check_character_map(Source("m", b""), bytes(stored), "map")
            rules = character_map(bytes(stored))
            listed = dict(islice(rules.rules(), 1000))
            changed_rules += listed != dict(character_map(original).rules())
            for text in (*listed, "abc", "e\u0301\u0301", "\0"):
                expected = [(n, listed[text[:n]]) for n in range(1, len(text) + 1) if text[:n] in listed]
                assert list(rules.matches(text)) == expected
    assert changed_rules > 50


def test_a_character_map_with_a_loop_is_refused():
    units = [1 << 31] * 256
    units[0], units[1 ^ 97] = 1 << 10, 97 << 10 | 0x100 | 97
    with pytest.raises(ModelError, match="has a loop"):
        check_character_map(Source("m", b""), struct.pack("<257I", 1024, *units) + b"\0", "map")


def test_a_score_is_read_and_written_to_the_bit_as_tokenizers_reads_it():
    random = Random(0)
    texts = [repr(-random.random() * 10 ** random.randint(-3, 3)) for _ in range(300)]
    texts += ["-0.0", "1e-320", "-3.14159265358979323846264338", "12.5E+3"]
    vocab = ",".join(f'["t{n}",{text}]' for n, text in enumerate(texts))
    document = (
        '{"version":"1.0","added_tokens":[],"model":{"type":"Unigram","unk_id":0,"vocab":[' + vocab + "]}}"
    )
    theirs = [score for _, score in json.loads(Tokenizer.from_str(document).to_str())["model"]["vocab"]]
    model = tokenizer_json.read(document.encode(), "m")
    assert list(model.algorithm.scores) == theirs != [*map(float, texts)]
    assert tokenizer_json.read(tokenizer_json.write(model), "m").algorithm.scores == model.algorithm.scores
    assert read_number(repr(written_number(-1.5))) == -1.5


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("tiny-unigram-json", {"unk_id": 9999}, "only 268 entries"),
        ("tiny-unigram-json", {"vocab": [["a", "1"]]}, "model.vocab: Expected `float`"),
        ("tiny-unigram-json", {"vocab": []}, "found none"),
        ("tiny-wordpiece", {"continuing_subword_prefix": None}, "'continuing_subword_prefix' is missing"),
        ("tiny-wordlevel", {"vocab": {"a": -1}}, "the id of 'a' is -1"),
    ],
)
def test_a_damaged_model_object_is_refused_with_its_cause(name, change, cause):
    document = json.loads(content(name))
    document["model"] |= change
    with pytest.raises(ModelError, match=cause):
        tokenizer_json.read(json.dumps(document).encode(), name)


def test_tekken_decodes_its_special_tokens_and_names_them_if_the_file_does_not():
    assert Reference(load("tiny-tekken")).decode([1, 101, 3]) == "<s>a[INST]"
    document = json.loads(content("tiny-tekken"))
    del document["special_tokens"]
    document["config"] |= {"default_num_special_tokens": 30, "default_vocab_size": 290}
    reference = Reference(tekken.read(Source("m", json.dumps(document).encode())))
    assert reference.decode([19, 20, *reference.encode("xy")]) == "[TOOL_CONTENT]<SPECIAL_20>xy"
    assert reference.encode("xy") == [289]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d["config"].update(default_vocab_size=999), "room for 995 ranks"),
        (lambda d: d["config"].update(default_num_special_tokens=3), "for 4 special tokens"),
        (lambda d: d["config"].update(pattern="("), "config.pattern"),
        (lambda d: d["config"].update(version="v11") or d.pop("special_tokens"), "must list"),
        (lambda d: d["vocab"].pop(7), "count up from 0"),
        (lambda d: d["vocab"][0].update(token_bytes="YQ=="), "the bytes in order"),
        (lambda d: d["vocab"][256].update(token_bytes="YQ=="), "has rank 97 too"),
        (lambda d: d["vocab"][256].update(token_bytes="?"), "base64"),
        (lambda d: d["special_tokens"][0].update(token_str="<s>"), "same text"),
    ],
)
def test_a_damaged_tekken_json_is_refused_with_its_cause(change, cause):
    document = json.loads(content("tiny-tekken"))
    change(document)
    with pytest.raises(ModelError, match=cause):
        tekken.read(Source("m", json.dumps(document).encode()))


@pytest.mark.parametrize(
    "saved",
    [
        VOCAB_TXT.replace("\n", "\r\n"),
        codecs.BOM_UTF8.decode() + VOCAB_TXT,
        VOCAB_TXT + "\n\n",
        VOCAB_TXT[:-1],
    ],
)
def test_a_vocab_txt_as_editors_save_it_is_the_same_model(saved, tmp_path):
    assert ids(load(written(tmp_path, {"vocab.txt": saved})), "Ab [MASK] x") == [2, 5, 6, 4, 1, 3]


def test_a_vocab_txt_is_lowercased_as_its_folder_says_or_alone_as_its_entries_suggest(tmp_path):
    written(tmp_path, {"vocab.txt": VOCAB_TXT + "A\n"})
    assert (ids(load(tmp_path / "vocab.txt"), "A"), ids(load(tmp_path), "A")) == ([2, 7, 3], [2, 5, 3])
    written(tmp_path, {"tokenizer_config.json": {"do_lower_case": False}, "added_tokens.json": {"<x>": 8}})
    assert ids(load(tmp_path), "A<x>") == [2, 7, 8, 3]
    assert check(tmp_path, phases=["specials"]).passed


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"vocab.txt": "a\nb \nc\n"}, "line 2: it ends in white space"),
        ({"vocab.txt": "a 10\nb 7\n"}, "several fields"),
        (
            {"vocab.txt": VOCAB_TXT, "tokenizer_config.json": {"tokenizer_class": "EsmTokenizer"}},
            "tokenizer class",
        ),
    ],
)
def test_a_vocab_txt_that_loaders_read_in_other_ways_is_refused(files, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        load(written(tmp_path, files))


@pytest.mark.parametrize(
    ("settings", "text", "tokens"),
    [
        ({}, "a</s>a", "\u2581a < /s > a"),
        ({"tokenizer_class": "LlamaTokenizer"}, "a</s>a", "<s> \u2581a </s> \u2581a"),
        ({"tokenizer_class": "LlamaTokenizer", "legacy": False}, "a</s>a", "<s> \u2581a </s> a"),
        ({"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False, "add_bos_token": False}, "a", "a"),
        ({"added_tokens_decoder": {"1162": {"content": "<x>"}}}, "a<x>", "\u2581a <x>"),
    ],
)
def test_side_files_apply_to_a_sentencepiece_model(settings, text, tokens, tmp_path):
    model = load(
        written(tmp_path, {"tokenizer.model": content("mistral-style"), "tokenizer_config.json": settings})
    )
    reference = Reference(model)
    assert b" ".join(map(reference.token_bytes, ids(model, text))).decode() == tokens


def test_t5_adds_sentinels_and_xlm_roberta_shifts_ids(tmp_path):
    size, (alone,) = len(load("t5-style").tokens), ids(load("t5-style"), "a")
    written(tmp_path, {"spiece.model": content("t5-style"), "config.json": {"model_type": "t5"}})
    assert ids(load(tmp_path), "<extra_id_0>a<extra_id_99>") == [size + 99, alone, size, 1]
    written(tmp_path, {"config.json": {"model_type": "xlm-roberta"}})
    assert ids(load(tmp_path), "a <mask>") == [0, alone + 1, size + 1, 2]


def test_a_folder_with_only_a_tekken_json_is_that_model(tmp_path):
    assert fingerprint(load(written(tmp_path, {"tekken.json": content("tiny-tekken")}))) == fingerprint(
        load("tiny-tekken")
    )


def test_sentencepiece_gets_its_own_file_of_a_folder_and_is_not_asked_for_special_tokens(tmp_path):
    written(tmp_path, {"spiece.model": content("t5-style"), "config.json": {"model_type": "t5"}})
    report = check(tmp_path, "sentencepiece", phases=["fixtures"])
    assert report.passed and {"special", "wrap"} <= {gap.name for gap in report.gaps}
    shutil.copy(Path(embedded.locate("xlm-r-style")[0]), tmp_path / "tokenizer.json")
    findings = check(tmp_path, "sentencepiece", phases=["fixtures"]).findings
    assert findings and all(finding.cause in NAMES for finding in findings)
