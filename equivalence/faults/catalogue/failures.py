"""Faults that make a subject fail instead of giving ids. The parameter `how` is "error", "crash" or "timeout"."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from equivalence.core.answer import Failure
from equivalence.core.case import Case, RoundTrip, has_surrogates
from equivalence.core.stage import Stage
from equivalence.faults.fault import Evidence, Guess, Hook, Parameters, Witness, fault, text_pieces
from equivalence.model import Model
from equivalence.reference.normalize import SPACES
from equivalence.unicode.charset import CharSet

_WHITESPACE_RUN = re.compile(f"[{''.join(SPACES)}]+")


def _guess_failure(parameters: Callable[[Evidence], Parameters | None] = lambda _: {}) -> Guess:
    """Returns a guess that sets `how` to the failure seen. `parameters` gives the others, or None for no guess."""

    def guess(evidence: Evidence) -> Iterator[Parameters]:
        # These are faults of encoding, so they do not explain a subject that fails to decode.
        encodes = evidence.case.is_text and not isinstance(evidence.case.op, RoundTrip)
        if encodes and isinstance(evidence.actual, Failure) and (guessed := parameters(evidence)) is not None:
            yield {**guessed, "how": evidence.actual.stage.value}

    return guess


def _longest_run(text: str) -> int:
    return max(map(len, _WHITESPACE_RUN.findall(text)), default=0)


def _if_long(length: int) -> Parameters | None:
    return {"length": length} if length > 100 else None


def _whitespace_run(evidence: Evidence) -> Parameters | None:
    """Guesses the run's length, if the text is little else. A hang is no sign of an overflow."""
    hung = isinstance(evidence.actual, Failure) and evidence.actual.stage is Stage.TIMEOUT
    length = _longest_run(evidence.text)
    return _if_long(length) if length >= len(evidence.text) - 2 and not hung else None


def _survives(evidence: Evidence, text: str) -> bool:
    return not isinstance(evidence.ask([Case(text)])[0], Failure)


@fault(
    Stage.ERROR,
    Hook.FAILS,
    fix=r"Match `\s+(?!\S)` without backtracking: find the end of the run, then step back one character.",
    witness=Witness("r50k", " " * 200 + "x", {"length": 200, "how": "crash"}),
    link="https://github.com/openai/tiktoken/issues/245",
    guess=_guess_failure(_whitespace_run),
)
def whitespace_run_overflow(case: Case, _: Model, length: int, how: str) -> str | None:
    """A run of {length:,} whitespace characters overflows the regex engine's stack ({how})."""
    return how if len(case.text) >= length and _longest_run(case.text) >= length else None


@fault(
    Stage.ERROR,
    Hook.FAILS,
    fix="Split without recursion, merge with a heap, and in JavaScript avoid `push(...ids)`: a piece can be as "
    "long as the text.",
    witness=Witness("r50k", "q" * 200, {"length": 200, "how": "crash"}),
    link="https://github.com/ggml-org/llama.cpp/pull/21257",
    guess=_guess_failure(
        lambda e: _if_long(e.longest_piece) if _survives(e, "a b " * (len(e.text) // 4 + 1)) else None
    ),
)
def long_piece_fails(case: Case, model: Model, length: int, how: str) -> str | None:
    """Encoding fails ({how}) on long pieces. The shortest that was found has {length:,} bytes.

    A stack or a buffer overflows, or time runs out.
    """
    if len(case.text) * 4 < length:
        return None
    return how if any(len(piece) >= length for piece in text_pieces(model, case)) else None


@fault(
    Stage.ERROR,
    Hook.FAILS,
    fix="Make buffers, and the integers that hold offsets, large enough for the input.",
    witness=Witness("r50k", "a b " * 50, {"length": 200, "how": "error"}),
    guess=_guess_failure(lambda evidence: _if_long(len(evidence.text))),
)
def long_text_fails(case: Case, _: Model, length: int, how: str) -> str | None:
    """Encoding fails ({how}) on a text of {length:,} characters or more."""
    return how if len(case.text) >= length else None


@fault(
    Stage.ERROR,
    Hook.FAILS,
    fix="When `special` is false, encode it as ordinary text: `encode_ordinary`, or `disallowed_special=()`.",
    witness=Witness("cl100k", "<|endoftext|>", {"how": "error"}),
    guess=_guess_failure(),
)
def special_text_refused(case: Case, model: Model, how: str) -> str | None:
    """Encoding fails ({how}) on ordinary text that spells a special token."""
    spelled = any(token.special and token.content in case.text for token in model.added_tokens)
    return how if spelled and not case.special else None


@fault(
    Stage.ERROR,
    Hook.FAILS,
    fix="Return an empty list of ids for the empty text.",
    witness=Witness("cl100k", "", {"how": "error"}),
    guess=_guess_failure(lambda evidence: {} if not evidence.text and _survives(evidence, "a") else None),
)
def empty_text_fails(case: Case, _: Model, how: str) -> str | None:
    """Encoding fails ({how}) on the empty text."""
    return None if case.text else how


@fault(
    Stage.ERROR,
    Hook.FAILS,
    fix="Replace a lone surrogate with U+FFFD, or do not declare the `surrogates` feature.",
    witness=Witness("cl100k", "\ud800", {"how": "error"}),
    guess=_guess_failure(),
)
def surrogates_fail(case: Case, _: Model, how: str) -> str | None:
    """Encoding fails ({how}) on text with a lone surrogate."""
    return how if has_surrogates(case.text) else None


def _fatal_characters(evidence: Evidence) -> Parameters | None:
    """Guesses the characters on which the subject fails, if the smallest failing text is one character."""
    if len(evidence.text) != 1 or not _survives(evidence, "a" if evidence.text != "a" else "b"):
        return None
    earlier = [
        label for f in evidence.faults if f.fault is character_fails for label in f.parameters["code_points"]
    ]
    # The other characters are tried only if the failure is an error: each crash or hang would cost a restart.
    cheap = isinstance(evidence.actual, Failure) and evidence.actual.stage is Stage.ERROR
    others = (
        sorted(set("".join(case.text for case in evidence.others if len(case.text) < 2000))) if cheap else []
    )
    outputs = evidence.ask(list(map(Case, others)))
    fatal = [other for other, output in zip(others, outputs, strict=True) if isinstance(output, Failure)]
    return {"code_points": (CharSet.of([evidence.text, *fatal]) | CharSet.of_labels(earlier)).labels()}


@fault(
    Stage.ERROR,
    Hook.FAILS,
    fix="Accept every Unicode scalar value, including NUL, control characters and noncharacters.",
    witness=Witness("cl100k", "a\0", {"code_points": ["U+0000"], "how": "crash"}),
    guess=_guess_failure(_fatal_characters),
)
def character_fails(case: Case, _: Model, code_points: list[str], how: str) -> str | None:
    """Encoding fails ({how}) on any text that contains one of certain characters."""
    return how if _any_of(tuple(code_points)).search(case.text) else None


@cache
def _any_of(labels: tuple[str, ...]) -> re.Pattern[str]:
    ranges = CharSet.of_labels(labels).ranges()
    return re.compile("[" + "".join(rf"\U{first:08X}-\U{last:08X}" for first, last in ranges) + "]")
