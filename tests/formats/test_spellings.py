"""A tokenizer.json is read in every spelling that tokenizers reads, and written in the most widely read one."""

import json
from contextlib import nullcontext
from dataclasses import replace

import pytest

from equivalence.errors import InexpressibleError, ModelError
from equivalence.formats import bpe_cpp, embedded, load, tokenizer_json
from equivalence.formats.fingerprint import fingerprint
from equivalence.model import Bpe, ByList, Model
from equivalence.model.pre_tokenizers import SplitBytes
from equivalence.proof.lint import lint
from equivalence.reference import Reference
from tests.formats.builders import BYTE_LEVEL, added, document, put, read, sequence, split, tokenizers_from

A, B = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
FULL = document(
    added_tokens=[added("<s>", 258)],
    normalizer={"type": "Sequence", "normalizers": [{"type": "Lowercase"}]},
    pre_tokenizer=sequence(split("c"), BYTE_LEVEL),
    post_processor={
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, A],
        "pair": [A, B],
        "special_tokens": {"<s>": {"id": "<s>", "ids": [258], "tokens": ["<s>"]}},
    },
    decoder=dict(BYTE_LEVEL),
)


def objects(value, path=()):
    """The path of each object below the top level whose keys are fields."""
    if isinstance(value, dict) and path and path[-1] not in ("vocab", "special_tokens"):
        yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from objects(value[key], (*path, key))


def changed(path, **fields):
    whole = part = json.loads(json.dumps(FULL))
    for key in path:
        part = part[key]
    part.update(fields)
    return whole


def engine_loads_alike(fields):
    text = "ABc abc<s> \xe9"
    ours = Reference(read(fields)).encode(text, special=True, wrap=True)
    return ours == list(tokenizers_from(json.dumps(fields)).encode(text).ids)


@pytest.mark.parametrize("path", list(objects(FULL)), ids=str)
def test_an_unknown_field_changes_nothing_and_is_noted(path):
    fields = changed(path, extra={"type": "NFC"})
    assert fingerprint(read(fields)) == fingerprint(read(FULL))
    [note] = read(fields).origin.notes
    assert f"ignores the field 'extra' in {path[0]}" in note


@pytest.mark.parametrize(
    "fields",
    [
        changed(["post_processor"], add_prefix_space=True, trim_offsets=False, use_regex=True),
        changed(["normalizer"], pattern=3),
        changed(["added_tokens", 0], control=True, __type="AddedToken"),
        changed(["model"], byte_level=False, unk_id=0),
    ],
)
def test_fields_of_another_kind_of_step_are_ignored_as_by_the_engine(fields):
    assert fingerprint(read(fields)) == fingerprint(read(FULL))
    assert engine_loads_alike(fields)


@pytest.mark.parametrize(
    "fields",
    [
        changed(["model"], ignore_merges="true", unk_token=False),
        changed(["added_tokens", 0], id=258.0),
        changed(["model", "vocab"], a=97.0),
        changed(["pre_tokenizer", "pretokenizers", 1], use_regex=0),
        changed(["pre_tokenizer", "pretokenizers", 0], invert=None),
        changed(["pre_tokenizer", "pretokenizers", 0, "pattern"], flags="i"),
    ],
)
def test_spellings_that_only_1_0_reads_load_and_name_the_release_that_refuses_them(tmp_path, fields):
    model = load(put(tmp_path / "t.json", fields))
    assert fingerprint(model) == fingerprint(read(FULL))
    assert {f"tokenizers {release}" for release, _ in model.origin.refusals} == {"tokenizers 0.23"}


def test_lint_warns_once_of_a_field_that_is_ignored_in_many_places(tmp_path):
    fields = changed(["model"], ignore_merge=True)
    fields["added_tokens"] = [added(f"<{i}>", 258 + i, note="") for i in range(50)]
    result = lint(put(tmp_path / "t.json", fields))
    assert result.exit_status == 0
    assert [defect.message for defect in result.defects] == [
        "tokenizers ignores the field 'ignore_merge' in model. Did you mean 'ignore_merges'?",
        "tokenizers ignores the field 'note' in added_tokens",
    ]


