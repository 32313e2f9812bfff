"""Each rule of the stages before and after merging, on one small text. test_engines.py asks the engines."""

from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from equivalence.analysis.character_classes import character_classes
from equivalence.model import AddedToken, Bpe, ByList, Dialect, Model, Pattern, decoders, normalizers
from equivalence.model import pre_tokenizers as steps
from equivalence.model.alphabet import from_stand_ins, to_stand_ins
from equivalence.model.pre_tokenizers import Behavior, PrependScheme
from equivalence.reference import Reference, stages_of
from tools.random_models.models import portable_models
from tools.random_models.texts import short_texts

CHARACTERS = Bpe({}, ByList(()), byte_level=False)
BYTES = Bpe({bytes([byte]): byte for byte in range(256)})
HYPHEN = Pattern("-", Dialect.LITERAL)
START = AddedToken("<s>", 300)


def reference(*pre_tokenizers, **fields):
    byte_level = any(isinstance(step, steps.ByteLevel | steps.SplitBytes) for step in pre_tokenizers)
    return Reference(Model("test", BYTES if byte_level else CHARACTERS, pre_tokenizers, **fields))


@pytest.mark.parametrize(
    ("behavior", "plain", "inverted"),
    [
        (Behavior.REMOVED, "a b", "- - - -"),
        (Behavior.ISOLATED, "- a - - b -", "- a - - b -"),
        (Behavior.MERGED_WITH_PREVIOUS, "- a- - b-", "-a - -b -"),
        (Behavior.MERGED_WITH_NEXT, "-a - -b -", "- a- - b-"),
        (Behavior.CONTIGUOUS, "- a -- b -", "- a -- b -"),
    ],
)
def test_a_behavior_decides_what_becomes_of_delimiters(behavior, plain, inverted):
    assert reference(steps.Split(HYPHEN, behavior)).split("-a--b-") == plain.split()
    assert reference(steps.Split(HYPHEN, behavior, invert=True)).split("-a--b-") == inverted.split()


@pytest.mark.parametrize(
    ("pre_tokenizers", "text", "pieces"),
    [
        ([], "a b", "a b"),
        ([steps.Split(Pattern("-*"), Behavior.MERGED_WITH_NEXT)], "ab--c", "a|b|--c"),
        ([steps.WhitespaceSplit(), steps.Split(Pattern("^a"))], "aab aab", "a|ab|a|ab"),
        ([steps.ByteLevel(use_regex=True)], "a b's  \xe9", "a| b|'s| | \xe9"),
        ([steps.ByteLevel(add_prefix_space=True)], "a<s> b", " a|<s>| b"),
        ([steps.ByteLevel(), steps.Digits()], "\xf212", "\xf2|12"),
        ([steps.Metaspace("_")], "a  b<s>c", "_a|_|_b|<s>|_c"),
        ([steps.Metaspace("_", PrependScheme.FIRST, split=False)], "a b<s>c", "_a_b|<s>|c"),
        ([steps.Metaspace("_", PrependScheme.NEVER)], "a b", "a|_b"),
        ([steps.Digits()], "a12\xb2\u4e00", "a|12\xb2|\u4e00"),
        ([steps.Digits(individual=True)], "a12", "a|1|2"),
        ([steps.Punctuation()], "a,$b\u20ac", "a|,|$|b\u20ac"),
        ([steps.Punctuation()], "a\u2e43b", "a|\u2e43|b"),
        ([steps.Punctuation(Behavior.CONTIGUOUS)], "a\u2e43b,,", "a\u2e43b|,,"),
        ([steps.Whitespace()], "a_1\x85,!\x1c", "a_1|,!\x1c"),
        ([steps.Bert()], "a$\u20ac b", "a|$|\u20ac|b"),
        ([steps.CharDelimiter("-")], "-a--b", "a|b"),
        ([steps.FixedLength(2)], "a\xe9\U0001f600bc", "a\xe9|\U0001f600b|c"),
        ([steps.UnicodeScripts()], " ab \u4e2d\u3042\u30fc1, \u044f", "ab |\u4e2d\u3042\u30fc|1, |\u044f"),
        ([steps.SplitBytes(b" \xa9")], "a  \xe9", "a| | \udcc3|\udca9"),
    ],
)
def test_a_pre_tokenizer_cuts_as_its_rule_says(pre_tokenizers, text, pieces):
    assert reference(*pre_tokenizers, added_tokens=(START,)).split(text, special=True) == pieces.split("|")


@pytest.mark.parametrize(
    ("step", "text", "normal"),
    [
        (normalizers.Normalize(normalizers.NormalForm.NFKC), "\ufb01e\u0301", "fi\xe9"),
        (normalizers.Lowercase(), "\u0391\u03a3\u0130", "\u03b1\u03c3i\u0307"),
        (normalizers.Strip(right=False), " \xa0\x1ca ", "\x1ca "),
        (normalizers.StripAccents(), "e\u0301\xe9\u1df6", "e\xe9\u1df6"),
        (normalizers.Prepend("_"), "_a", "__a"),
        (normalizers.Replace(Pattern("(a)+"), "$1"), "aab", "$1b"),
        (normalizers.Replace(Pattern("x*"), "-"), "axb", "-a-b-"),
        (normalizers.ByteAlphabet(), " \xe9", "\u0120\xc3\xa9"),
        (normalizers.Nmt(), "a\x01\t\x00", "a \x00"),
        (normalizers.Bert(), "\xc9\x00\t\u4e2d\u0890", "e  \u4e2d \u0890"),
    ],
)
def test_a_normalizer_rewrites_as_its_rule_says(step, text, normal):
    assert reference(normalizers=(step,)).split(text) == [normal]


