import json
import re
from dataclasses import replace
from functools import partial

import pytest
from click.testing import CliRunner

from equivalence import formats
from equivalence.cli import main
from equivalence.formats.gguf.reader import read as read_gguf
from equivalence.formats.source import Source
from equivalence.model import AddedToken, Bpe, ByList, Dialect, EntryType, Model, Pattern, WordLevel, decoders
from equivalence.model.alphabet import from_stand_ins
from equivalence.model.normalizers import Lowercase
from equivalence.model.pre_tokenizers import Behavior, Punctuation, Split, SplitBytes, WhitespaceSplit
from equivalence.proof.lint import lint
from equivalence.proof.lint.rules import RULES
from equivalence.proof.search import UNKNOWN_TEXTS
from equivalence.reference import Reference
from tests.proof import small_models
from tests.proof.small_models import (
    listed,
    ranked,
    retyped,
    scored,
    texts,
    unigram,
    with_fallback,
    without,
    word_piece,
)
from tools import small_ggufs

WORDS = r"[a-z]+|[^a-z]"
UNMARK = decoders.Replace(Pattern("\u2581", Dialect.LITERAL), " ")
FALLBACK = replace(
    with_fallback("a b", "b c", "ab c"),
    decoders=(UNMARK, decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)),
)
model = partial(small_models.model, decoders=(decoders.ByteLevel(),))
SOUND = model(listed("a b"))


def added(*tokens, base=SOUND, **stages):
    return replace(base, added_tokens=tokens, **stages)


def shared_id(bpe):
    return replace(bpe, vocabulary={**bpe.vocabulary, b"b": bpe.vocabulary[b"a"]})


def gguf(content):
    return read_gguf(Source("a.gguf", content))


PHI_3 = [(f"<|{name}|>", small_ggufs.CONTROL) for name in ("end", "assistant", "placeholder1", "user")]
LETTERS = {"a": -2.0, "b": -2.0}


def pieces(algorithm):
    return Model("pieces", algorithm, decoders=(decoders.SentencePiece(),))


def words(algorithm):
    return Model("words", algorithm, (Punctuation(),), (Lowercase(),), decoders=(decoders.WordPiece(),))


def renamed(algorithm, old, new):
    return replace(algorithm, entries=tuple(new if entry == old else entry for entry in algorithm.entries))


