"""What `prove` and `check` say that a conversion to GGUF has lost. The reference runs the file."""

from dataclasses import replace

import pytest

from equivalence import Reference, check, load, prove
from equivalence.formats.gguf.metadata import TOKENIZER, Type, Value, read_metadata, serialize
from equivalence.formats.gguf.pre import pre_table
from equivalence.formats.source import Source
from equivalence.model import AddedToken, Origin
from equivalence.model.normalizers import NormalForm, Normalize
from equivalence.proof.conversion import nearest_gguf


def converted(model, path, pre, **changes):
    """Converts as llama.cpp's converter does: it keeps the vocabulary, and names a split whether or not that fits."""
    fitting = {"normalizers": (), "pre_tokenizers": pre_table()["gpt-4o"].pre_tokenizers, "origin": Origin()}
    path.write_bytes(nearest_gguf(replace(model, **fitting | changes)).content)
    values = read_metadata(Source.open(path, "")).values
    path.write_bytes(serialize(values | {f"{TOKENIZER}pre": Value(Type.STRING, pre.encode())}))
    return path


def test_the_default_pre_is_one_finding(tmp_path):
    """https://github.com/ollama/ollama/issues/17698"""
    source, text, right = load("llama4"), "x = f(2023);", [120, 656, 421, 40, 1332, 51, 41, 59]
    assert Reference(source).encode(text) == right
    assert Reference(load(converted(source, tmp_path / "right.gguf", "llama4"))).encode(text) == right
    wrong = converted(source, tmp_path / "default.gguf", "default")
    assert Reference(load(wrong)).encode(text) != right
    (finding,) = check(source, f"reference on {wrong}", phases="fixtures").findings
    assert (finding.cause, finding.stage) == ("split-changed", "split")
    assert "pre is 'default', which selects another split" in finding.explanation


@pytest.mark.parametrize(
    ("source", "changes", "cause"),
    [
        (replace(load("gpt2-style"), normalizers=(Normalize(NormalForm.NFC),)), {}, "NFC is gone"),
        (
            replace(load("gpt2-style"), added_tokens=(AddedToken("<mask>", 5000, lstrip=True),)),
            {"added_tokens": (AddedToken("<mask>", 5000),)},
            "lstrip",
        ),
    ],
    ids=["nfc", "lstrip"],
)
def test_prove_names_what_was_lost(tmp_path, source, changes, cause):
    proof = prove(source, converted(source, tmp_path / "a.gguf", "gpt-2", **changes))
    assert proof.ids == "differ"
    assert [cause in line for line in proof.causes] == [True]
