"""A difference on a long text is blamed on a run, a piece or the length only if other long texts bear that out."""

import re

import pytest

from tests.fakes.ports import port, reference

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
def test_a_limit_is_named_for_what_it_limits(findings, limited, unit, cause):
    def encode(text):
        if len(text) * 4 >= LIMIT and MEASURES[limited](text) >= LIMIT:
            raise OverflowError
        return port()(text)

    (finding,) = findings(encode, [unit * 12_000])
    assert (finding.stage, finding.cause) == ("error", cause)


def parts(text, encoding, size):
    data = text.encode(encoding)
    return [data[start : start + size].decode(encoding, "replace") for start in range(0, len(data), size)]


def without_cutting_a_character(text):
    while text:
        size = len(text.encode()[: LIMIT - 1].decode(errors="ignore")) + 1
        yield text[:size]
        text = text[size:]


def before_a_line_end(text):
    while len(text) > LIMIT:
        size = text.rfind("\n", 1, LIMIT) % (LIMIT + 1)
        yield text[:size]
        text = text[size:]
    yield text


@pytest.mark.parametrize(
    ("cut", "cause"),
    [
        (lambda text: parts(text, "utf-32-le", 4 * LIMIT), "cut-by-characters"),
        (lambda text: parts(text, "utf-16-le", 2 * LIMIT), None),
        (without_cutting_a_character, "cut-at-block-edge"),
        (before_a_line_end, None),
    ],
    ids=["characters", "UTF-16 units", "bytes", "lines"],
)
def test_chunks_are_named_for_the_unit_of_their_size(findings, cut, cause):
    texts = [unit * 1500 for unit in ("internationalization ", "caf\xe9 the ", "\U0001f600 that")]
    (finding,) = findings(lambda text: [i for part in cut(text) for i in port()(part)], texts)
    assert (finding.stage, finding.cause) == ("split", cause)
    assert "another split" not in finding.explanation
