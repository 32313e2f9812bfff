import json
from dataclasses import replace
from typing import get_args

import pytest
from tokenizers import Tokenizer

from equivalence.errors import ModelError
from equivalence.formats import embedded, load, tokenizer_json
from equivalence.formats.fingerprint import fingerprint
from equivalence.formats.tokenizer_json.steps import STAGES
from equivalence.model import decoders, normalizers, pre_tokenizers
from equivalence.reference import Reference
from tests.formats.builders import (
    BYTE_LEVEL,
    BYTES_ONLY,
    added,
    document,
    put,
    read,
    sequence,
    split,
    tokenizers_from,
)

TEXTS = ["", "abc ab", "  The 12345 caf\u00e9's\n\n\u4e2d\u6587 <s>a-b, ok. "]
METASPACE = {"type": "Metaspace", "replacement": "_", "prepend_scheme": "always", "split": True}
DIGITS = {"type": "Digits", "individual_digits": False}
BERT = {"type": "BertProcessing", "cls": ["a", 7], "sep": ["b", 8]}
TEXT = {"Sequence": {"id": "A", "type_id": 0}}


def template(*single):
    pair = [TEXT, {"Sequence": {"id": "B", "type_id": 1}}]
    return {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": {}}


def test_every_step_of_the_model_has_a_spelling():
    records = {*get_args(normalizers.Normalizer | pre_tokenizers.PreTokenizer | decoders.Decoder)}
    assert records - {step.record for stage in STAGES for step in stage.steps} == {
        pre_tokenizers.SplitBytes,
        normalizers.SentencePiece,
        decoders.SentencePiece,
    }


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in embedded.names()
        if embedded.locate(name)[0].suffix == ".json" and name != "tiny-tekken"
    ],
)
def test_a_model_survives_our_writer_and_the_engines(name):
    model = load(name)
    written = tokenizer_json.write(model)
    assert fingerprint(tokenizer_json.read(written, name)) == fingerprint(model)
    if not model.quirks:
        saved = Tokenizer.from_str(written.decode()).to_str()
        assert json.loads(saved)["version"] == "2.0"
        ours, again = Reference(model), Reference(tokenizer_json.read(saved.encode(), name))
        for text in TEXTS:
            ids = ours.encode(text, special=True, wrap=True)
            assert again.encode(text, special=True, wrap=True) == ids
            assert again.decode(ids) == ours.decode(ids)


@pytest.mark.parametrize(
    ("piece_normalizer", "pre_tokenizer"),
    [
        ({"type": "PrefixSpace"}, split({"pattern": "b", "syntax": "oniguruma"})),
        ({"type": "PrefixSpace"}, None),
        (
            {"type": "Metaspace", "replacement": "_", "prepend": "first", "whitespace_match": "only_space"},
            DIGITS,
        ),
        (None, split({"pattern": r"\d{1,3}+", "syntax": "fancy_regex"})),
        (None, split({"pattern": r"\d{1,3}+", "syntax": "oniguruma"})),
    ],
)
def test_format_two_means_what_the_engine_makes_of_it(piece_normalizer, pre_tokenizer):
    fields = document(["a b", "3 4"], model={"byte_level": True}, version="2.0", added_tokens=[added("<s>")])
    fields |= {"piece_normalizer": piece_normalizer, "pre_tokenizer": pre_tokenizer}
    fields["model"]["merges"] = [["a", "b"], ["3", "4"]]
    engine, reference = tokenizers_from(json.dumps(fields)), Reference(read(fields))
    assert [reference.encode(text, special=True) for text in TEXTS] == [engine.encode(t).ids for t in TEXTS]


def test_merges_are_strings_or_pairs():
    strings = document(model={"merges": ["#version: 0.2", "a b", "ab c"]})
    pairs = document(model={"merges": [["a", "b"], ["ab", "c"]]})
    assert (
        read(strings).as_bpe().listed_merges
        == read(pairs).as_bpe().listed_merges
        == ((b"a", b"b"), (b"ab", b"c"))
    )


