"""A finding names the right cause and stage, or none, and one fault gives one finding with its trigger."""

import re
from dataclasses import replace

import pytest
import regex

from equivalence import Reference, load
from equivalence.compare.difference import Difference
from equivalence.core.case import Case
from equivalence.core.stage import Stage
from equivalence.diagnose import trigger_search
from equivalence.diagnose.cause import Cause
from equivalence.diagnose.doubts import doubted_faults
from equivalence.diagnose.prediction import Predictions
from equivalence.faults.catalogue import CATALOGUE, applied
from equivalence.faults.simulation import Simulation
from equivalence.model import AddedToken, Origin, Pattern
from equivalence.model.normalizers import NormalForm
from equivalence.model.pattern import GPT2
from equivalence.model.pre_tokenizers import ByteLevel, Split
from equivalence.reference.normalize import SPACES
from equivalence.render.terminal import finding_text
from equivalence.unicode.normal_forms import normalize
from tests.fakes.ports import MODEL, NO_LONG_S, port, reference

PROSE = ["It's 2024, isn't it?\n\n", "getUserName(1234567) ", "a (b) c.\n", "I'LL pay $1000", "x = y + 1;"]


def test_another_split_is_one_finding_and_not_a_list_of_partial_causes(findings):
    """The split is llama.cpp's default."""
    patterns = (r"[\p{P}\$\+<=>\^~\|]+", GPT2.source, r"\p{N}+", "[0-9][0-9][0-9]")
    steps = (*(Split(Pattern(source)) for source in patterns), ByteLevel())
    other = Reference(replace(load("llama4"), pre_tokenizers=steps))
    (finding,) = findings(other.encode, [*PROSE, "the end.\n/", "a\n\nb", "(the", "aThe"], "llama4")
    assert (finding.cause, finding.stage) == (None, "split")
    assert "another split" in finding.explanation


def test_ranks_without_their_shift_are_named_as_that(findings):
    model = load(MODEL)
    ids = {entry: rank + 1000 for entry, rank in model.vocabulary.items()}
    specials = tuple(AddedToken(f"<SPECIAL_{n}>", n) for n in range(1000))
    shifted = replace(
        model, algorithm=replace(model.algorithm, vocabulary=ids), added_tokens=specials, origin=Origin()
    )
    (finding,) = findings(port(), PROSE, shifted)
    assert finding.explanation == "Every entry's id is 1,000 too low."
    assert finding.fix.startswith("Add 1,000")


def test_isdigit_and_isspace_are_two_faults_each_with_its_classes(findings):
    digits = "".join(c for c in map(chr, range(0x20000)) if c.isdigit() and regex.match(r"\p{N}", c))
    lexer = port(
        (r"\p{N}{1,3}", f"[{digits}]{{1,3}}"),
        (r"\p{N}", digits),
        (r"[^\s", r"[^\t-\r\x1c-\x1f\p{Z}\x85"),
        (r"\S", r"[^\t-\r\x1c-\x1f\p{Z}\x85]"),
        (r"\s", r"[\t-\r\x1c-\x1f\p{Z}\x85]"),
    )
    found = {f.cause: f for f in findings(lexer, ["\xbd's", "\u2167's", "\x1c's", "\x1f's"])}
    assert set(found) == {"misclassified", "python-whitespace"}
    assert (
        "should count as numbers, and count as punctuation or symbols" in found["misclassified"].explanation
    )
    assert (
        "should count as punctuation or symbols, and count as whitespace"
        in found["python-whitespace"].explanation
    )
    assert "U+001C-001F (and no others)" in finding_text(found["python-whitespace"])
    assert "there may be others" in finding_text(found["misclassified"])


def test_stripping_javascripts_whitespace_is_named(findings):
    token = AddedToken("</s>", 5000, special=False, rstrip=True)
    model = replace(load(MODEL), added_tokens=(token,), origin=Origin())

    def encode(text):
        first, *rest = re.split(r"</s>[^\S\x1c-\x1f\x85]*(?:\ufeff[^\S\x1c-\x1f\x85]*)*", text)
        return [*port()(first), *(i for part in rest for i in (token.id, *port()(part)))]

    (finding,) = findings(encode, ["</s>\x85", "a</s> \ufeffb"], model)
    assert (finding.cause, finding.stage) == ("strip-javascript-whitespace", "special")


