"""The vocabulary-only GGUFs of llama.cpp's own tests, with the ids that it expects."""

import pytest

from equivalence import Reference, check, load, prove
from tests.subjects.test_llama_cpp import needs_llama_cpp

VOCABULARIES = ["bert-bge", "deepseek-coder", "falcon", "gpt-2", "llama-spm", "phi-3", "qwen2"]


@pytest.mark.parametrize("name", VOCABULARIES)
def test_the_reference_gives_the_expected_ids(data, name):
    path = data / "gguf" / f"ggml-vocab-{name}.gguf"
    texts = path.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    expected = [
        list(map(int, line.split())) for line in path.with_suffix(".gguf.out").read_text().splitlines()
    ]
    assert len(texts) == 46
    assert list(map(Reference(load(path)).encode, texts)) == expected


def test_a_faithful_gguf_is_proved_equal_and_a_lossy_one_is_not(data):
    assert prove(data / "gguf/ggml-vocab-gpt-2.gguf", data / "tokenizers/gpt2.json").ids == "equal"
    assert (
        prove(data / "gguf/ggml-vocab-llama-spm.gguf", data / "sentencepiece/llama2.model").ordinary_ids
        == "equal"
    )
    assert prove(data / "tokenizers/qwen2.json", data / "gguf/ggml-vocab-qwen2.gguf").causes == [
        "NFC is gone"
    ]


@needs_llama_cpp
@pytest.mark.parametrize(
    ("model", "subject", "phase", "found"),
    [
        ("tokenizers/qwen2.json", "gguf/ggml-vocab-qwen2.gguf", "fixtures", "NFC is gone."),
        ("tokenizers/falcon.json", "gguf/ggml-vocab-falcon.gguf", "sizes", "overflows the stack"),
        ("gguf/ggml-vocab-bert-bge.gguf", "gguf/ggml-vocab-bert-bge.gguf", "fixtures", "a Korean syllable"),
    ],
)
def test_a_check_finds_and_names_what_llama_cpp_changes(data, model, subject, phase, found):
    report = check(data / model, data / subject, phases=phase)
    assert any(found in finding.explanation for finding in report.findings if not finding.known)


@needs_llama_cpp
@pytest.mark.parametrize("name", ["ggml-vocab-gpt-2", "ggml-vocab-phi-3", "t5-small"])
def test_llama_cpp_passes_on_its_own_file(data, name):
    # Under Phi-3, one difference takes two known faults, and must not stop the run as a new one.
    assert check(data / "gguf" / f"{name}.gguf", "llama.cpp", fail_fast=True).passed
