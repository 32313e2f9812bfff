"""Faults of the split itself: a wrong pattern, a pattern rewritten for another engine, a step left out."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from equivalence.core.stage import Stage
from equivalence.faults.fault import Evidence, Hook, Parameters, Witness, fault, one_of
from equivalence.faults.reclassify import splits_of, with_patterns
from equivalence.model import Dialect, Model, Pattern
from equivalence.model.pattern import NAMED_PATTERNS
from equivalence.model.pre_tokenizers import ByteLevel, Split, matches_of
from equivalence.patterns.edits import single_edits
from equivalence.reference import Segment, Stages


def _rewritten(model: Model, old: str, new: str) -> Model:
    """`old` is a regex over each pattern's source, and `new` is plain text."""

    def change(pattern: Pattern) -> Pattern:
        literal = pattern.dialect is Dialect.LITERAL
        return pattern if literal else replace(pattern, source=re.sub(old, lambda _: new, pattern.source))

    return with_patterns(model, change)


_CONTRACTIONS = (
    r"'?\(\?i?:(?:'s\|'t\|'re\|'ve\|'m\|'ll\|'d|\[sdmt\]\|ll\|ve\|re)\)|'s\|'t\|'re\|'ve\|'m\|'ll\|'d"
)


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=r"Cut numbers as the pattern says: `\p{N}{1,3}` takes up to three at a time, from the left.",
    witness=Witness("cl100k", "1000", {"most": 2}),
    guess=one_of("most", (1, 2, 3, 4, 5, 6, 8)),
)
def digit_cap(model: Model, most: int) -> Model:
    """A number is cut after every {most} digits."""
    return _rewritten(model, r"(?<=[|?])\\p\{N\}(\{1,\d\}\+?|\+\+?)?(?=\|)", rf"\p{{N}}{{1,{most}}}")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=r"In Oniguruma and in tokenizer.json `{1,3}+` repeats the group. Write `\p{N}{1,3}`.",
    witness=Witness("cl100k", "1000"),
)
def digits_uncapped(model: Model) -> Model:
    """A run of digits is one piece, however long. Pasting tiktoken's possessive `{1,3}+` does this."""
    return _rewritten(model, r"(?<=\|)\\p\{N\}(\{1,\d\}\+?)?(?=\|)", r"\p{N}+")


@fault(Stage.SPLIT, Hook.MODEL, fix="Count digits from the left.", witness=Witness("cl100k", "1000"))
def digits_grouped_from_the_right(model: Model) -> Model:
    """Digits are grouped in threes from the end of the number, like thousands."""
    return _rewritten(model, r"\\p\{N\}\{1,3\}\+?", r"\p{N}{1,3}(?=(?:\p{N}{3})*+(?!\p{N}))")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Keep `(?i:...)` around the contractions, or spell both cases out, with U+017F as an `s`.",
    witness=Witness("cl100k", "a'Ta"),
)
def contractions_case_sensitive(model: Model) -> Model:
    """Only lower-case contractions are recognised: `'S` and `'LL` are not."""
    return _rewritten(model, r"\(\?i:", "(?:")


@fault(
    Stage.SPLIT, Hook.MODEL, fix="GPT-2's contractions are lower case only.", witness=Witness("r50k", "I'S")
)
def contractions_case_insensitive(model: Model) -> Model:
    """Upper-case contractions are recognised, though the pattern has lower-case ones only."""
    return _rewritten(model, _CONTRACTIONS, "(?i:'s|'t|'re|'ve|'m|'ll|'d)")


