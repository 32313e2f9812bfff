"""`prove` and `lint` on published tokenizers."""

from collections import Counter
from dataclasses import replace

import pytest

from equivalence import formats
from equivalence.model import ByList
from equivalence.proof import prove
from equivalence.proof.lint import lint


def test_r50k_base_is_gpt2(data):
    proof = prove(data / "openai/r50k_base.tiktoken", data / "tokenizers/gpt2.json")
    assert (proof.pieces, proof.ids) == ("equal", "equal")


def test_cl100k_gives_the_same_ids_under_the_llama3_pattern(data):
    cl100k = formats.load(data / "openai/cl100k_base.tiktoken")

    def under(pattern):
        return replace(cl100k, pre_tokenizers=formats.load(f"regex:{pattern}").pre_tokenizers)

    proof = prove(cl100k, under("llama3"))
    assert (proof.pieces, proof.ids, proof.text) == ("differ", "equal", "\n ")
    assert prove(cl100k, under("qwen2")).ids == "differ"


def test_o200k_base_equals_its_conversion_but_not_after_losing_a_merge(data, tmp_path):
    o200k = formats.load(data / "openai/o200k_base.tiktoken")
    formats.save(o200k, tmp_path / "o200k.json")
    converted = formats.load(tmp_path / "o200k.json")
    assert prove(o200k, converted).ids == "equal"
    assert (
        prove(
            o200k,
            replace(
                converted,
                algorithm=replace(converted.as_bpe(), order=ByList(converted.as_bpe().listed_merges[:-1])),
            ),
        ).ids
        == "differ"
    )


@pytest.mark.parametrize(
    ("file", "errors"),
    [
        *(
            (f"tokenizers/{name}.json", {})
            for name in ("clip", "deepseek-v3", "gpt-neox", "gpt2", "phi3", "qwen2")
        ),
        ("tokenizers/falcon.json", {"missing-byte": 15}),
        ("tokenizers/damaged-llama2.json", {"damaged-merge": 3}),
        ("bpe-cpp/moby-dick-2048.bpe", {}),
        ("openai/cl100k_base.ttkb", {}),
        ("openai/o200k_base.tiktoken", {}),
    ],
)
def test_lint_finds_errors_only_where_text_is_lost_or_the_file_is_damaged(data, file, errors):
    assert Counter(defect.kind for defect in lint(data / file).defects if defect.level == "error") == errors