def token(content, **flags):
    return AddedToken(content, 0, **{"special": False, **flags})


@pytest.mark.parametrize(
    ("tokens", "text", "pieces"),
    [
        ([token("ab"), token("abc"), token("bcx")], "abcx", "abc|x"),
        ([token("cx"), token("abc", normalized=True)], "abcx", "ab|cx"),
        ([token("Ab", normalized=True)], "xAB", "x|Ab"),
        ([token("<s>", lstrip=True)], "a \n<s> b", "a|<s>| b"),
        ([token("<s>", rstrip=True)], "a <s> \xa0b", "a |<s>|b"),
        ([token("ab", single_word=True)], "ab_ ab-", "ab_ |ab|-"),
        ([token("<s>", special=True), token("s>")], "<s>", "<s>"),
    ],
)
def test_added_tokens_are_cut_out_as_their_flags_say(tokens, text, pieces):
    assert reference(added_tokens=tuple(tokens), normalizers=(normalizers.Lowercase(),)).split(
        text
    ) == pieces.split("|")


@pytest.mark.parametrize(
    ("step", "tokens", "text"),
    [
        (None, "a|b", "a b"),
        (decoders.ByteFallback(), "<0xc3>|<0xA9>|a|<0x41>|<0xC3>", "\xe9a\ufffd\ufffd"),
        (decoders.Metaspace("_"), "__a_b|_c", "ab c"),
        (decoders.Suffix(), "a</w>|b|c</w>", "a bc"),
        (decoders.WordPiece(), "##a|##b|c|.", "##ab c."),
        (decoders.Strip(" ", 1, 0), "  a| b", " ab"),
        (decoders.Ctc("_", "/"), "a|a|_|a|/|b", "aa b"),
    ],
)
def test_a_decoder_joins_as_its_rule_says(step, tokens, text):
    entries = tokens.encode().split(b"|")
    bpe = Bpe({entry: token_id for token_id, entry in enumerate(entries)}, ByList(()), byte_level=False)
    ids = [bpe.vocabulary[entry] for entry in entries]
    assert Reference(Model("test", bpe, decoders=step and (step,))).decode([*ids, 999]) == text


def test_special_tokens_and_wrapping_are_given_only_on_request():
    bytewise = reference(steps.ByteLevel(), added_tokens=(START,), prefix_ids=(1,), suffix_ids=(2,))
    assert bytewise.encode("<s>") == list(b"<s>")
    assert bytewise.encode("<s>", special=True, wrap=True) == [1, 300, 2]
    assert bytewise.encode("", wrap=True) == [1, 2]
    assert bytewise.decode([0xF0, 0x9F, 0x98, 300]) == "\ufffd<s>"


def test_a_surrogate_pair_is_one_character_and_spans_count_it_as_two():
    spans = reference(steps.FixedLength(1)).spans("\ude00\ud83d\ude00a")
    assert spans == [("\ufffd".encode(), 0, 3, 0, 1), ("\U0001f600".encode(), 3, 7, 1, 3), (b"a", 7, 8, 3, 4)]


def test_spans_lead_back_through_normalizers_and_stripped_whitespace():
    compose = (normalizers.Normalize(normalizers.NormalForm.NFC),)
    start = replace(START, lstrip=True)
    spans = reference(steps.Metaspace("_"), normalizers=compose, added_tokens=(start,)).spans(
        "e\u0301 b  <s>", True
    )
    assert spans == [("_\xe9".encode(), 0, 3, 0, 2), (b"_b", 3, 5, 2, 4), (start, 5, 10, 4, 9)]


def test_a_span_inside_a_character_has_its_own_bytes():
    assert reference(steps.SplitBytes(b"\xa9")).spans("a\xe9") == [
        (b"a\xc3", 0, 2, 0, 2),
        (b"\xa9", 2, 3, 1, 2),
    ]


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(portable_models(), st.data())
def test_spans_hold_the_pieces_in_order_under_any_pipeline(model, data):
    text = data.draw(short_texts(model))
    spans = Reference(model).spans(text, special=True)
    assert [span.piece for span in spans] == Reference(model).pieces(text, special=True)
    assert all(0 <= span.byte_start <= span.byte_end <= len(text.encode()) for span in spans)
    assert all(0 <= span.char_start <= span.char_end <= len(text) for span in spans)
    assert model.quirks or all(one.byte_start <= other.byte_start for one, other in pairwise(spans))


def test_token_bytes_are_the_text_that_an_id_stands_for():
    entries = {b"##a</w>": 0, b"<0xC3>": 1}
    bpe = Bpe(
        entries, ByList(()), False, byte_fallback=True, continuing_prefix=b"##", end_of_word_suffix=b"</w>"
    )
    token_bytes = Reference(Model("test", bpe, added_tokens=(START,))).token_bytes
    assert list(map(token_bytes, (0, 1, 300, 2))) == [b"a", b"\xc3", b"<s>", None]


def test_one_stage_can_be_replaced():
    model = reference(steps.ByteLevel()).model
    assert Reference(model, replace(stages_of(model), scalars=str.upper)).encode("a") == [ord("A")]


def test_character_classes_tell_apart_what_the_steps_do():
    classes = character_classes(reference(steps.Metaspace("_"), steps.Digits()).model)
    assert len({tuple(character in members for members in classes) for character in " _1\xb2ab"}) == 4


def test_every_byte_has_a_stand_in_of_its_own():
    assert to_stand_ins(b" \n!\xad") == "\u0120\u010a!\u0143"
    assert from_stand_ins(to_stand_ins(bytes(range(256)))) == bytes(range(256))
    assert from_stand_ins(" a") is None
