"""The compiled normalizers against the reference, on the characters that each of their rules is about."""

import random

import pytest

from equivalence.fast import FastEncoder
from equivalence.fast.graphemes import grapheme_lexer
from equivalence.fast.lexer import cut
from equivalence.fast.pieces import pack, unpack
from equivalence.model import Bpe, Model, UnicodeVersions, normalizers
from equivalence.model.normalizers import NormalForm
from equivalence.reference.normalize import normalize
from equivalence.unicode.graphemes import grapheme_spans
from equivalence.unicode.normal_forms import rules_of
from tools.character_maps import stored_map

# One or more of each class that the rules of grapheme clusters tell apart.
CLUSTERING = (
    "a \r\n\0\x85\u0301\u0308\u200d\u200c\u0903\u0600\u0d4e\u1100\u1161\u11a8\uac00\uac01"
    "\xa9\U0001f600\U0001f3fb\U0001f1e6\u0915\u094d\u093c\ufe0f\u1acf"
)


def assert_agrees(steps, texts, **versions):
    model = Model(
        "normalizer", Bpe({}, byte_level=False), normalizers=steps, unicode=UnicodeVersions(**versions)
    )
    fast = FastEncoder(model)
    assert fast.plan.startswith("normalize: compiled")
    pieces = fast.pieces(texts)
    done = unpack(pieces.data, pieces.spans)
    for text, first, last in zip(texts, pieces.firsts[:-1], pieces.firsts[1:], strict=True):
        assert b"".join(done[first:last]).decode() == normalize(model, text), (text, steps)


def random_texts(rng, parts, count, longest=8):
    return ["".join(rng.choices(parts, k=rng.randint(0, longest))) for _ in range(count)]


@pytest.mark.parametrize(("form", "version"), [*((form, 17) for form in NormalForm), (NormalForm.NFC, 9)])
def test_a_normal_form_is_that_of_the_reference(form, version):
    rng, rules = random.Random(0), rules_of(NormalForm.NFKC, 17)
    marks, wholes, pairs = sorted(rules.attaching), sorted(rules.parts), sorted(rules.pairs)
    common = [*"ae\u0301\u0323\u0327\u0344\u0f73\u1100\u1161\u11a8\uac00\uac01", "eight ascii"]
    parts = [*rng.sample(marks, 60), *rng.sample(wholes, 30), *rng.sample(pairs, 30), *common * 8]
    texts = [*wholes, *pairs, *random_texts(rng, parts, 3000), "a" + "\u0301\u0323\u0327" * 300]
    assert_agrees((normalizers.Normalize(form),), texts, normal_forms=version)


@pytest.mark.parametrize("step", [normalizers.Bert(), normalizers.Bert(strip_accents=False, lowercase=False)])
def test_berts_normalizer_is_that_of_the_reference(step):
    parts = "aA! \t\0\xad\ufffd\xc9\u0130\u0301\u0327\u302e\U0001d165\u4e2d\uf900\uac01\u03a3\U0010fffd"
    assert_agrees((step,), random_texts(random.Random(0), parts, 2000))


def test_text_that_grows_far_beyond_its_room_is_whole():
    assert_agrees(
        (normalizers.Normalize(NormalForm.NFKD), normalizers.Prepend("x" * 70_000)), ["\ufdfa" * 40_000, "a"]
    )


@pytest.mark.parametrize("version", [16, 17])
def test_the_grapheme_lexer_finds_the_clusters_of_the_reference(version):
    texts = random_texts(random.Random(0), [*CLUSTERING, *"\u200d\u094d\u0915\xa9" * 2], 8000)
    pieces = cut(grapheme_lexer(version), pack([text.encode() for text in texts]))
    clusters = [cluster.decode() for cluster in unpack(pieces.data, pieces.spans)]
    for text, first, last in zip(texts, pieces.firsts[:-1], pieces.firsts[1:], strict=True):
        assert clusters[first:last] == [text[start:end] for start, end in grapheme_spans(text, version)]


def test_a_linker_joins_a_consonant_only_after_another():
    """The `regex` package's own clusters join these in some releases. tokenizers does not."""
    assert [*grapheme_spans("\u094d\u0915", 17)] == [*grapheme_spans("\u1cf5\u0915", 17)] == [(0, 1), (1, 2)]
    assert [*grapheme_spans("\u0915\u094d\u0915", 17)] == [(0, 3)]


def random_map(rng, letters):
    keys = {text for text in random_texts(rng, letters.replace("\0", ""), rng.randint(2, 12), 3) if text}
    return stored_map(
        {key: "".join(rng.choices("x  \u2581\xe9", k=rng.randint(0, 3))) for key in sorted(keys or "a")}
    )


def test_precompiled_is_that_of_the_reference(seed=0, maps=60):
    rng = random.Random(seed)
    for _ in range(maps):
        letters = "a\u0301" + "".join(rng.sample(CLUSTERING, 3))
        assert_agrees((normalizers.Precompiled(random_map(rng, letters)),), random_texts(rng, letters, 60))


def test_the_normalizer_of_sentencepiece_is_that_of_the_reference(seed=0, maps=150):
    rng, letters = random.Random(seed), "ab  \0\u2581\xe9"
    for _ in range(maps):
        stored = rng.choice([b"", *[random_map(rng, letters)] * 3])
        kept = tuple(filter(None, random_texts(rng, letters, rng.randint(0, 2), 3)))
        step = normalizers.SentencePiece(stored, *(rng.random() < 0.6 for _ in range(4)), kept)
        assert_agrees((step,), random_texts(rng, letters, 40))