@pytest.mark.parametrize("named", [True, False])
def test_a_truncated_text_is_one_finding(findings, monkeypatch, named):
    if not named:
        monkeypatch.delitem(CATALOGUE, "input-truncated")
    texts = ["the cat " * 700, "\u4e2d\u6587" * 2600, "1" * 5003, " " * 5010 + "x"]
    (finding,) = findings(lambda text: port()(text[:5000]), texts)
    assert (finding.stage, finding.trigger) == ("lost-text", "A text of 5,001 characters or more.")
    assert finding.cause == ("input-truncated" if named else None)
    assert finding.ordinary_text.touched == 0


def test_a_cause_that_fits_one_input_and_predicts_no_other_is_not_named(findings):
    """`text-ends-at-nul` gives the wrong ids of "\\0", and changes no control text that this subject gets right."""
    (finding,) = findings(lambda text: port()(text.removesuffix("\0")), ["a\0"])
    assert finding.cause is None
    assert finding.trigger == '"\\x00", at the end of the text.'


@pytest.mark.parametrize(
    ("change", "text", "stage", "trigger"),
    [
        (
            lambda text: re.sub(r"(?<=[0-9])\xad", "", text),
            "12\xad3",
            "lost-text",
            "An ASCII digit, then U+00AD.",
        ),
        (lambda text: text.replace("\u2026", "..."), "so\u2026", "normalize", 'A text with "\u2026".'),
    ],
)
def test_an_unfamiliar_fault_gets_its_stage_and_trigger(findings, change, text, stage, trigger):
    (finding,) = findings(lambda text: port()(change(text)), [text, f"a {text} b"])
    assert (finding.cause, finding.stage, finding.trigger, finding.count) == (None, stage, trigger, 2)
    trial = finding.trigger_trial
    assert trial.wrong == trial.instances > 0
    assert trial.right == trial.near_misses > 0


def test_a_stage_that_predicts_nothing_is_unknown(findings):
    (finding,) = findings(lambda text: [*port()(text), 7] if "?!" in text else port()(text), ["what?!"])
    assert (finding.cause, finding.stage) == (None, "unknown")


def test_two_unfamiliar_faults_are_two_findings(findings):
    def encode(text):
        return port()(re.sub(r"(?<=[0-9])\xad", "", text).replace("\u2026", "..."))

    assert {f.stage for f in findings(encode, ["1\xad", "a\u2026"])} == {"lost-text", "normalize"}


def test_a_finding_says_how_much_ordinary_text_it_touches(findings):
    (rare,) = findings(port(NO_LONG_S), ["a'\u017fa"])
    (common,) = findings(lambda text: port()(text.replace("\u03b1", "a")), ["\u03b1"])
    assert rare.ordinary_text.touched == 0 < common.ordinary_text.touched < common.ordinary_text.lines / 10
    assert next(iter(common.ordinary_text.by_script)) == "Greek"


def test_faults_of_scores_are_named_only_if_an_experiment_tells_them_apart(findings):
    def subject(model, name, **parameters):
        encode = Simulation(load(model), [applied(name, parameters)], fast=False).reference.encode
        return lambda text: encode(text)

    (alike,) = findings(subject("tiny-scores", "scores-not-loaded", score="-1"), ["bcd"], "tiny-scores")
    assert (alike.cause, alike.stage, alike.fix) == (None, "merge", None)
    assert "`leftmost-pair-first` or `scores-not-loaded`" in alike.explanation
    (told,) = findings(subject("t5-style", "scores-lose-precision", kept_as="integers"), ["Aa"], "t5-style")
    assert told.cause == "scores-lose-precision"


