"""A diff explains a Unigram result by its paths, a WordPiece one by its matches, and BPE by score by its scores."""

from dataclasses import replace

import msgspec
import pytest

from equivalence.diagnose.diff import build_diff
from equivalence.model import EntryType, Model, ScoredBpe, Unigram, WordPiece
from equivalence.model.pre_tokenizers import WhitespaceSplit
from equivalence.reference import Reference
from equivalence.render.finding import diff_lines
from equivalence.render.html import html_page
from equivalence.render.layout import Layout, plain
from equivalence.render.markdown import report_markdown
from equivalence.report.records import Diff
from tests.render.reports import finding, report

SCORES = {
    "<unk>": 0,
    "a": -1,
    "aa": -1.5,
    "b": -2,
    "ab": -2.999,
    "<": -1,
    "<b": -9,
    "z": -1000,
    "<0xC3>": 0,
    "<0xA9>": 0,
    "\xe9": -5,
}
WORDS = ["[UNK]", "a", "ab", "##b", "##c", "##bd", "<b>"]


def scored(kind):
    types = [
        EntryType.UNKNOWN,
        *(EntryType.BYTE if "0x" in e else EntryType.NORMAL for e in list(SCORES)[1:]),
    ]
    entries = tuple(entry.encode() for entry in SCORES)
    return Model(name="m", algorithm=kind(entries, tuple(map(float, SCORES.values())), tuple(types), 0, True))


WORDPIECE = Model(
    name="m",
    algorithm=WordPiece({word.encode(): i for i, word in enumerate(WORDS)}, max_characters=5),
    pre_tokenizers=(WhitespaceSplit(),),
)


def diff_of(model, text, *tokens):
    reference = Reference(model)
    diff = build_diff(reference, text, reference.encode(text), [model.vocabulary[t.encode()] for t in tokens])
    assert msgspec.json.decode(msgspec.json.encode(diff), type=Diff) == diff
    return diff


def shown(diff):
    return " ".join(plain(diff_lines(diff, ("reference", "port"), Layout())).split())


def test_two_paths_are_shown_with_their_scores_where_they_part():
    text = shown(diff_of(scored(Unigram), "baab", "b", "a", "a", "b"))
    assert 'reference -1.5 = "aa" -1.5 port -2 = "a" -1 "a" -1' in text
    assert "The path of reference scores 0.5 more. Rounding cannot account for that." in text


def test_a_tie_is_called_a_tie_and_no_cut_is_inferred():
    diff = diff_of(replace(scored(Unigram), pre_tokenizers=(WhitespaceSplit(),)), "aaa", "aa", "a")
    assert "score exactly the same" in shown(diff)
    assert diff.actual.pieces == diff.expected.pieces


@pytest.mark.parametrize(
    ("count", "verdict"), [(0, "Rounding cannot"), (12, "within the error of 32-bit sums")]
)
def test_rounding_accounts_for_a_small_gap_only_once_the_sum_is_large(count, verdict):
    model = scored(Unigram)
    reference, before = Reference(model), [model.vocabulary[b"z"]] * count
    sides = ([*before, *(model.vocabulary[token] for token in path)] for path in ([b"ab"], [b"a", b"b"]))
    assert verdict in shown(build_diff(reference, "z" * count + "ab", *sides))


def test_byte_tokens_are_one_unknown_character():
    paths = diff_of(scored(Unigram), "\xe9", "<0xC3>", "<0xA9>").paths
    assert [(token.hex, token.score) for token in paths.actual] == [("c3a9", -1010)]


@pytest.mark.parametrize("tokens", [["b"], ["<unk>"], []])
def test_tokens_that_spell_other_text_have_no_paths(tokens):
    assert diff_of(scored(Unigram), "a", *tokens).paths is None


@pytest.mark.parametrize(
    ("text", "tokens", "expected"),
    [
        ("a abd", ["a", "a", "##bd"], 'in "abd" "ab" No entry continues the word at character 3, "d", so'),
        ("x", ["a"], 'No entry starts the word at character 1, "x"'),
        ("abbbbb", ["ab", *["##b"] * 4], "The word has 6 characters and the limit is 5, so it is unknown."),
        ("abc", ["a", "##b", "##c"], 'in "abc" "ab" "##c"'),
    ],
)
def test_wordpiece_shows_where_a_word_fails(text, tokens, expected):
    assert expected in shown(diff_of(WORDPIECE, text, *tokens))


def test_a_continuing_token_is_shown_with_its_prefix():
    assert 'port "a" "##b"' in shown(diff_of(WORDPIECE, "ab", "a", "##b"))


def test_no_cut_is_invented_for_a_model_that_does_not_split():
    diff = diff_of(scored(ScoredBpe), "aab", "a", "ab")
    assert diff.actual.pieces == diff.expected.pieces


def test_merges_by_score_show_their_scores():
    assert '"a" + "a" score -1.5 at byte 0 <- port does not make this merge' in shown(
        diff_of(scored(ScoredBpe), "aab", "a", "ab")
    )


@pytest.mark.parametrize(
    ("model", "text", "tokens", "expected"),
    [
        (scored(Unigram), "<b", ["<b"], "scores 6 more"),
        (WORDPIECE, "<b>x", ["<b>"], "at character 4"),
        (scored(ScoredBpe), "<b", ["<", "b"], "score -9 at byte 0"),
    ],
)
def test_the_page_and_the_summary_explain_it_too(model, text, tokens, expected):
    whole = report(msgspec.structs.replace(finding(), text=text, diff=diff_of(model, text, *tokens)))
    page = html_page(whole)
    assert expected in page and expected in report_markdown(whole)
    assert "<b>" not in page.partition("<dt>Smallest input")[2].partition("</details>")[0]
