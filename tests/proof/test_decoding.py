"""The verdict on decoding."""

import json
from dataclasses import replace

import pytest

from equivalence import formats
from equivalence.model import AddedToken, Model, Pattern, Quirk, decoders
from equivalence.model.pre_tokenizers import PrependScheme
from equivalence.proof import prove
from equivalence.reference import Reference
from tests.proof.small_models import MARKER, listed, model, scored, with_fallback, word_piece
from tests.proof.test_prove import run

UNMARK = decoders.Replace(Pattern(MARKER), " ")
LLAMA = replace(with_fallback("a b"), decoders=(UNMARK, decoders.ByteFallback(), decoders.Fuse()))
BYTES = model(listed("a b"), decoders=(decoders.ByteLevel(),), added_tokens=(AddedToken("<s>", 900),))
WORDS = Model("words", word_piece("a", "##b", "."), decoders=(decoders.WordPiece(),))
PIECES = Model("pieces", scored({MARKER: 0.0, "a": 0.0}), decoders=(decoders.SentencePiece(),))


@pytest.mark.parametrize(
    ("a", "edit", "expected"),
    [
        (BYTES, {"decoders": None}, "equal"),
        (BYTES, {"quirks": frozenset(Quirk)}, "equal"),
        (BYTES, {"algorithm": listed(entries=["ab"])}, "equal"),
        (BYTES, {"algorithm": listed("a c")}, ([256], False)),
        (BYTES, {"added_tokens": ()}, ([900], False)),
        (BYTES, {"added_tokens": (AddedToken("<s>", 900, special=False),)}, ([900], True)),
        (
            LLAMA,
            {"decoders": (decoders.Metaspace(prepend=PrependScheme.NEVER), decoders.ByteFallback())},
            "equal",
        ),
        (LLAMA, {"decoders": (*LLAMA.decoders, decoders.Strip(" ", 1, 0))}, ([257], False)),
        (LLAMA, {"decoders": (*LLAMA.decoders, decoders.Strip("\U0001f9ff", 1, 0))}, "undecided"),
        (WORDS, {"decoders": (decoders.WordPiece(cleanup=False),)}, ([1, 3], False)),
        (PIECES, {"decoders": (decoders.SentencePiece(remove_extra_whitespaces=False),)}, ([1, 1], False)),
    ],
)
def test_an_edit_that_may_change_decoding(a, edit, expected):
    b = replace(a, **edit)
    proof = prove(a, b)
    example = proof.decoding_counterexample
    assert ((example.ids, example.skip_special) if example else proof.decoding) == expected
    if example:
        assert proof.decoding == "differ"
        assert example.texts == tuple(Reference(each).decode(*expected) for each in (a, b))
        assert example.texts[0] != example.texts[1]


def test_decoding_counts_in_the_exit_status_only_on_request(tmp_path):
    a, b = tmp_path / "a.json", tmp_path / "b.json"
    formats.save(WORDS, a)
    formats.save(replace(WORDS, decoders=(decoders.WordPiece(cleanup=False),)), b)
    result = run(a, b)
    assert (result.exit_code, run(a, b, "--decoding").exit_code, run(a, a, "--decoding").exit_code) == (
        0,
        1,
        0,
    )
    assert 'The ids [1, 3] give "a." in A and "a ." in B' in " ".join(result.stdout.split())
    verdicts = json.loads(run(a, b, "--json").stdout)
    assert (verdicts["ids"], verdicts["decoding"]) == ("equal", "differ")
    assert verdicts["decoding_counterexample"]["ids"] == [1, 3]