def _contractions(evidence: Evidence) -> Iterator[Parameters]:
    endings = ("s", "t", "re", "ve", "m", "ll", "d")
    return ({"ending": ending} for ending in endings if f"'{ending}" in evidence.text.casefold())


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Compare the contractions with the original pattern, character by character.",
    witness=Witness("gpt2-style", "they'll go", {"ending": "ll"}),
    link="https://github.com/latitudegames/GPT-3-Encoder/issues/5",
    guess=_contractions,
)
def contraction_missing(model: Model, ending: str) -> Model:
    """The contraction '{ending} is not recognised."""
    flag = "i" if any("(?i:" in split.pattern.source for split in splits_of(model)) else ""
    kept = "|".join(f"'{other}" for other in ("s", "t", "re", "ve", "m", "ll", "d") if other != ending)
    return _rewritten(model, _CONTRACTIONS, f"(?{flag}:{kept})")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Only the seven listed endings are contractions.",
    witness=Witness("gpt2-style", "it'sa"),
    link="https://github.com/ohdearquant/lattice/pull/519",
)
def contraction_takes_every_letter(model: Model) -> Model:
    """An apostrophe takes all the letters after it."""
    return _rewritten(model, _CONTRACTIONS, r"(?:'\p{L}+)")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="A contraction ends its piece even before a letter.",
    witness=Witness("r50k", "it'sa"),
)
def contraction_needs_word_end(model: Model) -> Model:
    """A contraction counts only where no letter follows it."""
    flag = "i" if any("(?i:" in split.pattern.source for split in splits_of(model)) else ""
    return _rewritten(model, _CONTRACTIONS, rf"(?:(?{flag}:'s|'t|'re|'ve|'m|'ll|'d)(?!\p{{L}}))")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Without look-ahead, give the last character of a whitespace run back when text follows it.",
    witness=Witness("cl100k", "a   the"),
    link="https://github.com/keras-team/keras-hub/pull/1910",
)
def whitespace_look_ahead_dropped(model: Model) -> Model:
    r"""`\s+(?!\S)` has lost its look-ahead, so a run of whitespace keeps the space that starts the next word."""
    return _rewritten(model, r"\\s\+\(\?!\\S\)", r"\s+")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Give the last character back only when something other than whitespace follows.",
    witness=Witness("r50k", "a    "),
)
def trailing_whitespace_cut(model: Model) -> Model:
    """A run of whitespace gives up its last character even at the end of the text."""
    return _rewritten(model, r"(\\s\+\+\$\|)?\\s\+\(\?!\\S\)", r"\s+(?=\s)")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=r"Use `\z`, or switch multi-line mode off.",
    witness=Witness("r50k", "\n\n #"),
)
def dollar_ends_a_line(model: Model) -> Model:
    """`$` is the end of a line, and the run of whitespace before it is not possessive."""
    return _rewritten(model, r"\\s\+\+\$", r"\s+(?=\n|\z)")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=r"Keep `\s*[\r\n]+`: whitespace up to its last line break is one piece.",
    witness=Witness("llama3", "Title\n\nBody"),
    link="https://github.com/ggml-org/llama.cpp/issues/6809",
)
def newline_run_cut(model: Model) -> Model:
    """Line breaks are treated like other whitespace, so a blank line before text becomes two pieces."""
    return _rewritten(model, r"\\s\*\[\\r\\n\]\+?\|", "")


@fault(Stage.SPLIT, Hook.MODEL, fix=r"Test for both `\r` and `\n`.", witness=Witness("cl100k", ".\r\n"))
def carriage_return_is_no_newline(model: Model) -> Model:
    """A carriage return is whitespace but not a line break."""
    return _rewritten(model, r"\\r\\n", r"\n")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=r"Let punctuation take the `[\r\n]*` after it.",
    witness=Witness("cl100k", "end.\n"),
)
def punctuation_leaves_newlines(model: Model) -> Model:
    """Line breaks after punctuation start a piece of their own."""
    return _rewritten(model, r"\[\\r\\n/?\]\*\+?", "")


