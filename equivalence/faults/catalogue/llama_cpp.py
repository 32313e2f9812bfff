"""Faults of llama.cpp: where it departs from the tokenizer that a GGUF declares.

Those of one algorithm are in `llama_cpp_scores` and `llama_cpp_words`. reports/known.toml accepts those that need
rare input. The others are named, and fail a check.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from equivalence.core.answer import Answer, Failure, Text
from equivalence.core.case import Case, Encode, RoundTrip
from equivalence.core.stage import Stage
from equivalence.faults.fault import Evidence, Hook, Parameters, Witness, bpe_fault, fault
from equivalence.faults.reclassify import reclassified, splits_of, with_patterns
from equivalence.formats.gguf.pre import pre_table
from equivalence.model import (
    AddedToken,
    EntryType,
    Model,
    Scored,
)
from equivalence.model.alphabet import MARKER, UTF8_BYTES
from equivalence.model.pattern import GPT2
from equivalence.model.pre_tokenizers import Behavior
from equivalence.patterns import matcher
from equivalence.reference import Reference, Stages
from equivalence.reference.added import Cutter, Segment
from equivalence.reference.merge_heap import merger_of
from equivalence.reference.normalize import SPACES, normalize
from equivalence.reference.split import split_text
from equivalence.reference.tokenizer import scalars
from equivalence.unicode.charset import CharSet

WITNESSES = "fixtures/engines/witnesses/"
_BPE, _GPT2 = f"{WITNESSES}bpe.gguf", f"{WITNESSES}gpt-2.gguf"
UPGRADE = "Upgrade llama.cpp: v0.9.0 has fixed this."
REPORT = (
    "This is llama.cpp's own rule, and no key of the GGUF changes it. Accept it, or report it to llama.cpp."
)

_ASCII_SPACES = " \t\n\v\f\r"
# llama.cpp makes the first kind of spelling a control token and the second a user-defined one, whatever the file says.
_ALWAYS_SPECIAL = re.compile(
    r"<\|(eot|eot_id|eom_id|im_end|end|return|calls?|flush|endoftext|end_of_text|repo_name|file_sep|ifm\|im_end"
    r"|(fim_|code_|plamo:fim_)?(prefix|suffix|middle)|fim_pad|fim_repo|plamo:file_separator)\|>"
    r"|<(/s|eos|turn\||\|tool_response|end_of_turn|end_of_utterance|fim[-_](prefix|suffix|middle|pad)|fim-repo"
    r"|reponame|REPO|PAD)>|_?<EOT>|\u2581?<(PRE|SUF|MID)>|\[(EOT|EOS|PAD)\]|\[e~\["
    r"|<\uff5c(end\u2581of\u2581sentence|fim\u2581(begin|hole|end))\uff5c>"
)
_NEVER_SPECIAL = {"<|channel|>", "<|message|>", "<|start|>", "<|constrain|>"}


# Special tokens


@fault(Stage.SPECIAL, Hook.MODEL, fix=REPORT, witness=Witness(_BPE, "<|end|>"))
def token_types_by_spelling(model: Model) -> Model:
    """Tokens that are spelled like a known end-of-turn or fill-in-the-middle token are special, and those of the
    Harmony format are always recognised, whatever types the file gives them."""
    tokens = {token.content: token for token in model.added_tokens}
    for entry, token_id in model.vocabulary.items():
        if entry.startswith((b"<", b"[", b"_<", MARKER.encode() + b"<")):
            text = entry.decode(errors="replace")
            if _ALWAYS_SPECIAL.fullmatch(text) or text in _NEVER_SPECIAL:
                tokens.setdefault(text, AddedToken(text, token_id))
    # In the Harmony format, <|end|> ends a message and not the generation.
    harmony = bool({"<|call|>", "<|calls|>"} & tokens.keys() and {"<|return|>", "<|flush|>"} & tokens.keys())
    never = _NEVER_SPECIAL | {"<|end|>"} if harmony else _NEVER_SPECIAL
    changed = tuple(
        replace(token, special=text not in never and (token.special or bool(_ALWAYS_SPECIAL.fullmatch(text))))
        for text, token in tokens.items()
    )
    if isinstance(algorithm := model.algorithm, Scored):
        special = {token.id for token in changed if token.special}
        ids = (i for i in special & algorithm.tokens.keys() if algorithm.types[i] is EntryType.USER_DEFINED)
        model = retyped(model, dict.fromkeys(ids, EntryType.CONTROL))
    return replace(model, added_tokens=changed)


@fault(Stage.SPECIAL, Hook.STAGES, fix=REPORT, witness=Witness(_BPE, "<a><bc>", op=Encode(special=True)))
def longest_added_token_first(stages: Stages, model: Model) -> Stages:
    """Added tokens are cut out one by one, the longest first wherever it is, and not from left to right. A special
    token that is not recognised hides no other, and `lstrip` and `rstrip` take only ASCII whitespace."""
    if not model.added_tokens or any(token.normalized or token.single_word for token in model.added_tokens):
        return stages
    longest_first = sorted(model.added_tokens, key=lambda token: -len(token.content.encode()))

    def cut(text: str, special: bool) -> list[Segment | AddedToken]:
        parts: Sequence[str | AddedToken] = [text]
        for token in longest_first:
            if token.content in text and (special or not token.special):
                parts = [
                    new
                    for part in parts
                    for new in (_cut_at(token, part) if isinstance(part, str) else [part])
                ]
        segments = (
            Segment(normalize(model, part), not index) if isinstance(part, str) else part
            for index, part in enumerate(parts)
        )
        return [part for part in segments if isinstance(part, AddedToken) or part.text]

    return replace(stages, cut=cut)


def _cut_at(token: AddedToken, text: str) -> Iterator[str | AddedToken]:
    while (start := text.find(token.content)) >= 0:
        before, text = text[:start], text[start + len(token.content) :]
        yield from filter(None, [before.rstrip(_ASCII_SPACES) if token.lstrip else before])
        yield token
        text = text.lstrip(_ASCII_SPACES) if token.rstrip else text
    yield from filter(None, [text])


def retyped(model: Model, new_types: Mapping[int, EntryType]) -> Model:
    """The model with other types for these ids."""
    algorithm = model.algorithm
    assert isinstance(algorithm, Scored)
    return replace(model, algorithm=_with_types(algorithm, tuple(new_types.items()))) if new_types else model


@lru_cache(maxsize=8)
def _with_types(algorithm: Scored, new_types: tuple[tuple[int, EntryType], ...]) -> Any:
    """Cached, because an algorithm's compiled tables go by its identity."""
    types = list(algorithm.types)
    for token_id, kind in new_types:
        types[token_id] = kind
    return replace(algorithm, types=tuple(types))


