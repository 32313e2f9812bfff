"""The expected spans are those of tokenizers 0.23.3 and sentencepiece 0.2.3, which parity checks on many more."""

from dataclasses import replace

import pytest

from equivalence import Reference, load
from equivalence.formats import save
from equivalence.formats.fingerprint import fingerprint
from equivalence.model import AddedToken, Origin, TrimOffsets, normalizers
from equivalence.model.normalizers import NormalForm
from tests.fakes import BYTES

NFKC, NFC = (normalizers.Normalize(form) for form in (NormalForm.NFKC, NormalForm.NFC))


def offsets(text, special=False, **changes):
    return Reference(replace(BYTES, **changes)).offsets(text, special)


@pytest.mark.parametrize(
    ("text", "steps", "expected"),
    [
        ("", (), []),
        ("a\xe9b", (), [(0, 1), (1, 2), (1, 2), (2, 3)]),
        ("\ufb01x", (NFKC,), [(0, 1), (0, 1), (1, 2)]),
        ("e\u0301x", (NFC,), [(0, 1), (0, 1), (2, 3)]),
        (" a", (normalizers.Strip(), normalizers.Prepend("_")), [(1, 2), (1, 2)]),
        ("\ud83d\ude00a", (), [(0, 2)] * 4 + [(2, 3)]),
    ],
)
def test_spans_are_in_the_text_as_it_was_given(text, steps, expected):
    assert offsets(text, normalizers=steps) == expected


def test_an_added_token_spans_the_whitespace_that_it_takes():
    added = (AddedToken("<m>", 256, lstrip=True),)
    assert offsets("a <m>b", True, added_tokens=added) == [(0, 1), (1, 5), (5, 6)]
    assert offsets("a <m>b", True, added_tokens=added, trim_offsets=(TrimOffsets(),)) == [
        (0, 1),
        (2, 5),
        (5, 6),
    ]


@pytest.mark.parametrize(("add_prefix_space", "first"), [(True, (0, 4)), (False, (1, 4))])
def test_trimming_leaves_spaces_out(add_prefix_space, first):
    model = replace(load("cl100k"), trim_offsets=(TrimOffsets(add_prefix_space),))
    assert Reference(model).offsets(" the the") == [first, (5, 8)]


def test_trimming_survives_saving_and_is_no_part_of_the_hash(tmp_path):
    model = replace(load("gpt2-style"), origin=Origin())
    save(model, tmp_path / "tokenizer.json")
    assert load(tmp_path / "tokenizer.json").trim_offsets == model.trim_offsets == (TrimOffsets(False),)
    assert fingerprint(model) == fingerprint(replace(model, trim_offsets=()))


def test_each_model_follows_its_own_engine():
    text = "\U0001f9ed"
    assert Reference(load("llama2")).offsets(text) == [(0, 1)] * 5
    assert Reference(load("mistral-style")).offsets(text) == [(0, 0)] * 4 + [(0, 1)]
