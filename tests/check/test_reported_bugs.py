"""Public bug reports, on stand-ins for their models: the right value, and the cause that a check names.

Those that need a real vocabulary are in tests/outside/test_reported_bugs.py.
"""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from equivalence import Reference, check, load
from equivalence.formats import save
from equivalence.model import AddedToken, Bpe, ByList, Model, Origin
from equivalence.model.pre_tokenizers import Metaspace


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def new_findings(model, subject, phase):
    return [finding for finding in check(model, subject, phases=[phase]).findings if not finding.known]


def against_a_file(right, wrong, phase):
    save(right, "right.json")
    save(wrong, "wrong.json")
    return [f.explanation for f in new_findings("right.json", "tokenizers on wrong.json", phase)]


def test_transformers_5_replaces_the_pattern_of_the_file():
    """https://github.com/generative-computing/mellea/issues/947"""
    Path("granite").mkdir()
    save(load("cl100k"), "granite/tokenizer.json")
    Path("granite/tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "GPT2Tokenizer"}))
    assert Reference(load("granite")).encode("In 2023.") == [73, 110, 32, 1332, 51, 46]
    (finding,) = new_findings("granite", "transformers==5.27.1", "fixtures")
    assert (finding.stage, finding.cause) == ("split", "step-changed")


def test_tokens_added_ahead_of_the_image_token_move_its_id():
    """https://github.com/huggingface/transformers/issues/31901"""
    llama = load("llama2")

    def with_tokens(*texts):
        added = (
            AddedToken(text, n) for n, text in enumerate(texts, 1 + max(t.id for t in llama.added_tokens))
        )
        return replace(llama, added_tokens=(*llama.added_tokens, *added), origin=Origin())

    old = with_tokens("<image>")
    assert Reference(old).encode("<image>", special=True) == [1403]
    causes = against_a_file(old, with_tokens("<a>", "<b>", "<c>", "<image>"), "specials")
    assert "Added tokens changed: '<image>' (id: 1403 -> 1406)." in causes


def test_saving_only_the_vocabulary_forgets_the_special_tokens():
    """https://github.com/huggingface/tokenizers/issues/472"""
    entries = ["<SEP>", *"!<>EPSaegirst\u2581\U0001f917"]
    bpe = Bpe({entry.encode(): i for i, entry in enumerate(entries)}, ByList(()), byte_level=False)
    before = Model("before", bpe, (Metaspace(),), added_tokens=(AddedToken("<SEP>", 0),))
    ids = Reference(before).encode("\U0001f917 is<SEP> great!", special=True)
    assert ids == [14, 15, 14, 10, 12, 0, 14, 9, 11, 8, 7, 13, 1]
    assert against_a_file(before, replace(before, added_tokens=()), "specials") == [
        "Added tokens removed: '<SEP>'."
    ]


def test_a_byte_level_vocabulary_with_a_sentencepiece_decoder():
    """https://github.com/ml-explore/mlx-lm/issues/1041"""
    tekken = load("tekken")
    ids = [77, 106, 349, 116, 38, 1083, 1117, 319, 288, 1150, 445]
    assert Reference(tekken).decode(ids) == "Hello! How are you"
    save(tekken, "right.json")
    document = json.loads(Path("right.json").read_bytes())
    spaces = {"type": "Replace", "pattern": {"String": "\u2581"}, "content": " "}
    document["decoder"] = {
        "type": "Sequence",
        "decoders": [spaces, {"type": "ByteFallback"}, {"type": "Fuse"}],
    }
    Path("hybrid.json").write_text(json.dumps(document))
    findings = new_findings("right.json", "tokenizers==0.23.3 on hybrid.json", "fixtures")
    assert [(f.stage, "Decoders: ByteLevel ->" in f.explanation) for f in findings] == [("decode", True)]
