"""Reports store model hashes. The values here were computed by the first release, and must never change."""

from dataclasses import field, make_dataclass, replace

import pytest

from equivalence import load
from equivalence.formats.fingerprint import fingerprint
from equivalence.model import AddedToken, Bpe, ByList, Dialect, Model, Pattern, UnicodeVersions
from equivalence.model import decoders as dec
from equivalence.model import normalizers as norm
from equivalence.model import pre_tokenizers as pre
from equivalence.model.releases import as_tokenizers_0_23

RELEASED = {
    "cl100k": "438cc21fa75d64bcc50a001076dfc04c51202e574c791b893e7bfa9b4a8e76f6",
    "clip": "fc4a73ce3ed747c5cdcfadbeac9b448b66b1fb212ed9948925b9cb01ce065164",
    "deepseek-v3": "c5993386b00e1f18421fec02d64a4f8098a8a4279beeddd8ea2957f70234797f",
    "llama2": "924bb274a81f1ca08934bace71cc2e76bc4ce42cfa07b154c1107a136ce2b415",
    "qwen2": "a6eb220909b969c6de64700ca7f479adb3135913e939009285a4b436e31ec205",
    "tiny-added": "7ab48cc67c11f4bbdbd0f4ceda6303773d512335056f8f29c4c3b8ae45fac5b1",
    "tiny-affixes": "e138d5471be6cacbe033639d268e099cd9588ae15ee348e06189a0cf020cb841",
    "tiny-ranks": "111c4e22a49d08fd33ddac5632920af6e381dbf50a937f334c18190ee6cf7284",
    "tiny-split-bytes": "1a9c4430e412b291c93023e63d28a11545ceb88c8ccd34a2810c2ee9ca7d1673",
    "tiny-unknown-fused": "4b2d4853d2f4b7a0360ae9f8e78262ef702405f1967b4d553b901f4eee61a924",
    "regex:gpt2": "0cb4ee778f510ffab9e23418dd94d388447a9637cc4461f4c31ae477dd292629",
}
LITERAL = Pattern("\xe9'", Dialect.LITERAL)
EVERY_STEP = Model(
    "m",
    Bpe({b"a": 0}, ByList(()), foreign_entries={" a": 1}),
    (
        *(pre.Split(LITERAL), pre.ByteLevel(), pre.Metaspace(), pre.Digits(), pre.Punctuation()),
        *(pre.Whitespace(), pre.WhitespaceSplit(), pre.Bert(), pre.CharDelimiter("-"), pre.FixedLength(2)),
        *(pre.UnicodeScripts(), pre.SplitBytes(b" ")),
    ),
    (
        *(norm.Normalize(norm.NormalForm.NFC), norm.Lowercase(), norm.Strip(), norm.StripAccents()),
        *(norm.Prepend("a"), norm.Replace(LITERAL, "b"), norm.ByteAlphabet(), norm.Nmt(), norm.Bert()),
    ),
    (AddedToken("<s>", 2),),
    (2,),
    (),
    (
        *(dec.ByteLevel(), dec.ByteFallback(), dec.Metaspace(), dec.Suffix(), dec.WordPiece()),
        *(dec.Replace(LITERAL, "b"), dec.Fuse(), dec.Strip(" ", 1, 0), dec.Ctc()),
    ),
)


@pytest.mark.parametrize("name", RELEASED)
def test_a_model_has_the_hash_that_the_release_gave_it(name):
    assert fingerprint(load(name)) == RELEASED[name]


def test_every_step_and_quirk_is_hashed_as_the_release_did():
    assert fingerprint(EVERY_STEP) == "95bc805e2867af2cab340cd943962760112a65c914efb98ab0891dc0dba023f5"
    old = as_tokenizers_0_23(load("llama2"))
    assert fingerprint(old) == "26702709b7d293b92d231bb7a53bc979d1285f59d057d17bef858d32f603f36f"


def with_new_field(record, value):
    """A copy of the record whose class has gained a field, with the default 0."""
    old = type(record)
    new = make_dataclass(old.__name__, [("new", int, field(default=0))], bases=(old,), frozen=True, eq=False)
    return new(**{name: getattr(record, name) for name in old.__dataclass_fields__}, new=value)


@pytest.mark.parametrize(
    "extend",
    [
        with_new_field,
        lambda model, value: replace(model, algorithm=with_new_field(model.algorithm, value)),
        lambda model, value: replace(model, unicode=with_new_field(UnicodeVersions(), value)),
        lambda model, value: replace(model, added_tokens=(with_new_field(model.added_tokens[0], value),)),
    ],
)
def test_a_new_field_changes_the_hash_only_when_it_is_set(extend):
    assert fingerprint(extend(EVERY_STEP, 0)) == fingerprint(EVERY_STEP)
    assert fingerprint(extend(EVERY_STEP, 1)) != fingerprint(EVERY_STEP)


def test_two_algorithms_with_one_vocabulary_have_different_hashes():
    kinds = [make_dataclass(name, ["vocabulary"], frozen=True, eq=False) for name in ("One", "Other")]
    assert len({fingerprint(Model("m", kind({b"a": 0}))) for kind in (*kinds, Bpe)}) == 3
