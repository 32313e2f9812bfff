"""The compiled tables of real vocabularies, which are far larger than any that the other tests build."""

import pytest

from equivalence.fast import FastEncoder
from equivalence.formats import load
from equivalence.inputs.corpus import read_documents
from equivalence.reference import Reference

MODELS = [
    "openai/o200k_base.tiktoken",
    *(f"tokenizers/{name}.json" for name in ("clip", "deepseek-v3", "falcon", "gpt-neox", "phi3", "qwen2")),
    *(f"sentencepiece/{name}.model" for name in ("botchan_en_bpe_1000", "llama2", "mistral-v3", "t5-small")),
]


@pytest.mark.parametrize("name", MODELS)
def test_a_published_model_is_compiled_and_gives_the_ids_of_the_reference(data, name):
    model = load(data / name)
    fast, reference = FastEncoder(model), Reference(model)
    text = (data / "corpora/udhr_all.txt").read_text(encoding="utf-8")
    texts = [text[start : start + 200] for start in range(0, len(text), 10_000)]
    assert "reference" not in fast.plan
    assert [ids.tolist() for ids in fast.encode_batch(texts)] == [reference.encode(text) for text in texts]


@pytest.mark.parametrize(
    "name", ["openai/o200k_base.tiktoken", "tokenizers/deepseek-v3.json", "tokenizers/qwen2.json"]
)
def test_the_chunks_of_a_corpus_have_the_ids_of_the_whole(data, name):
    model, path = load(data / name), data / "corpora/udhr_all.txt"
    fast = FastEncoder(model)
    chunks = [document.text for document in read_documents(path, model, size=1000)]
    assert len(chunks) > 2000
    assert fast.encode_flat(chunks)[0].tobytes() == fast.encode(path.read_bytes().decode()).tobytes()