# A model, and the kind, level, entry and example of each of its defects.
CASES = [
    (SOUND, []),
    (gguf(small_ggufs.bpe()), []),
    (gguf(small_ggufs.bpe(pre=None)), [("default-pre", "error", None, "it's 2024")]),
    (gguf(small_ggufs.bpe(pre="default")), [("default-pre", "error", None, "it's 2024")]),
    (gguf(small_ggufs.scored("llama", small_ggufs.ENTRIES, pre="default")), []),
    (
        gguf(small_ggufs.scored("t5", small_ggufs.ENTRIES, unknown_token_id=None)),
        [
            ("default-unknown-id", "error", b"</s>", UNKNOWN_TEXTS[0]),
            ("special-from-text", "warning", b"</s>", "</s>"),
        ],
    ),
    (gguf(small_ggufs.bpe(added=PHI_3, name="Phi-3")), [("flags-by-name", "warning", None, "a <|user|>\na")]),
    (gguf(small_ggufs.bpe(added=PHI_3, name="tuned")), [("flags-by-name", "warning", None, "<|user|>\nHi")]),
    (FALLBACK, []),
    (replace(SOUND, decoders=FALLBACK.decoders), [("decoder", "error", None, "hello world")]),
    (model(listed("t o", "k e", "ke n", entries=["token"])), [("unreachable", "error", b"token", "token")]),
    (model(listed(entries=["abc"])), [("unreachable", "error", b"abc", "abc")]),
    (model(listed(entries=["<pad>"])), [("unreachable", "warning", b"<pad>", "<pad>")]),
    (model(listed(entries=["unused12"])), [("unreachable", "warning", b"unused12", "unused12")]),
    (model(listed(entries=["a!"]), WORDS), [("unreachable", "warning", b"a!", None)]),
    (model(ranked("abc"), WORDS), [("unreachable", "warning", b"abc", "abca")]),
    (model(listed("a b", "b c", "ab c", "a bc")), [("dead-merge", "warning", b"abc", None)]),
    (model(listed("a b", "b c", "a b")), [("duplicate-merge", "warning", b"ab", "abc")]),
    (model(listed("a b", "a b")), [("duplicate-merge", "warning", b"ab", None)]),
    (model(without(listed(), b"\x04")), [("missing-byte", "error", b"\x04", "\x04")]),
    (model(without(listed(), b"\xc0")), [("missing-byte", "warning", b"\xc0", None)]),
    (model(without(listed(unknown_token=b"?"), b"a")), [("missing-byte", "warning", b"a", "a")]),
    (
        replace(FALLBACK, algorithm=without(FALLBACK.as_bpe(), b"<0x41>")),
        [("incomplete-fallback", "error", b"<0x41>", "A")],
    ),
    (
        replace(FALLBACK, algorithm=without(FALLBACK.as_bpe(), b"<0x61>")),
        [("incomplete-fallback", "warning", b"<0x61>", None)],
    ),
    (
        Model("letters", Bpe({b"a": 0}, ByList(()), byte_level=False), decoders=()),
        [("no-unknown", "error", None, "!")],
    ),
    (model(shared_id(listed())), [("duplicate-id", "error", b"b", "b")]),
    (added(AddedToken("<s>", 97)), [("special-collision", "error", b"<s>", "<s>")]),
    (
        added(AddedToken("<s>", 900), AddedToken("<t>", 900)),
        [("special-collision", "warning", b"<t>", "<t>")],
    ),
    (
        added(
            *(AddedToken(text, 900 + i, normalized=True) for i, text in enumerate("Xx")),
            normalizers=(Lowercase(),),
        ),
        [("special-collision", "error", b"x", "x")],
    ),
    (
        added(AddedToken("<a>", 900), AddedToken("<a>b", 901)),
        [("special-prefix", "warning", b"<a>b", "<a>b")],
    ),
    (
        added(AddedToken("<a>", 900), AddedToken("<a>b", 901), base=model(ranked())),
        [("special-prefix", "error", b"<a>b", "<a>b")],
    ),
    (added(AddedToken("ab", 256)), [("special-from-text", "warning", b"ab", "ab")]),
    (model(ranked(), r"[^\u4e00]+", Behavior.REMOVED), [("dropped-text", "error", None, "\u4e00")]),
    (model(ranked(), r"\S+", Behavior.REMOVED), [("dropped-text", "error", None, " ")]),
    (
        replace(FALLBACK, normalizers=(), pre_tokenizers=(WhitespaceSplit(),)),
        [("dropped-text", "warning", None, " ")],
    ),
    (model(ranked(), r"[0-9]{1,3}+|[^0-9]"), [("dialect", "warning", None, "1111")]),
    (
        replace(model(listed("a ,")), pre_tokenizers=(SplitBytes(b","),)),
        [("crossing-merge", "error", b"a,", "a,")],
    ),
    (pieces(scored(LETTERS | {"ab": -1.0})), []),
    (pieces(scored(LETTERS | {"aba": -1.0})), [("unreachable", "error", b"aba", "aba")]),
    (pieces(retyped(scored(LETTERS | {"aba": -1.0}), "aba", EntryType.USER_DEFINED)), []),
    (pieces(scored(dict.fromkeys(texts("ab", 3)[1:], 0.0))), [("flat-scores", "error", None, None)]),
    (pieces(unigram(LETTERS | {"ab": -1.0})), []),
    (pieces(unigram(LETTERS | {"ab": -1.0, "abb": -4.0})), [("unreachable", "warning", b"abb", "abb")]),
    (pieces(replace(unigram(LETTERS), unknown_id=None)), [("no-unknown", "error", None, "\u0f03")]),
    (pieces(renamed(unigram(LETTERS), b"b", b"a")), [("repeated-entry", "error", b"a", None)]),
    (
        pieces(renamed(unigram(LETTERS, byte_fallback=True), b"<0x41>", b"<x>")),
        [("incomplete-fallback", "error", b"<0x41>", "A")],
    ),
    (words(word_piece("a", "##a")), []),
    (words(word_piece("a")), [("missing-continuation", "warning", b"##a", "aa")]),
    (words(word_piece("[PAD]")), [("unreachable", "warning", b"[PAD]", None)]),
    (words(word_piece("COVID")), [("unreachable", "error", b"COVID", "COVID")]),
    (words(word_piece("abc", max_characters=2)), [("unreachable", "error", b"abc", "abc")]),
    (words(WordLevel({b"a": 0})), [("no-unknown", "error", b"[UNK]", "\u0f03")]),
    (words(WordLevel({b"[UNK]": 0, b"a": 1, b"b": 1})), [("duplicate-id", "error", b"b", "b")]),
]


@pytest.mark.parametrize(("linted", "expected"), CASES)
def test_a_model_has_just_these_defects(linted, expected):
    result = lint(linted)
    assert [(found.kind, found.level, found.entry, found.example) for found in result.defects] == expected
    assert result.exit_status == any(level == "error" for _, level, _, _ in expected)
    for found in result.defects:
        assert result.meanings[found.kind]
        if found.example:
            assert found.example_ids == Reference(linted).encode(found.example, found.special)


