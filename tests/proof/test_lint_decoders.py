from dataclasses import replace

import pytest

from equivalence.formats import embedded, load
from equivalence.model import Bpe, ByList, Dialect, Model, Pattern, decoders, normalizers
from equivalence.model.pre_tokenizers import ByteLevel, Metaspace, WhitespaceSplit
from equivalence.proof.lint.decoders import _decoder
from equivalence.proof.lint.rules import Inspected
from tests.proof.small_models import listed, with_fallback


def letters(*entries, steps=None, **settings):
    vocabulary = {entry.encode(): i for i, entry in enumerate(entries)}
    return Model(
        "letters", Bpe(vocabulary, ByList(()), byte_level=False, **settings), steps or (WhitespaceSplit(),)
    )


def found(model, *steps):
    return [
        (defect.level, defect.example)
        for defect in _decoder(Inspected(replace(model, decoders=steps or None)))
    ]


UNMARK = decoders.Replace(Pattern("\u2581", Dialect.LITERAL), " ")
STRIP = decoders.Strip(" ", 1, 0)
BYTES = Model("bytes", listed(), (ByteLevel(add_prefix_space=True, use_regex=True),))
LOSSY = (normalizers.Lowercase(), normalizers.Replace(Pattern("`", Dialect.LITERAL), "'"))
MARKED = letters("\u2581", "\u0434", "\u0430", steps=(Metaspace(),))
PREFIXED = letters("a", "##a", continuing_prefix=b"##")
SUFFIXED = letters("a", "a</w>", end_of_word_suffix=b"</w>")
RIGHT = [
    (BYTES, (decoders.ByteLevel(),)),
    (replace(BYTES, normalizers=LOSSY), (decoders.ByteLevel(),)),
    (MARKED, (decoders.Metaspace(),)),
    (with_fallback(), (UNMARK, decoders.ByteFallback(), decoders.Fuse(), STRIP)),
    (PREFIXED, (decoders.WordPiece(),)),
    (SUFFIXED, (decoders.Suffix(),)),
]


@pytest.mark.parametrize(("model", "right"), RIGHT)
def test_each_kind_of_model_needs_its_own_decoder(model, right):
    assert found(model, *right) == []
    others = [(), (decoders.Fuse(),), (decoders.WordPiece("@@"),), (decoders.Suffix("@@"),)]
    for wrong in [*others, (decoders.Metaspace("_"),)]:
        assert [level for level, _ in found(model, *wrong)] == ["error"], wrong


@pytest.mark.parametrize(
    "steps",
    [
        (UNMARK, decoders.Fuse(), STRIP),
        (UNMARK, decoders.Fuse(), decoders.ByteFallback(), STRIP),
        (UNMARK, decoders.ByteFallback(), STRIP),
        (UNMARK, decoders.ByteFallback(), decoders.Fuse()),
    ],
)
def test_a_step_that_is_missing_or_out_of_order_is_an_error(steps):
    assert [level for level, _ in found(with_fallback(), *steps)] == ["error"]


def test_spaces_that_the_ids_do_not_hold_are_no_error():
    assert found(letters("a"), decoders.Fuse()) == []
    assert found(letters("a")) == [("warning", "aa")]


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in embedded.names()
        if not name.startswith("tiny-") and isinstance(load(name).algorithm, Bpe)
    ],
)
def test_the_pipelines_of_published_models_have_no_error(name):
    assert [defect.level for defect in _decoder(Inspected(load(name)))] == ["warning"] * (name == "clip")
