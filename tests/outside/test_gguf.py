"""The vocabulary-only GGUFs of llama.cpp's own tests, with the ids that it expects."""

import pytest

from equivalence import Reference, load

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