# Patterns and merges


@fault(Stage.SPLIT, Hook.MODEL, fix=REPORT, witness=Witness(_BPE, "a\u1c89"))
def classes_of_unicode_15_1(model: Model) -> Model:
    """The classes in patterns are those of Unicode 15.1, so newer letters, digits and marks are none of those."""
    # What 15.1 added to 15.0: ideographs and some symbols, each set under an older character of its kind.
    added = {
        "\U00030000": CharSet.of_labels(["U+2EBF0-2EE5D"]),
        "\u2ffb": CharSet.of_labels(["U+2FFC-2FFF", "U+31EF"]),
    }
    return reclassified(replace(model, unicode=replace(model.unicode, regex=15)), added)


@fault(Stage.SPLIT, Hook.MODEL, fix=UPGRADE, witness=Witness(f"{WITNESSES}symbols.gguf", "~/"))
def tilde_is_no_symbol(model: Model) -> Model:
    r"""`~` is not in `\p{S}`, as in build b9222 of llama.cpp."""
    return with_patterns(model, lambda p: replace(p, source=p.source.replace(r"\p{S}", r"[\p{S}&&[^~]]")))


@fault(Stage.SPLIT, Hook.MODEL, fix=UPGRADE, witness=Witness(_BPE, "a\u0301"))
def marks_left_out_of_words(model: Model) -> Model:
    """The pattern's words hold no combining marks, so Hindi and Thai words are cut apart, as in build b9222 of
    llama.cpp."""
    return with_patterns(model, lambda p: replace(p, source=p.source.replace(r"[\p{L}\p{M}&&", r"[\p{L}&&")))


@fault(Stage.SPLIT, Hook.MODEL, fix=REPORT, witness=Witness("o200k", "an iPhone"))
def case_classes_collapsed(model: Model) -> Model:
    r"""Each of `\p{Lu}`, `\p{Ll}` and the like means any letter, so a word is not cut where its case changes."""
    return with_patterns(model, lambda p: replace(p, source=re.sub(r"\\p\{L[ultmo]\}", r"\\p{L}", p.source)))


@fault(Stage.SPLIT, Hook.CLASSES, fix=REPORT, witness=Witness(f"{WITNESSES}ranges.gguf", "\u20ac\u3000"))
def wide_spaces_leave_ranges(model: Model) -> dict[str, CharSet]:
    r"""Whitespace outside ASCII, such as U+3000, matches `\s` but no range of characters that holds it."""
    return {"\v": CharSet.of(space for space in SPACES if not space.isascii())}