@pytest.mark.parametrize(
    ("merges", "entry", "advice"),
    [
        (["h a", "ha b", "A h"], "Ahab", "Add the merge `A hab`."),
        (["h a", "ha b", "A h", "a b", "Ah ab"], "Ahab", "Add the merge `A hab`."),
        (["a b"], " ab", "Add the merge `\u0120 ab`."),
        (["b c"], "abcd", "Add the merges `a bc`, `abc d` and the entry `abc`."),
        ([], "abab", "Add the merges `a b`, `ab ab` and the entry `ab`."),
    ],
)
def test_an_entry_added_by_hand_is_an_error_that_names_the_merges_that_mend_it(merges, entry, advice):
    bpe = listed(*merges, entries=[entry])
    (error,) = [found for found in lint(model(bpe)).defects if found.level == "error"]
    assert error.message == f"No merge makes {entry!r} (id {error.id}). {advice}"
    named = [tuple(map(from_stand_ins, merge.split())) for merge in re.findall(r"`(\S+ \S+)`", advice)]
    vocabulary = {left + right: 900 + at for at, (left, right) in enumerate(named)} | bpe.vocabulary
    mended = Bpe(vocabulary, ByList((*bpe.listed_merges, *named)))
    assert Reference(model(mended)).encode(entry) == [error.id]


def test_every_rule_has_a_case():
    about_files = {"release", "note"}
    assert {kind for _, expected in CASES for kind, *_ in expected} | about_files == {
        rule.kind for rule in RULES
    }


def test_a_rule_that_cannot_be_decided_says_so():
    endless = Model(
        "endless", Bpe({b"a": 0, b"aa": 0}, ByList(((b"a", b"a"),)), byte_level=False, unknown_token=b"a")
    )
    assert "unchecked" in lint(endless).meanings


def test_lint_does_not_pass_a_model_whose_errors_it_could_not_rule_out():
    # This drops the last character of any run of 5,000, which no short text shows.
    result = run(r"regex:[\s\S](?<!a{5000})")
    assert result.exit_code == 2
    assert "Some errors could not be ruled out" in result.output
    # Only the rule about dialects is undecided here, and it finds no errors.
    warned = lint(Model("m", formats.load("cl100k").algorithm, (Split(Pattern(r"a{5000}$")),)))
    assert "unchecked" in warned.meanings and warned.complete


def run(*arguments):
    return CliRunner().invoke(main, ["lint", *map(str, arguments)])


def edited_file(tmp_path, edit):
    path = tmp_path / "tokenizer.json"
    formats.save(SOUND, path)
    document = json.loads(path.read_bytes())
    edit(document)
    path.write_text(json.dumps(document), encoding="utf-8")
    return path


def kinds(result):
    return {(defect["kind"], defect["level"]) for defect in json.loads(result.stdout)["defects"]}


def test_a_merge_that_names_a_missing_entry_is_an_error(tmp_path):
    result = run(edited_file(tmp_path, lambda file: file["model"]["merges"].append(["x", "y"])), "--json")
    assert result.exit_code == 1
    assert ("missing-entry", "error") in kinds(result)


def test_a_file_that_one_release_refuses_is_a_warning(tmp_path):
    path = edited_file(tmp_path, lambda file: file["pre_tokenizer"]["pretokenizers"][0].pop("invert"))
    result = run(path, "--json")
    assert (result.exit_code, kinds(result)) == (0, {("release", "warning")})


def test_an_option_that_does_not_apply_is_noted(tmp_path):
    assert kinds(run(edited_file(tmp_path, len), "--json", "--pattern", "gpt2")) == {("note", "warning")}


def test_a_damaged_hash_table_is_an_error(tmp_path):
    path = tmp_path / "ranks.ttkb"
    formats.save(model(ranked(), WORDS, Behavior.REMOVED), path)
    assert run(path, "--pattern", "gpt2").exit_code == 0
    content = path.read_bytes()
    path.write_bytes(content[:28] + b"\xff" * 64 + content[92:])
    result = run(path, "--pattern", "gpt2", "--json")
    assert (result.exit_code, kinds(result)) == (1, {("hash-table", "error")})


def test_many_defects_are_folded_in_the_terminal_and_complete_in_json(tmp_path):
    path = tmp_path / "tokenizer.json"
    formats.save(model(listed(entries=[f"[/x{number}]" for number in range(300)])), path)
    lines = run(path).stdout.splitlines()
    assert len(lines) < 15
    assert any("'[/x0]'" in line for line in lines[:5])
    assert lines[-1].endswith("0 errors, 300 warnings.")
    defects = json.loads(run(path, "--json").stdout)["defects"]
    assert (len(defects), defects[0]["kind"], defects[0]["entry"]) == (300, "unreachable", "[/x0]")
