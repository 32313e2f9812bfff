"""Faults of the split: a wrong pattern, a pattern badly rewritten for another regex engine, or a missing step."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from equivalence.core.stage import Stage
from equivalence.faults.fault import Evidence, Hook, Parameters, Witness, Wording, bpe_fault, fault, one_of
from equivalence.faults.reclassify import splits_of, with_patterns
from equivalence.model import Dialect, Model, Pattern
from equivalence.model.pattern import NAMED_PATTERNS
from equivalence.model.pre_tokenizers import ByteLevel, Split, matches_of
from equivalence.patterns.edits import single_edits
from equivalence.reference import Segment, Stages


def _rewritten(model: Model, old: str, new: str) -> Model:
    """Returns the model with each match of the regex `old` in its patterns' source replaced by the text `new`."""

    def change(pattern: Pattern) -> Pattern:
        literal = pattern.dialect is Dialect.LITERAL
        return pattern if literal else replace(pattern, source=re.sub(old, lambda _: new, pattern.source))

    return with_patterns(model, change)


def _with_pattern(advice: str) -> Wording:
    """Returns a fix that quotes the model's patterns after the advice."""

    def fix(model: Model, **_: object) -> str:
        sources = [
            f"`{split.pattern.source}`" for split in splits_of(model) if len(split.pattern.source) < 400
        ]
        return f"{advice} The model splits by {', then '.join(sources)}." if sources else advice

    return fix


_ENDINGS = ("s", "t", "re", "ve", "m", "ll", "d")
_CONTRACTIONS = (
    r"'?\(\?i?:(?:'s\|'t\|'re\|'ve\|'m\|'ll\|'d|\[sdmt\]\|ll\|ve\|re)\)|'s\|'t\|'re\|'ve\|'m\|'ll\|'d"
)


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=_with_pattern("Cut numbers as the pattern says, from the left."),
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
    Stage.SPLIT,
    Hook.MODEL,
    fix="Match contractions in lower case only, as GPT-2's pattern does.",
    witness=Witness("r50k", "I'S"),
)
def contractions_case_insensitive(model: Model) -> Model:
    """Upper-case contractions are recognised, though the pattern has lower-case ones only."""
    return _rewritten(model, _CONTRACTIONS, "(?i:'s|'t|'re|'ve|'m|'ll|'d)")


def _contraction_group(model: Model, without: str = "") -> str:
    """A regex for the contractions, other than the ending `without`. It ignores case if the model's does."""
    flag = "i" if any("(?i:" in split.pattern.source for split in splits_of(model)) else ""
    kept = "|".join(f"'{ending}" for ending in _ENDINGS if ending != without)
    return f"(?{flag}:{kept})"