@fault(Stage.SPLIT, Hook.MODEL, fix=r"o200k's tail is `[\r\n/]*`.", witness=Witness("o200k", ".\n/"))
def slash_after_newline_dropped(model: Model) -> Model:
    """Punctuation and its line breaks do not take the slashes that follow."""
    return _rewritten(model, r"\[\\r\\n/\]", r"[\r\n]")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Any one character but a line break, a letter or a number may lead a word.",
    witness=Witness("cl100k", "we'l"),
)
def only_a_space_leads_a_word(model: Model) -> Model:
    """A word takes the space before it, but not a tab or a punctuation mark."""
    return _rewritten(model, r"\[\^\\r\\n\\p\{L\}\\p\{N\}\]\?", " ?")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Run the pattern on characters, with set operations switched on, or expand the intersection.",
    witness=Witness("kimi-k2", "a\u4e2db"),
    link="https://github.com/crusoecloud/fastokens/pull/18",
)
def class_intersection_ignored(model: Model) -> Model:
    """`&&` in a class is not read as an intersection."""
    return _rewritten(model, r"&&\[[^\]]*\]", "&")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Take the pattern from the model. Never pick it by default, or by a part of its text.",
    witness=Witness("cl100k", "an iPhone, 1000", {"pattern": "gpt2"}),
    link="https://github.com/ggml-org/llama.cpp/issues/3502",
    guess=one_of("pattern", ("gpt2", "llama3", "cl100k", "o200k", "qwen2")),
)
def wrong_pattern(model: Model, pattern: str) -> Model:
    """The text is split with {pattern}'s pattern, which is not this model's."""
    return (
        replace(model, pre_tokenizers=matches_of(NAMED_PATTERNS[pattern]))
        if model.as_bpe().byte_level
        else model
    )


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Run every step of the Sequence, each on the pieces of the step before.",
    witness=Witness("deepseek-v3", "order 1234567 1000"),
    link="https://github.com/microsoft/onnxruntime-extensions/pull/1064",
)
def only_last_split_kept(model: Model) -> Model:
    """Of a sequence of Splits, only the last is run."""
    earlier = [step for step in model.pre_tokenizers if isinstance(step, Split)][:-1]
    return replace(model, pre_tokenizers=tuple(step for step in model.pre_tokenizers if step not in earlier))


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Run every step of the Sequence, each on the pieces of the step before.",
    witness=Witness("falcon", "it's", {"step": 1}),
    guess=lambda evidence: [{"step": index + 1} for index in range(len(evidence.model.pre_tokenizers))],
)
def split_step_skipped(model: Model, step: int) -> Model:
    """Step {step} of the pre-tokenizer makes no cuts."""
    steps = list(model.pre_tokenizers)
    steps[step - 1 : step] = [
        replace(one, use_regex=False) for one in steps[step - 1 : step] if isinstance(one, ByteLevel)
    ]
    return replace(model, pre_tokenizers=tuple(steps))


@fault(
    Stage.SPLIT,
    Hook.STAGES,
    fix="A lone whitespace character other than the space is a piece, and the next piece starts afresh.",
    witness=Witness("r50k", "\t's"),
)
def contraction_missed_after_whitespace(stages: Stages, _: Model) -> Stages:
    """After a tab or another whitespace character, an apostrophe is punctuation and starts no contraction."""

    def split(segment: Segment) -> list[bytes]:
        pieces = stages.split(segment)
        for index in reversed(
            [
                i
                for i, pair in enumerate(pairwise(pieces), 1)
                if pair[0] in b"\t\x0b\x0c" and pair[1][:1] == b"'"
            ]
        ):
            rest = b"".join(pieces[index : index + 2])[1:]
            if rest[:1].isalpha():
                pieces[index : index + 2] = [b"'", *stages.split(Segment(rest.decode(), False))]
        return pieces

    return replace(stages, split=split)


@lru_cache(maxsize=8)
def _edits_of(pattern: Pattern, version: int) -> list[Parameters]:
    edits = single_edits(pattern, version) if len(pattern.source) < 1000 else ()
    return [{"edit": edit, "right": pattern.source, "wrong": mutant.source} for edit, mutant in edits]


def _single_edits(evidence: Evidence) -> Iterator[Parameters]:
    """There are hundreds, so none is tried unless some split could give the subject's output."""
    if evidence.could_be_split and len(evidence.text) < 200:
        for pattern in dict.fromkeys(split.pattern for split in splits_of(evidence.model)):
            yield from _edits_of(Pattern(pattern.source, pattern.dialect), evidence.model.unicode.regex)


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Compare the implementation's split with the pattern at that place.",
    witness=Witness(
        "r50k",
        "a the",
        {"edit": "a space dropped", "right": NAMED_PATTERNS["r50k"].source, "wrong": r"\p{L}+|[^\p{L}]"},
    ),
    guess=_single_edits,
    generic=True,
)
def pattern_edit(model: Model, edit: str, right: str, wrong: str) -> Model:
    """The text is split as by the pattern with one change: {edit}."""
    return with_patterns(
        model, lambda pattern: replace(pattern, source=wrong) if pattern.source == right else pattern
    )
