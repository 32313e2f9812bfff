"""The shipped expectations are held to the real engines, and to the reference."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from equivalence import formats, subjects
from equivalence.formats import embedded
from equivalence.inputs.fixtures import load_fixtures
from equivalence.reference import Reference

FIXTURES = load_fixtures()
# mistral-common runs tiktoken. tests/outside has it confirm the same expectations.
ENGINE_OF_FORMAT = {"tiktoken": "tiktoken", "tekken": "tiktoken", "sentencepiece": "sentencepiece"}


@pytest.fixture(scope="module")
def engines():
    with ExitStack() as stack:
        names = ("tiktoken", "tokenizers", "sentencepiece")
        yield {name: stack.enter_context(subjects.resolve(name).open()) for name in names}


def contradicted(fixtures, name, engines):
    """What the model's own engine gives, for each expectation that it does not meet."""
    model = formats.load(name)
    session = engines[ENGINE_OF_FORMAT.get(model.origin.format, "tokenizers")]
    assert not isinstance(session.load(model), subjects.Unsupported)
    about_pieces = [case for case in fixtures if name in case.pieces]
    ordinary = [case for case in about_pieces if not case.special]
    rows = session.split([case.text for case in ordinary]) if ordinary else []
    if isinstance(rows, subjects.Unsupported):
        assert name == "falcon", rows
        ordinary = rows = []
    wrong = {case.name: row for case, row in zip(ordinary, rows, strict=True) if row != case.pieces[name]}
    expected = [(case, case.wrap, case.ids[name]) for case in fixtures if name in case.ids]
    expected += [(case, False, ids_of_pieces(model, case)) for case in about_pieces if case not in ordinary]
    for case, wrap, ids in expected:
        if (results := session.encode([case.text], special=case.special, wrap=wrap)) != [ids]:
            wrong[case.name] = results[0]
    return wrong


def ids_of_pieces(model, fixture):
    """For pieces that no probe shows: those around a special token, and Falcon's in tokenizers 1.0."""
    added = {token.content: token.id for token in model.added_tokens}
    merge = Reference(model).stages.merge
    pieces = fixture.pieces[model.name]
    return [
        token for piece in pieces for token in ([added[piece]] if piece in added else merge(piece.encode()))
    ]


@pytest.mark.parametrize("name", embedded.names())
def test_the_real_engine_confirms_every_expectation(name, engines):
    assert contradicted(FIXTURES, name, engines) == {}


@pytest.mark.parametrize("case", ["digits-four", "special-restarts-digits", "tie-leftmost"])
def test_a_wrong_expectation_is_contradicted(case, engines):
    (fixture,) = [fixture for fixture in FIXTURES if fixture.name == case]
    wrong = replace(
        fixture,
        pieces={name: pieces[::-1] for name, pieces in fixture.pieces.items()},
        ids={name: ids[::-1] for name, ids in fixture.ids.items()},
    )
    assert list(contradicted([wrong], "tiny-merges" if fixture.ids else "cl100k", engines)) == [case]


def test_the_reference_meets_every_expectation():
    references = {name: Reference(formats.load(name)) for name in embedded.names()}
    for case in FIXTURES:
        for name, pieces in case.pieces.items():
            assert references[name].split(case.text, special=case.special) == pieces, (case.name, name)
        for name, ids in case.ids.items():
            actual = references[name].encode(case.text, special=case.special, wrap=case.wrap)
            assert actual == ids, (case.name, name)


def test_every_case_expects_something_and_every_model_is_expected_of():
    assert len(FIXTURES) >= 300
    assert [case.name for case in FIXTURES if not (case.pieces or case.ids)] == []
    assert {name for case in FIXTURES for name in (*case.pieces, *case.ids)} == set(embedded.names())


def test_every_reported_bug_has_its_link():
    bugs = [case for case in FIXTURES if case.source.stem == "reported-bugs"]
    assert bugs
    assert all(case.link.startswith("https://") for case in bugs)