@pytest.mark.parametrize(
    ("left", "written"), [("a", ["a b"]), ("a ", [["a ", "b"]]), ("#version", [["#version", "b"]])]
)
def test_merges_are_written_as_strings_wherever_that_is_exact(left, written):
    tokens = [left.encode(), b"b", left.encode() + b"b"]
    bpe = Bpe({token: i for i, token in enumerate(tokens)}, ByList((tuple(tokens[:2]),)), byte_level=False)
    content = tokenizer_json.write(Model("m", bpe))
    assert json.loads(content)["model"]["merges"] == written
    assert tokenizer_json.read(content, "m").as_bpe().listed_merges == bpe.listed_merges


def test_embedded_models_have_merges_that_old_releases_read_but_for_one():
    paths = [path for path, _ in map(embedded.locate, embedded.names()) if path.suffix == ".json"]
    merges = {path.stem: json.loads(path.read_bytes()).get("model", {}).get("merges") for path in paths}
    pairs = {name: listed for name, listed in merges.items() if listed and isinstance(listed[0], list)}
    assert [name for name in pairs if not any(" " in a + b for a, b in pairs[name])] == ["tiny-merges"]


def test_a_bpe_cpp_merge_across_a_split_byte_is_neither_read_nor_written(tmp_path):
    path = put(tmp_path / "m.bpe", b" ,\n258\n32 98\n97 256\n")
    with pytest.raises(ModelError, match=r"'a' \+ ' b' \(id 257\) crosses the cut before the split byte ' '"):
        load(path)
    assert ("crossing-merge", "a b") in [(found.kind, found.example) for found in lint(path).defects]
    sound = load(put(path, b",\n258\n32 98\n97 256\n"))
    assert Reference(sound).encode("a b") == [257]
    with pytest.raises(InexpressibleError, match="crosses the cut"):
        bpe_cpp.serialize(replace(sound, pre_tokenizers=(SplitBytes(b" "),)))


def test_lint_does_not_need_to_read_a_file_twice(tmp_path):
    path = put(tmp_path / "t.json", changed(["added_tokens", 0], id=258.0))
    model = load(path)
    path.write_bytes(b"")  # As a pipe is, once it has been read.
    assert "release" in lint(model).meanings


TRUNCATION = {"max_length": 8, "strategy": "LongestFirst", "stride": 0}
PADDING = {"strategy": {"Fixed": 8}, "direction": "Left", "pad_id": 0, "pad_type_id": 0, "pad_token": "a"}


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"truncation": TRUNCATION, "padding": PADDING}, 0),
        ({"truncation": {"max_length": 8}}, 1),
        ({"truncation": TRUNCATION | {"strategy": "longest_first"}}, 1),
        ({"padding": PADDING | {"pad_id": -1}}, 1),
        ({"added_tokens": None}, 1),
    ],
)
def test_lint_fails_a_file_that_no_release_loads(tmp_path, fields, status):
    path = put(tmp_path / "t.json", FULL | fields)
    assert lint(path).exit_status == status
    with pytest.raises(ValueError) if status else nullcontext():
        tokenizers_from(path.read_text())


@pytest.mark.parametrize(
    "parts",
    [
        {"pre_tokenizer": sequence(split("c", behavior=1), BYTE_LEVEL)},
        {
            "post_processor": {
                "type": "RobertaProcessing",
                "cls": ["a", 97],
                "sep": ["b", 98],
                "trim_offsets": 1,
            }
        },
    ],
)
def test_an_optional_field_of_the_wrong_type_gets_its_default_as_in_1_0(parts):
    fields = document(**parts)
    (ids,) = tokenizers_from(json.dumps(fields)).encode_batch(["abcab"])
    assert Reference(read(fields)).encode("abcab", wrap=True) == list(ids.ids)
