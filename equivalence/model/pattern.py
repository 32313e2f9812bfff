"""A regex together with its dialect, and the well-known patterns by name."""

from dataclasses import dataclass
from enum import StrEnum


class Dialect(StrEnum):
    """The regex engine whose rules apply. They differ: `{1,3}+` is possessive in one, and a repeat in another."""

    TIKTOKEN = "tiktoken"  # fancy-regex
    TOKENIZERS = "tokenizers"  # tokenizers 1.0: Oniguruma's syntax, partly translated for fancy-regex
    ONIGURUMA = "oniguruma"  # tokenizers 0.23
    PYTHON = "python"  # the `regex` package
    JAVASCRIPT = "javascript"  # with the u flag
    RE2 = "re2"
    DOTNET = "dotnet"
    LITERAL = "literal"  # a plain string


@dataclass(frozen=True)
class Pattern:
    """A regex and its dialect.

    `source` is kept verbatim, because engines pick hand-written lexers by comparing it with known strings.
    """

    source: str
    dialect: Dialect = Dialect.TIKTOKEN


_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"

GPT2 = Pattern(r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+")
R50K = Pattern(r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s")
CL100K = Pattern(
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
O200K = Pattern(
    rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+{_CONTRACTION}?"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA3 = Pattern(
    _CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN2 = Pattern(LLAMA3.source.replace(r"\p{N}{1,3}", r"\p{N}"))

NAMED_PATTERNS = {
    "gpt2": GPT2,
    "r50k": R50K,
    "p50k": R50K,
    "cl100k": CL100K,
    "o200k": O200K,
    "llama3": LLAMA3,
    "qwen2": QWEN2,
}