def test_added_tokens_get_the_engines_ids_and_not_the_declared_ones():
    tokens = [
        added("<s>", 900),
        added("", 5),
        added("ab", 901),
        added("<t>", 1),
        added("<s>", 2, lstrip=True),
    ]
    fields = document(added_tokens=tokens)
    model = read(fields)
    ids = Reference(model).encode(" <s>ab<t>", special=True)
    assert ids == tokenizers_from(json.dumps(fields)).encode(" <s>ab<t>").ids == [258, 256, 259]
    assert "'<s>' is 258, not 2" in model.origin.notes[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"normaliser": None}, "'normaliser' at its top level. Did you mean 'normalizer'"),
        ({"normalizer": {"type": "Soundex"}}, "normalizer: the type 'Soundex'"),
        ({"pre_tokenizer": sequence({"type": "Digit"})}, r"pretokenizers\[0\]: the type 'Digit'"),
        ({"normalizer": {"prepend": "a"}, "post_processor": BERT | BYTE_LEVEL}, "0.23's reading of post_pro"),
        ({"normalizer": {"prepend": "a"}, "model": {"fuse_unk": 1}}, "no release of tokenizers loads"),
        ({"pre_tokenizer": split("a", "Apart")}, "pre_tokenizer.behavior: .*'Apart'"),
        ({"pre_tokenizer": split("(a")}, "pre_tokenizer.pattern: "),
        ({"pre_tokenizer": split(r"\<a")}, "pre_tokenizer.pattern: "),
        ({"pre_tokenizer": METASPACE | {"add_prefix_space": False}}, "must be 'never'"),
        ({"decoder": {"type": "Strip"}}, "decoder: the field 'content' is missing"),
        ({"post_processor": {"type": "Custom"}}, "the type 'Custom'"),
        ({"post_processor": template(TEXT, TEXT)}, "2 times"),
        ({"post_processor": template({"SpecialToken": {"id": "<s>"}}, TEXT)}, "'<s>' is not among"),
        ({"version": "3.0"}, "format '3.0'"),
        ({"model": {"type": "Morfessor"}}, "the type 'Morfessor' is not one of BPE"),
        ({"model": {"dropout": 0.1}}, "dropout is 0.1, which makes the tokens random"),
        ({"model": {"merges": ["a b", "x y"]}}, r"merges\[1\]: .* needs 'xy'"),
        ({"model": {"merges": ["a b c"]}}, r"merges\[0\]: expected two tokens"),
        ({"model": {"vocab": {"a": -1}}}, "the id of 'a' is -1"),
        (
            {"model": {"unk_token": "??"}, "pre_tokenizer": {"type": "Digits"}},
            "no release of tokenizers loads",
        ),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(changes, message):
    with pytest.raises(ModelError, match=message):
        read(document(**changes))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"pre_tokenizer": sequence(DIGITS, BYTE_LEVEL | {"add_prefix_space": True})}, "add_prefix_space"),
        ({"pre_tokenizer": sequence(BYTE_LEVEL, split("-"))}, "Split after ByteLevel"),
        ({"pre_tokenizer": sequence(BYTE_LEVEL, DIGITS), "entries": ["ab", "abc", "1\u00b2"]}, "would cut"),
        ({"pre_tokenizer": sequence(BYTE_LEVEL, DIGITS), "model": {"end_of_word_suffix": ""}}, "suffix"),
        ({"pre_tokenizer": sequence(sequence(BYTES_ONLY))}, "nested"),
        ({"pre_tokenizer": sequence(DIGITS, METASPACE)}, "Metaspace after Digits"),
        ({"pre_tokenizer": sequence({"type": "WhitespaceSplit"}, METASPACE | {"split": False})}, "unless"),
        ({"pre_tokenizer": split("a") | {"pattern": {"String": ""}}}, "empty String"),
        ({"pre_tokenizer": {"type": "FixedLength"}}, "length"),
        ({"normalizer": {"prepend": "a"}}, "a Prepend step with no type"),
        ({"decoder": {"type": "BPE", "suffix": "a"}}, "a BPEDecoder step with the type 'BPE'"),
        ({"pre_tokenizer": split(r"a\0")}, "the pattern at"),
        ({"post_processor": {"type": "Sequence", "processors": []}}, "empty Sequence"),
        ({"post_processor": {"type": "Sequence", "processors": [BERT, BERT]}}, "two post-processors"),
        ({"post_processor": template(TEXT) | {"pair": []}}, "pairs"),
        ({"model": {"unk_token": "??"}, "pre_tokenizer": None}, "unk_token"),
        ({"model": {"continuing_subword_prefix": "#", "merges": ["a b"]}}, "lacks the continuing prefix"),
        (
            {"model": {"byte_fallback": True}, "merges": [], "entries": ["<0x80>"], "pre_tokenizer": None},
            "<0x00>",
        ),
    ],
)
def test_a_file_that_only_0_23_loads_has_its_rules(tmp_path, changes, reason):
    path = put(tmp_path / "t.json", document(**changes))
    with pytest.raises(ValueError):
        tokenizers_from(path.read_text())
    model = load(path)
    assert model.quirks and model.unicode.normal_forms == 9
    assert reason in model.origin.notes[0]
    assert [f"tokenizers {release}" for release, _ in model.origin.refusals] == ["tokenizers 1.0"]


@pytest.mark.parametrize(
    ("changes", "releases"),
    [
        ({"pre_tokenizer": sequence(BYTE_LEVEL, DIGITS, split("[0-9][0-9]"))}, []),
        ({"model": {"byte_fallback": True}, "merges": [], "entries": ["<0x80>"]}, []),
        ({"post_processor": {"type": "Sequence", "processors": [BERT, template(TEXT)]}}, []),
        ({"model": {"unk_token": "??"}}, []),
        ({"model": {"merges": ["a b", ["ab", "c"]]}}, ["tokenizers 0.23"]),
        ({"pre_tokenizer": {"type": "Digits"}}, ["tokenizers 0.23"]),
        *(({"pre_tokenizer": split(p)}, ["tokenizers 0.23"]) for p in ("(?s:.)", "(?P<n>a)", r"\p{sc=Han}")),
    ],
)
def test_a_file_that_1_0_loads_has_its_rules(tmp_path, changes, releases):
    path = put(tmp_path / "t.json", document(**changes))
    tokenizers_from(path.read_text())
    assert not load(path).quirks
    assert [f"tokenizers {release}" for release, _ in load(path).origin.refusals] == releases


def test_an_unknown_token_outside_the_byte_alphabet_is_refused_only_if_it_can_be_needed():
    unknown = "<\uff5c?>"
    whole = read(document(entries=["ab", "abc", unknown], model={"unk_token": unknown}))
    assert Reference(whole).encode("abc") == [257]
    with pytest.raises(ModelError, match="outside the byte alphabet"):
        read(document(model={"vocab": {"a": 0, unknown: 1}, "merges": [], "unk_token": unknown}))


def test_prefix_and_suffix_ids_are_written_as_a_template():
    model = replace(read(document()), prefix_ids=(7, 7), suffix_ids=(9,))
    assert tokenizers_from(tokenizer_json.write(model).decode()).encode("ab").ids == [7, 7, 256, 9]
