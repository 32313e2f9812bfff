"""Public bug reports, on their real vocabularies. This needs PyPI and the Hugging Face Hub."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from equivalence import Reference, check, load, prove
from equivalence.formats import save
from equivalence.model import AddedToken, Origin
from equivalence.subjects import resolve


def new_findings(model, subject, *phases):
    report = check(model, subject, phases=phases or None)
    assert not report.problems
    return [finding for finding in report.findings if not finding.known]


@pytest.fixture
def phi3(data, tmp_path):
    """Phi-3's folder. Its tokenizer.model is Llama 2's."""
    shutil.copy(data / "tokenizers/phi3.json", tmp_path / "tokenizer.json")
    shutil.copy(data / "sentencepiece/llama2.model", tmp_path / "tokenizer.model")
    added = json.loads((tmp_path / "tokenizer.json").read_bytes())["added_tokens"]
    config = {
        **{
            "tokenizer_class": "LlamaTokenizer",
            "legacy": False,
            "add_bos_token": False,
            "eos_token": "<|endoftext|>",
        },
        "added_tokens_decoder": {token.pop("id"): token for token in added},
    }
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "phi3"}))
    return tmp_path


def test_transformers_5_drops_smollm2s_digits_step():
    findings = new_findings("hf:HuggingFaceTB/SmolLM2-135M-Instruct", "transformers==5.27.1")
    assert [finding.explanation for finding in findings] == ["The Digits step is gone."]


def test_transformers_5_keeps_whispers_tokens():
    assert check("hf:openai/whisper-tiny", "transformers==5.27.1").findings == []


def test_phi3s_role_tokens_take_the_newline_after_them(phi3):
    """https://github.com/microsoft/onnxruntime-genai/issues/1248"""
    model = load(phi3 / "tokenizer.json")
    assert Reference(model).encode("<|system|>\nHi<|end|>\n", special=True) == [32006, 6324, 32007]
    tokens = tuple(replace(token, rstrip=False) for token in model.added_tokens)
    save(replace(model, added_tokens=tokens, origin=Origin()), phi3 / "ported.json")
    (finding,) = new_findings(phi3, phi3 / "ported.json", "specials")
    assert "rstrip: on -> off" in finding.explanation


def test_phi3s_fast_and_slow_tokenizers_part_after_a_special_token(phi3):
    """https://github.com/huggingface/transformers/issues/35973"""
    ids = Reference(load(phi3)).encode("<|user|>\n I am good <|end|>\n<|endoftext|>", special=True)
    assert ids == [32010, 306, 626, 1781, 29871, 32007, 32000]
    assert new_findings(phi3, "transformers==4.57.6", "specials") == []
    slow = new_findings(phi3, "transformers-slow==4.57.6", "specials")
    causes = {finding.cause for finding in slow}
    assert {"no-marker-after-added-token", "marker-before-first-added-token"} <= causes and None not in causes


def test_tekkens_ranks_come_after_its_special_tokens(tmp_path):
    """https://github.com/huggingface/transformers/pull/46603"""
    environment = Path(resolve("mistral-common==1.13.1").command[0]).parents[1]
    tekken = json.loads(next(environment.glob("**/mistral_common/data/tekken_240911.json")).read_bytes())
    # The right value is for the first 3,000 ranks.
    tekken["config"]["default_vocab_size"] = 4000
    (tmp_path / "tekken.json").write_text(json.dumps(tekken))
    model = load(tmp_path / "tekken.json")
    assert Reference(model).encode("hey") == [1268, 1121]
    unshifted = {token: token_id - 1000 for token, token_id in model.vocabulary.items()}
    wrong = replace(model, algorithm=replace(model.algorithm, vocabulary=unshifted), origin=Origin())
    assert "Every id is 1,000 lower" in prove(model, wrong).changes


def test_t5_skips_a_special_token_that_was_added_later():
    """https://github.com/huggingface/transformers/issues/23250"""
    model = load("hf:google-t5/t5-small")
    reference = Reference(replace(model, added_tokens=(*model.added_tokens, AddedToken("\u0b90", 32100))))
    ids = reference.encode("this is a \u0b90 apple", special=True, wrap=True)
    assert 32100 in ids
    assert reference.decode(ids, skip_special=True) == "this is a apple"


def test_bert_splits_a_word_that_a_port_gave_no_id():
    """https://github.com/huggingface/transformers.js/issues/583"""
    reference = Reference(load("hf:google-bert/bert-base-uncased"))
    assert reference.encode("yeading face", wrap=True) == [101, 6300, 23782, 2227, 102]


def test_transformers_5_reads_t5s_scores_one_bit_apart():
    (finding,) = new_findings("hf:google-t5/t5-small", "transformers==5.27.1", "fixtures")
    assert finding.explanation.startswith("Scores that differ by less than a float32 can hold")
