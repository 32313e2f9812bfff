"""The reference against each file's own engine, on real models that are not BPE by ranks or by a merge list.

This needs PyPI and the Hugging Face Hub.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from equivalence import load, subjects
from equivalence.inputs.fixtures import load_fixtures
from equivalence.reference import Reference

RUNS = [
    start + character * length for character in "-_.la" for length in range(1, 25) for start in ("", "x ")
]
FOLDER_TEXTS = [
    "Hello World \xe9 \u4e2d",
    "a</s>b <s> c",
    "a <mask> b [MASK]",
    "x <extra_id_0> y<extra_id_99>",
    "",
]


@pytest.fixture(scope="module")
def texts(data):
    lines = (data / "corpora" / "udhr_all.txt").read_text("utf-8").split("\n")
    fixtures = [case.text for case in load_fixtures() if len(case.text) < 1000 and case.text.isprintable()]
    return [*lines[:: len(lines) // 1500], *fixtures, *RUNS]


def differing(model, engine, texts):
    """The texts whose ids, or those ids decoded, differ between the reference and the engine."""
    reference = Reference(model)
    ids = [reference.encode(text, special=True, wrap=True) for text in texts]
    with subjects.resolve(engine).open() as session:
        assert isinstance(session.load(model), subjects.Identity)
        rows = zip(
            texts, ids, session.encode(texts, special=True, wrap=True), session.decode(ids), strict=True
        )
    return [
        text for text, ours, theirs, decoded in rows if (ours, reference.decode(ours)) != (theirs, decoded)
    ]


@pytest.mark.parametrize(
    "name", ["llama2", "mistral-v3", "t5-small", "botchan_en_bpe_1000", "botchan_en_unigram_1000"]
)
def test_a_sentencepiece_model(name, data, texts):
    # The long text takes Unigram's sums past the point where they are rebased.
    long_text = (data / "corpora" / "en_moby_dick.txt").read_text("utf-8")[:120_000]
    assert (
        differing(load(data / "sentencepiece" / f"{name}.model"), "sentencepiece", [*texts, long_text]) == []
    )


@pytest.mark.parametrize(
    ("file", "engine"),
    [
        ("google-t5/t5-small/tokenizer.json", "tokenizers"),
        ("FacebookAI/xlm-roberta-base/tokenizer.json", "tokenizers"),
        ("FacebookAI/xlm-roberta-base/sentencepiece.bpe.model", "sentencepiece"),
        ("google-bert/bert-base-uncased/tokenizer.json", "tokenizers"),
        ("google-bert/bert-base-cased/tokenizer.json", "tokenizers"),
    ],
)
def test_a_file_from_the_hub(file, engine, texts):
    assert differing(load(f"hf:{file}"), engine, texts) == []


@pytest.mark.parametrize("name", ["tekken_240718.json", "tekken_240911.json", "tokenizer.model.v1"])
def test_a_file_in_the_wheel_of_mistral_common(name, texts):
    python = subjects.resolve("mistral-common").command[0]
    where = subprocess.check_output(
        [python, "-B", "-c", "import mistral_common as m; print(m.__file__)"], text=True
    )
    assert differing(load(Path(where.strip()).parent / "data" / name), "mistral-common", texts) == []


def test_mistral_common_confirms_the_fixtures_of_the_embedded_tekken_json():
    texts = [case.text for case in load_fixtures() if "tiny-tekken" in case.ids]
    assert texts
    assert differing(load("tiny-tekken"), "mistral-common", texts) == []


def folder_ids(folder, engine):
    model = load(folder)
    with subjects.resolve(engine).open() as session:
        session.load(model)
        theirs = session.encode(FOLDER_TEXTS, special=True, wrap=True)
    return [Reference(model).encode(text, special=True, wrap=True) for text in FOLDER_TEXTS], theirs


@pytest.mark.parametrize(
    ("repository", "main"),
    [
        ("google-t5/t5-small", "spiece.model"),
        ("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model"),
        ("google-bert/bert-base-uncased", "vocab.txt"),
        ("google-bert/bert-base-cased", "vocab.txt"),
    ],
)
def test_a_folder_without_its_tokenizer_json_means_what_transformers_makes_of_it(repository, main, tmp_path):
    for name in (main, "tokenizer_config.json", "config.json"):
        shutil.copy(hf_hub_download(repository, name), tmp_path)
    ours, theirs = folder_ids(tmp_path, "transformers-slow")
    assert ours == theirs


@pytest.mark.parametrize("legacy", [True, False])
def test_a_llama_folder_with_only_a_sentencepiece_model(legacy, data, tmp_path):
    shutil.copyfile(data / "sentencepiece" / "llama2.model", tmp_path / "tokenizer.model")
    (tmp_path / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": "LlamaTokenizer", "legacy": legacy})
    )
    ours, theirs = folder_ids(tmp_path, "transformers-slow")
    assert ours == theirs
