"""Strategies for patterns and for every kind of step, with every option."""

from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from equivalence.model import Dialect, Pattern, decoders, normalizers, pre_tokenizers
from equivalence.model.pattern import GPT2, LLAMA3
from tools.random_models.choices import weighted

_REGEXES = (
    *(r"\s+", r"\s", r"\w+", r"\p{L}+", r"\p{N}{1,2}", r"[^\s\p{L}]+", r"\s+(?!\S)", r"(?i:a|s)", r"ab|a|\d"),
    *(
        r"-*",
        r"(?=b)",
        r"^a",
        r"a$",
        r"\b",
        r"(?<=a).",
        r"[0-9]",
        r"[[:alpha:]]+",
        GPT2.source,
        LLAMA3.source,
    ),
)
_LITERALS = ("-", " ", "a", "ab", "aa", "\u2581", "\xe9", ".", "")
_FLAG = st.booleans()
_BEHAVIOR = st.sampled_from(pre_tokenizers.Behavior)
_SCHEME = st.sampled_from(pre_tokenizers.PrependScheme)

# Patterns that a tokenizer.json can hold.
PORTABLE_PATTERNS = st.sampled_from(
    [
        *(Pattern(literal, Dialect.LITERAL) for literal in _LITERALS * 3),
        *(Pattern(source, Dialect.TOKENIZERS) for source in _REGEXES * 2),
    ]
)


def generated_patterns() -> SearchStrategy[Pattern]:
    """Up to three alternatives, with classes, groups, greedy and lazy repeats, and look-ahead at their ends."""
    atom = st.sampled_from(["a", "b", "[ab]", r"\s", r"\p{L}", r"\p{N}", "[^a]", ".", "\u4e2d"])
    repeat = st.sampled_from(["", "", "+", "*", "?", "{1,3}", "+?"])

    def joined(*parts: SearchStrategy[str]) -> SearchStrategy[str]:
        return st.tuples(*parts).map("".join)

    def row(unit: SearchStrategy[str]) -> SearchStrategy[str]:
        return st.lists(joined(unit, repeat), min_size=1, max_size=3).map("".join)

    inner = joined(row(atom), atom)
    group = st.builds("(?:{}|{})".format, inner, inner)
    branch = joined(
        row(weighted((4, atom), (1, group))), st.sampled_from(["", "", "", r"(?!\S)", "(?=b)", "$"])
    )
    return st.lists(branch, min_size=1, max_size=3).map("|".join).map(Pattern)


def splits(patterns: SearchStrategy[Pattern]) -> SearchStrategy[pre_tokenizers.PreTokenizer]:
    """A `Split` by one of these patterns."""
    return st.builds(pre_tokenizers.Split, patterns, _BEHAVIOR, _FLAG)


def pre_tokenizer_steps(patterns: SearchStrategy[Pattern]) -> SearchStrategy[pre_tokenizers.PreTokenizer]:
    """Any pre-tokenizer but those that turn the text into bytes, which depend on the vocabulary."""
    return weighted(
        (5, splits(patterns)),
        (3, st.builds(pre_tokenizers.Metaspace, st.sampled_from("\u2581\u2581_"), _SCHEME, _FLAG)),
        (1, st.builds(pre_tokenizers.Digits, _FLAG)),
        (1, st.builds(pre_tokenizers.Punctuation, _BEHAVIOR)),
        (1, st.just(pre_tokenizers.Whitespace())),
        (1, st.just(pre_tokenizers.WhitespaceSplit())),
        (1, st.just(pre_tokenizers.Bert())),
        (1, st.builds(pre_tokenizers.CharDelimiter, st.sampled_from("- a\u2581"))),
        (1, st.builds(pre_tokenizers.FixedLength, st.sampled_from((1, 2, 2, 3, 3, 5, 0)))),
        (1, st.just(pre_tokenizers.UnicodeScripts())),
    )


NORMALIZERS: SearchStrategy[normalizers.Normalizer] = weighted(
    (2, st.builds(normalizers.Normalize, st.sampled_from(normalizers.NormalForm))),
    (2, st.builds(normalizers.Replace, PORTABLE_PATTERNS, st.sampled_from(("", "\u2581", "b", " a", "$1")))),
    (1, st.just(normalizers.Lowercase())),
    (1, st.builds(normalizers.Strip, _FLAG, _FLAG)),
    (1, st.just(normalizers.StripAccents())),
    (1, st.builds(normalizers.Prepend, st.sampled_from(("\u2581", " ", "ab")))),
    (1, st.just(normalizers.ByteAlphabet())),
    (1, st.just(normalizers.Nmt())),
    (1, st.builds(normalizers.Bert, _FLAG, _FLAG, _FLAG, _FLAG)),
)

DECODERS: SearchStrategy[decoders.Decoder] = st.one_of(
    st.just(decoders.ByteLevel()),
    st.just(decoders.ByteFallback()),
    st.builds(decoders.Metaspace, prepend=_SCHEME),
    st.just(decoders.Suffix()),
    st.builds(decoders.WordPiece, cleanup=_FLAG),
    st.builds(decoders.Replace, PORTABLE_PATTERNS, st.sampled_from(("", " ", "x"))),
    st.just(decoders.Fuse()),
    st.builds(decoders.Strip, st.sampled_from(" a"), st.integers(0, 2), st.sampled_from((0, 0, 1, 2))),
    st.builds(decoders.Ctc, st.sampled_from(("<pad>", "-")), st.just("|"), _FLAG),
)