def _contractions(evidence: Evidence) -> Iterator[Parameters]:
    return ({"ending": ending} for ending in _ENDINGS if f"'{ending}" in evidence.text.casefold())


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=_with_pattern("Compare the contractions with the model's, character by character."),
    witness=Witness("gpt2-style", "they'll go", {"ending": "ll"}),
    link="https://github.com/latitudegames/GPT-3-Encoder/issues/5",
    guess=_contractions,
)
def contraction_missing(model: Model, ending: str) -> Model:
    """The contraction '{ending} is not recognised."""
    return _rewritten(model, _CONTRACTIONS, _contraction_group(model, without=ending))


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Treat only the pattern's seven endings as contractions.",
    witness=Witness("gpt2-style", "it'sa"),
    link="https://github.com/ohdearquant/lattice/pull/519",
)
def contraction_takes_every_letter(model: Model) -> Model:
    """An apostrophe and all the letters after it form one piece."""
    return _rewritten(model, _CONTRACTIONS, r"(?:'\p{L}+)")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="End the piece after a contraction, even if a letter follows.",
    witness=Witness("r50k", "it'sa"),
)
def contraction_needs_word_end(model: Model) -> Model:
    """A contraction counts only where no letter follows it."""
    return _rewritten(model, _CONTRACTIONS, rf"(?:{_contraction_group(model)}(?!\p{{L}}))")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="When other text follows a whitespace run, leave the run's last character for the next piece.",
    witness=Witness("cl100k", "a   the"),
    link="https://github.com/keras-team/keras-hub/pull/1910",
)
def whitespace_look_ahead_dropped(model: Model) -> Model:
    r"""`\s+(?!\S)` has lost its look-ahead, so a run of whitespace keeps the space that starts the next word."""
    return _rewritten(model, r"\\s\+\(\?!\\S\)", r"\s+")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Cut off the last character of a whitespace run only when other text follows the run.",
    witness=Witness("r50k", "a    "),
)
def trailing_whitespace_cut(model: Model) -> Model:
    """The last character of a whitespace run is cut off, even at the end of the text."""
    return _rewritten(model, r"(\\s\+\+\$\|)?\\s\+\(\?!\\S\)", r"\s+(?=\s)")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=r"Use `\z`, or switch multi-line mode off.",
    witness=Witness("r50k", "\n\n #"),
)
def dollar_ends_a_line(model: Model) -> Model:
    """`$` matches at the end of each line, and the whitespace run before it can backtrack to such a place."""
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
    """A carriage return counts as whitespace but not as a line break."""
    return _rewritten(model, r"\\r\\n", r"\n")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=r"Keep the line breaks after punctuation in its piece: `[\r\n]*`.",
    witness=Witness("cl100k", "end.\n"),
)
def punctuation_leaves_newlines(model: Model) -> Model:
    """Line breaks after punctuation start a piece of their own."""
    return _rewritten(model, r"\[\\r\\n/?\]\*\+?", "")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=r"After punctuation, match `[\r\n/]*`, as o200k's pattern does.",
    witness=Witness("o200k", ".\n/"),
)
def slash_after_newline_dropped(model: Model) -> Model:
    """Slashes after punctuation and line breaks start a new piece instead of joining that one."""
    return _rewritten(model, r"\[\\r\\n/\]", r"[\r\n]")


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Before a word, accept any one character that is not a line break, a letter or a number.",
    witness=Witness("cl100k", "we'l"),
)
def only_a_space_leads_a_word(model: Model) -> Model:
    """A word's piece includes a space before it, but not a tab or a punctuation mark."""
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
    detail=lambda model, step: " ".join(
        f"That is its {type(s).__name__} step." for s in model.pre_tokenizers[step - 1 : step]
    ),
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


@bpe_fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=_with_pattern("Do not fall back on a default, or recognise a pattern by a part of its text."),
    witness=Witness("cl100k", "an iPhone, 1000", {"pattern": "gpt2"}),
    link="https://github.com/ggml-org/llama.cpp/issues/3502",
    guess=one_of("pattern", ("gpt2", "llama3", "cl100k", "o200k", "qwen2")),
)
def wrong_pattern(model: Model, pattern: str) -> Model:
    """The text is split with {pattern}'s pattern, which is not this model's."""
    return replace(model, pre_tokenizers=matches_of(NAMED_PATTERNS[pattern])) if model.byte_level else model


@fault(
    Stage.SPLIT,
    Hook.STAGES,
    fix="Make a lone whitespace character other than the space a piece, then try the whole pattern again.",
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
    """Guesses every single edit of the model's patterns.

    There are hundreds, so none is tried unless a wrong split could explain the subject's output.
    """
    if evidence.could_be_split and len(evidence.text) < 200:
        for pattern in dict.fromkeys(split.pattern for split in splits_of(evidence.model)):
            yield from _edits_of(Pattern(pattern.source, pattern.dialect), evidence.model.unicode.regex)


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=lambda _, edit, right, wrong: (
        f"The model's pattern is `{right}`. The subject acts as `{wrong}` does."
    ),
    witness=Witness(
        "r50k",
        "a the",
        {"edit": "a space dropped", "right": NAMED_PATTERNS["r50k"].source, "wrong": r"\p{L}+|[^\p{L}]"},
    ),
    guess=_single_edits,
    generic=True,
)
def pattern_edit(model: Model, edit: str, right: str, wrong: str) -> Model:
    """The text is split as if the pattern had one change: {edit}."""
    return with_patterns(
        model, lambda pattern: replace(pattern, source=wrong) if pattern.source == right else pattern
    )
