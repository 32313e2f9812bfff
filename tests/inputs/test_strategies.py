import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import equivalence
from equivalence import formats, subjects
from equivalence.analysis.character_classes import character_classes
from equivalence.formats import embedded
from equivalence.model import ByList, ByRank
from equivalence.patterns import partition
from equivalence.reference import Reference
from equivalence.strategies import drawing, texts
from equivalence.strategies.drawing import draw_texts
from tools.random_models.models import lossless_models

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=40)


@pytest.fixture(scope="module")
def engines():
    with subjects.resolve("tiktoken").open() as tiktoken, subjects.resolve("tokenizers").open() as tokenizers:
        yield tiktoken, tokenizers


def test_drawn_texts_are_the_same_in_any_process_or_thread_and_leave_no_trace(tmp_path, tmp_path_factory):
    """The other process has an empty cache, other imports, and settings that Hypothesis reads."""
    program = (
        "import json; from equivalence import formats, cli; from equivalence.strategies.drawing import draw_texts;"
        "print(json.dumps(draw_texts(formats.load('o200k'), 0, 1000)))"
    )
    cache = str(tmp_path_factory.mktemp("cache"))
    environment = {**os.environ, "PYTHONHASHSEED": "123", "CI": "true", "EQUIVALENCE_CACHE_DIR": cache}
    other = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True
    )
    model = formats.load("o200k")
    with ThreadPoolExecutor(3) as pool:
        drawn = list(pool.map(lambda seed: draw_texts(model, seed, 1000), [0, 0, -7]))
    assert json.loads(other.stdout) == drawn[0] == drawn[1] != drawn[2]
    assert (other.stderr, list(tmp_path.iterdir())) == (b"", [])


def test_a_failed_draw_is_an_error_with_its_cause(monkeypatch):
    monkeypatch.setattr(drawing, "_PROGRAM", "raise ImportError('no hypothesis')")
    with pytest.raises(equivalence.EquivalenceError, match="ImportError: no hypothesis"):
        draw_texts(formats.load("o200k"), 987_654_321, 1)


def test_drawn_texts_reach_every_class_and_special_token_and_many_tokens():
    model = formats.load("o200k")
    drawn = draw_texts(model, 0, 1000)
    reference, characters = Reference(model), set("".join(drawn))
    assert len(set(drawn)) > 900
    assert all(any(c in group for c in characters) for group in partition(character_classes(model)))
    ids = {token for text in drawn for token in reference.encode(text, special=True)}
    assert {token.id for token in model.added_tokens} <= ids
    assert len(ids) > len(model.vocabulary) / 2
    assert max(len(piece) for text in drawn for piece in reference.pieces(text)) > 100


@pytest.mark.parametrize("name", [*embedded.names(), "regex:[a-z]+"])
def test_any_model_gives_encodable_texts(name):
    drawn = draw_texts(formats.load(name), 0, 30)
    assert len({text.encode() for text in drawn}) > 20


@pytest.mark.parametrize(
    ("model", "fails", "smallest"),
    [
        ("tiny-dropped", lambda text: "b" in text, 1),
        ("cl100k", lambda text: "<|endoftext|>" in text, len("<|endoftext|>")),
        ("cl100k", lambda text: "\r" in text, 2),
        ("regex:[a-z]+", lambda text: len(text) > 2, 3),
    ],
)
def test_a_failure_shrinks_to_a_short_text(model, fails, smallest):
    search = settings(SEEDED, max_examples=500, phases=[Phase.generate, Phase.shrink])
    assert len(find(equivalence.strategies.texts(model), fails, settings=search)) <= smallest


def test_small_models_come_in_both_kinds_and_with_duplicate_merges():
    search = settings(SEEDED, max_examples=300, phases=[Phase.generate])
    find(lossless_models(), lambda model: isinstance(model.as_bpe().order, ByRank), settings=search)
    find(
        lossless_models(),
        lambda m: len(set(m.as_bpe().listed_merges)) < len(m.as_bpe().listed_merges),
        settings=search,
    )


def disagreements(model, reference, sample, engines):
    found = []
    for session in engines[isinstance(model.as_bpe().order, ByList) :]:
        assert not isinstance(session.load(model), subjects.Unsupported)
        if session.encode(sample, special=True) != [reference.encode(text, special=True) for text in sample]:
            found.append("ids")
        if session.split(sample) != [reference.split(text) for text in sample]:
            found.append("pieces")
    return found


@settings(SEEDED, max_examples=20)
@given(lossless_models())
def test_engines_give_the_references_pieces_and_ids_on_small_models(engines, model):
    sample = [text[:24] for text in draw_texts(model, 0, 20)]
    assert disagreements(model, Reference(model), sample, engines) == []


def test_a_reference_with_another_pattern_disagrees_on_drawn_texts(engines):
    model = formats.load("cl100k")
    wrong = Reference(replace(model, pre_tokenizers=formats.load("r50k").pre_tokenizers))
    sample = [text[:24] for text in draw_texts(model, 0, 40)]
    assert set(disagreements(model, wrong, sample, engines)) == {"ids", "pieces"}


@SEEDED
@given(lossless_models().flatmap(lambda model: st.tuples(st.just(model), texts(model))), st.booleans())
def test_pieces_tile_the_text_and_ids_decode_to_it(case, special):
    model, text = case
    reference = Reference(model)
    assert "".join(reference.split(text, special=special)) == text
    assert reference.decode(reference.encode(text, special=special)) == text
