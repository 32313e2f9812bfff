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


def located(data, name):
    return name if name.startswith("hf:") else data / name


T5, XLM_R, BERT = (
    "hf:google-t5/t5-small",
    "hf:FacebookAI/xlm-roberta-base",
    "hf:google-bert/bert-base-uncased",
)


@pytest.mark.parametrize(
    ("a", "b", "ordinary", "cause"),
    [
        ("tokenizers/gpt2.json", "gguf/ggml-vocab-gpt-2.gguf", "equal", None),
        ("tokenizers/qwen2.json", "gguf/ggml-vocab-qwen2.gguf", "differ", "NFC is gone"),
        ("tokenizers/phi3.json", "gguf/ggml-vocab-phi-3.gguf", "equal", "New added tokens: '[PAD32011]'"),
        (
            "sentencepiece/llama2.model",
            "gguf/ggml-vocab-llama-spm.gguf",
            "equal",
            "New added tokens: '<s>'",
        ),
        ("sentencepiece/llama2.model", "tokenizers/phi3.json", "differ", "New added tokens: '</s>'"),
        (
            "sentencepiece/t5-small.model",
            "gguf/t5-small.gguf",
            "differ",
            "Rounding of sums: sentencepiece -> llama.cpp",
        ),
        (
            f"{XLM_R}/sentencepiece.bpe.model",
            f"{XLM_R}/tokenizer.json",
            "differ",
            "Every id but 3 is 1 higher",
        ),
        (
            f"{T5}/tokenizer.json",
            "hf:google/flan-t5-small/tokenizer.json",
            "differ",
            "The WhitespaceSplit step is gone",
        ),
        (f"{BERT}/vocab.txt", f"{BERT}/tokenizer.json", "equal", None),
        (f"{BERT}/tokenizer.json", "gguf/ggml-vocab-bert-bge.gguf", "differ", "Longest word: 100 -> none"),
    ],
)
def test_published_conversions_get_a_verdict_and_its_cause(data, a, b, ordinary, cause):
    proof = prove(located(data, a), located(data, b))
    assert (proof.ordinary_ids, proof.ids) == (ordinary, "differ" if cause else "equal")
    assert proof.causes == [cause] * bool(cause)
    assert "undecided" not in (proof.pieces, proof.decoding)


def test_the_merge_list_of_phi3_is_the_scores_of_llama2(data):
    without_added = replace(formats.load(data / "tokenizers/phi3.json"), added_tokens=())
    assert prove(data / "sentencepiece/llama2.model", without_added).ids == "equal"


@pytest.mark.parametrize(
    "name",
    [
        *(f"sentencepiece/{name}.model" for name in ("llama2", "mistral-v3", "t5-small")),
        T5,
        BERT,
        "hf:FacebookAI/roberta-base",
    ],
)
def test_published_placeholders_are_no_errors(data, name):
    assert lint(located(data, name)).exit_status == 0