def test_a_fault_that_gives_a_part_of_the_wrong_merges_is_not_named(findings, monkeypatch):
    greedy = Simulation(load("tiny-unigram"), [applied("greedy-in-place-of-viterbi", {})]).reference.encode
    monkeypatch.delitem(CATALOGUE, "greedy-in-place-of-viterbi")
    found = findings(lambda text: greedy(text), ["lll", "aaaa", "abc"], "tiny-unigram")
    assert [finding.cause for finding in found] == [None]


def test_a_fix_names_the_unicode_version_to_use(findings):
    model = reference().model
    newer = Reference(replace(model, unicode=replace(model.unicode, regex=17)))
    (finding,) = findings(newer.encode, ["\u088f's"])
    assert "tiktoken 0.14 and tokenizers 1.0 use Unicode 16" in finding.fix
    assert finding.code_points_complete
    assert "U+088F" in finding.code_points


def normalizing(form, version):
    return lambda text: port()(normalize(NormalForm(form), text, version))


def test_a_normal_form_is_named_although_its_tables_are_older(findings, monkeypatch):
    """U+1E04D has a decomposition from Unicode 15 on, so the subject is right on it."""
    variations = Predictions._variations
    monkeypatch.setattr(Predictions, "_variations", lambda *given: [*variations(*given), Case("\U0001e04d")])
    found = findings(normalizing("NFKC", 14), ["\xa0", "a\u0323", "\U0001ccf9\xbd"])
    assert {finding.explanation for finding in found} == {
        "The text is normalized to NFKC, which the model does not ask for.",
        "The normal_forms tables come from Unicode 14.",
    }


@pytest.mark.parametrize(("form", "version"), [("NFD", 14), ("NFC", 12), ("NFKC", 9)])
def test_older_tables_get_their_own_version_and_not_the_nearest_that_fits(findings, form, version):
    """U+113C8 is of Unicode 16, so every older version fits it. Most of them differ only in the order of marks."""
    found = findings(normalizing(form, version), ["\xa0", "\u212b", "\U000113c8\U000113c2\U000113c2\u212b"])
    assert {finding.explanation for finding in found} == {
        f"The text is normalized to {form}, which the model does not ask for.",
        f"The normal_forms tables come from Unicode {version}.",
    }


def test_a_trigger_counts_the_characters_that_are_wrong_alone_once(findings):
    encode = normalizing("NFC", 16)
    changed = [c for c in map(chr, range(0x80, 0xD800)) if normalize(NormalForm.NFC, c, 16) != c]
    (finding,) = findings(encode, [*changed, "a\u0301"])
    alone, with_a_letter = finding.trigger.split(". Or ")[:2]
    assert alone.startswith(f"One of {len(changed)} characters")
    assert "U+0301" in with_a_letter and "U+2000" not in with_a_letter


def test_alternatives_that_read_the_same_are_given_once(findings, monkeypatch):
    monkeypatch.setattr(trigger_search, "_MOST_SUSPECTS", 500)
    changed = [c for c in map(chr, range(0x80, 0x3000)) if normalize(NormalForm.NFD, c, 16) != c]
    (finding,) = findings(normalizing("NFD", 16), changed)
    assert ". Or " not in finding.trigger and finding.trigger.endswith("Other texts show it too.")


def test_a_named_fault_gets_a_trigger_for_each_end_of_the_text(findings):
    (finding,) = findings(lambda text: port()(text.strip("".join(SPACES))), [" ", "a ", " a"])
    assert finding.cause == "text-trimmed"
    assert "at the end of the text" in finding.trigger and "at the start of the text" in finding.trigger


def test_three_faults_with_fitted_parameters_are_taken_for_one_wider_fault():
    def cause(name, **parameters):
        wrong = Difference(Case("a"), [], "fixtures")
        return Cause(Stage.SPLIT, wrong, applied(name, parameters))

    causes = [
        cause("entries-missing", ids=[300], found_whole=False),
        cause("misclassified", taken_for={"U+000A": ["U+001C"]}),
        cause("misclassified", taken_for={"U+000A": ["U+0085"]}),
    ]
    simulation = Simulation(load(MODEL))
    assert doubted_faults(causes[:2], [], simulation) == set()
    assert doubted_faults(causes, [], simulation) == {"entries-missing", "misclassified"}