def _longest_regex_match(model: Model, case: Case) -> int:
    """The most characters in one match of a pattern for which llama.cpp has no code of its own."""
    if model.pre_tokenizers in {pre.pre_tokenizers for pre in pre_table().values() if pre.by_hand}:
        return 0
    longest, version = 0, model.unicode.regex
    parts = Cutter(model).cut(scalars(case.text), case.special)
    pieces = [part.text for part in parts if isinstance(part, Segment)]
    for split in splits_of(model):
        if split.pattern.source != GPT2.source:
            # A Split that joins neighbouring matches is written in a GGUF as a pattern that matches the run.
            joins = split.behavior is Behavior.CONTIGUOUS
            pattern = (
                replace(split.pattern, source=f"(?:{split.pattern.source})+") if joins else split.pattern
            )
            spans = (span for piece in pieces for span in matcher(pattern, version).spans(piece))
            longest = max([longest, *(end - start for start, end in spans)])
        pieces = [part for piece in pieces for part in split_text(split, version, piece)]
    return longest


def _guess_overflow(evidence: Evidence) -> Iterator[Parameters]:
    """Guesses the length of the match, if the subject survives a longer piece that no such pattern matches.

    Without that, the evidence shows only that long pieces fail.
    """
    model = evidence.model
    if (length := _longest_regex_match(model, evidence.case)) < 1000:
        return
    for run in (Case(character * 2 * length) for character in "a!7"):
        if _longest_regex_match(model, run) < length and len(Reference(model).pieces(run.text)) == 1:
            if not isinstance(evidence.ask([run])[0], Failure):
                yield {"length": length}
            return


@fault(
    Stage.ERROR,
    Hook.FAILS,
    fix="Cut long runs before encoding them, or give the thread a larger stack. A match needs about 300 bytes of "
    "stack for each character.",
    witness=Witness("falcon", "!" * 2000, {"length": 2000}),
    link="https://github.com/ggml-org/llama.cpp/pull/21257",
    guess=_guess_overflow,
)
def regex_stack_overflow(case: Case, model: Model, length: int) -> str | None:
    """The process crashes on a run of {length:,} characters that one pattern matches, though not on every long
    piece. A regex engine that recurses for each character, as llama.cpp's std::regex does, overflows the stack."""
    if len(case.text) < length or not isinstance(case.op, Encode):
        return None
    return Stage.CRASH.value if _longest_regex_match(model, case) >= length else None


@bpe_fault(Stage.MERGE, Hook.STAGES, fix=REPORT, witness=Witness(_GPT2, "azb"))
def dropped_byte_keeps_neighbours_apart(stages: Stages, model: Model) -> Stages:
    """A byte that has no entry is dropped after merging, and not before. So its neighbours do not merge."""
    bpe = model.as_bpe()
    missing = bytes(byte for byte in range(256) if bytes([byte]) not in bpe.vocabulary)
    if not (bpe.byte_level and set(missing) & set(UTF8_BYTES)) or bpe.unknown_token:
        return stages
    at_missing, merger = re.compile(b"[%b]" % re.escape(missing)), merger_of(bpe)

    def merge(piece: bytes) -> Sequence[int]:
        parts = at_missing.split(piece)
        if len(parts) == 1 or merger.whole(piece) is not None:
            return stages.merge(piece)
        return [token_id for part in parts for token_id in merger.merge(part, lookup=False)]

    return replace(stages, merge=merge)


@bpe_fault(Stage.MERGE, Hook.STAGES, fix=REPORT, witness=Witness(f"{WITNESSES}lines.gguf", "\n\n\n"))
def newline_runs_looked_up(stages: Stages, model: Model) -> Stages:
    """A run of line feeds that is an entry is one token, although no merge forms it."""
    bpe = model.as_bpe()
    if bpe.byte_level:
        return stages

    def merge(piece: bytes) -> Sequence[int]:
        whole = None if piece.strip(b"\n") else bpe.vocabulary.get(piece)
        return stages.merge(piece) if whole is None else [whole]

    return replace(stages, merge=merge)


# Decoding


def _if_it_keeps_the_space_of_nt(evidence: Evidence) -> Iterator[Parameters]:
    """Tells llama.cpp's clean-up from that of transformers, which also deletes the space before "n't"."""
    if evidence.ask([Case("do n't", RoundTrip())]) == [Text("do n't")]:
        yield {}


@fault(
    Stage.DECODE,
    Hook.ANSWER,
    fix="Set `tokenizer.ggml.clean_spaces` to false in the GGUF, which llama.cpp reads from v0.9.0, or join the "
    "results of `llama_token_to_piece` yourself.",
    witness=Witness(_GPT2, "cd ..", op=RoundTrip()),
    guess=_if_it_keeps_the_space_of_nt,
)
def detokenize_deletes_spaces(answer: Answer, *_: object) -> Answer:
    """Decoding deletes the space before `?`, `!`, `.`, `,` and some contractions, and both spaces around a lone
    apostrophe. `llama_detokenize` does that under many values of `pre`, so "cd .." comes back as "cd.."."""
    if not isinstance(answer, Text):
        return answer
    text = re.sub(r" (?=[?!.,])", "", answer.text).replace(" ' ", "'")
    return Text(re.sub(r" (?='(?:[sm]|re|ve))", "", text))
