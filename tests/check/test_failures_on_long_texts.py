"""A failure on a long text is blamed on a run, a piece or the length only if other long texts bear that out."""

import re

import pytest

from equivalence import check
from equivalence.inputs.phases import PHASES, Phase
from equivalence.inputs.plan import Batch, Plan
from tests.fakes.ports import MODEL, port, reference

# Above the length at which shrinking replaces characters with plain ones.
LIMIT = 5000


def longest(pattern, text):
    return max(map(len, re.findall(pattern, text)), default=0)


def of_pieces(measure, text):
    return max(map(measure, reference().pieces(text)), default=0)


# What a subject has a limit on.
MEASURES = {
    "a run of whitespace": lambda text: longest(r"\s+", text),
    "a run of letters": lambda text: longest("[a-z]+", text),
    "a run of punctuation": lambda text: longest(r"[^\w\s]+", text),
    "a piece's bytes": lambda text: of_pieces(len, text),
    "a piece's tokens": lambda text: of_pieces(lambda piece: len(port()(piece.decode())), text),
    "characters": len,
    "bytes": lambda text: len(text.encode()),
    "tokens": lambda text: len(port()(text)),
    "lines": lambda text: text.count("\n"),
}


@pytest.mark.parametrize(
    ("limited", "unit", "cause"),
    [
        ("a run of whitespace", " ", "whitespace-run-overflow"),
        ("a run of whitespace", "\n", "whitespace-run-overflow"),
        ("a run of letters", "a", None),
        ("a run of punctuation", ".", None),
        ("a piece's bytes", "a", "long-piece-fails"),
        ("a piece's bytes", " ", "long-piece-fails"),
        ("a piece's bytes", "\u4e2d", "long-piece-fails"),
        ("a piece's tokens", "\r", "long-piece-fails"),
        ("characters", " ", "long-text-fails"),
        ("characters", "it is ", "long-text-fails"),
        ("bytes", "\xe9 ", "long-text-fails"),
        ("tokens", "\r", None),
        ("tokens", "\0", None),
        ("lines", "\n", None),
    ],
)
def test_a_limit_is_named_for_what_it_limits(monkeypatch, limited, unit, cause):
    def encode(text):
        if len(text) * 4 >= LIMIT and MEASURES[limited](text) >= LIMIT:
            raise OverflowError
        return port()(text)

    monkeypatch.setitem(PHASES, "vocabulary", Phase(lambda _: Plan([Batch([unit * 12_000])])))
    (finding,) = check(MODEL, encode, phases="vocabulary").findings
    assert (finding.stage, finding.cause) == ("error", cause)
