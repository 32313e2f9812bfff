"""The built-in subjects, and the pieces that probes draw from them."""

import json
from dataclasses import replace

import pytest

from equivalence.core.answer import FailureKind
from equivalence.formats import embedded, load
from equivalence.model import Pattern
from equivalence.model.pattern import CL100K
from equivalence.model.pre_tokenizers import SplitBytes, matches_of
from equivalence.reference import Reference
from equivalence.subjects import Identity, Unsupported, digest, probes, resolve
from tests.fakes import BYTES

ENGINES = ["tiktoken", "tokenizers", "tokenizers==0.23.3"]
TEXTS = ["", "It's 12345  apples\r\n\n", " caf\u00e9 \u4e2d\u6587\U0001f600!", "a<|end|>b", "aaaa aaaa\x00"]


@pytest.mark.parametrize("spec", [*ENGINES, "reference", "fast"])
def test_every_declared_feature_agrees_with_the_reference(loaded, spec):
    model = replace(BYTES, pre_tokenizers=matches_of(CL100K))
    session, reference = loaded(spec, model), Reference(model)
    ids = [reference.encode(text) for text in TEXTS]
    assert session.encode(TEXTS) == ids
    assert session.timed
    # The second request is long enough to be hashed in several groups.
    for times in (1, 150):
        assert session.digests(TEXTS * times) == list(map(digest, ids)) * times
    assert (
        session.encode(TEXTS, special=True) == [reference.encode(text, special=True) for text in TEXTS] != ids
    )
    if spec != "reference":
        assert session.encode(TEXTS, threads=2) == ids
    if spec != "fast":
        assert session.decode(ids) == TEXTS
    if spec in ENGINES:
        assert session.pickle() is None
        assert session.encode(TEXTS) == ids


@pytest.mark.parametrize("spec", ENGINES)
def test_probed_pieces_are_the_references_on_the_embedded_models(spec):
    probed = 0
    with resolve(spec).open() as session:
        for model in map(load, embedded.names()):
            if isinstance(session.load(model), Identity) and not isinstance(
                pieces := session.split(TEXTS), Unsupported
            ):
                assert pieces == list(map(Reference(model).split, TEXTS)), model.name
                probed += 1
    assert probed >= 3


def test_a_probe_shows_the_engines_pieces_whatever_the_guess(loaded, monkeypatch):
    wrong = [b"12", b"345", b"12345", b"aa", b"It's", b" caf"]
    monkeypatch.setattr(probes.RankProber, "_guess", lambda *_: wrong)
    model = replace(BYTES, pre_tokenizers=matches_of(CL100K))
    texts = [*TEXTS, "ab" * 500 + " x"]
    assert loaded("tiktoken", model).split(texts) == list(map(Reference(model).split, texts))


def test_a_probe_leaves_the_model_loaded_and_refuses_a_long_text(loaded):
    session = loaded("tiktoken", replace(BYTES, pre_tokenizers=matches_of(Pattern("[a-z]+"))))
    pieces, refused = session.split(["ab, cd", "a" * (probes.LONGEST_TEXT + 1)])
    assert pieces == ["ab", "cd"]
    assert refused.kind is FailureKind.NOT_PROBED
    assert session.encode(["ab"]) == [[97, 98]]


def test_a_panic_fails_only_its_own_text(loaded):
    fine, panic = loaded("tiktoken").encode(["a", " " * 1_000_000 + "x"])
    assert fine == [97]
    assert panic.kind is FailureKind.ERROR
    assert "Panic" in panic.message


def test_only_our_own_engines_run_a_model_that_no_file_expresses(loaded):
    model = replace(BYTES, pre_tokenizers=(SplitBytes(b"\xb8"),))
    assert loaded("reference", model).split(["\u4e2d"]) == [["\udce4", "\udcb8\udcad"]]
    assert isinstance(loaded("tiktoken").load(model), Unsupported)


def test_a_probe_gives_stand_ins_for_an_algorithm_that_sees_them_as_text(loaded, tmp_path):
    step = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    words = {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}
    (tmp_path / "words.json").write_text(
        json.dumps({"added_tokens": [], "pre_tokenizer": step, "model": words})
    )
    model = load(tmp_path / "words.json")
    assert (
        loaded("tokenizers==0.23.3", model).split(["a b"])
        == [Reference(model).split("a b")]
        == [["a", "\u0120b"]]
    )
