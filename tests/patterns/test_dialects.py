"""What each dialect means, and what is refused."""

import re
from random import Random

import pytest

from equivalence.errors import PatternError
from equivalence.model import Dialect, Pattern
from equivalence.patterns import matcher, parse
from equivalence.patterns.cursor import RefusedConstructError
from tests.patterns.random_patterns import all_texts, random_source

TT, NEW, OLD, PY = Dialect.TIKTOKEN, Dialect.TOKENIZERS, Dialect.ONIGURUMA, Dialect.PYTHON
JS, RE2, NET = Dialect.JAVASCRIPT, Dialect.RE2, Dialect.DOTNET


def matches(source, dialect, text, version=16):
    return [text[start:end] for start, end in matcher(Pattern(source, dialect), version).spans(text)]


# A pattern, a text, and its matches joined by `|` in each group of dialects.
MEANINGS = [
    (r"\p{N}{1,3}+", "12345", {(OLD, NEW): "12345", (TT, PY): "123|45"}),
    ("a$", "a\na\n", {(OLD, NEW): "a|a", (TT, JS, RE2): "", (PY, NET): "a"}),
    ("^a", "a\na", {(OLD, NEW): "a|a", (TT, PY, JS, RE2, NET): "a"}),
    ("\n^", "\n\n", {(OLD, NEW): "\n"}),
    (r"a\Z", "a\n", {(OLD, NEW, TT, NET): "a", (PY,): ""}),
    (r"a\Z", "a\n\n", {(NEW, TT): "a", (OLD, NET): ""}),
    (r"\s", "\v\x1c\x85\ufeff", {(OLD, NEW, TT, PY, NET): "\v|\x85", (JS,): "\v|\ufeff", (RE2,): ""}),
    (r"\w+", "a²\u200db", {(OLD, NEW): "a²|b", (TT, PY): "a|\u200db", (JS, RE2): "a|b"}),
    (r"[\w]+", "a²", {(OLD, NEW, TT): "a"}),
    (r"\d", "1\u0661", {(OLD, TT, NET): "1|\u0661", (JS, RE2): "1"}),
    ("(?i:s|k)", "\u017f\u212a", {(OLD, NEW, TT, PY, JS, RE2): "\u017f|\u212a", (NET,): "\u212a"}),
    ("(?i:i)", "I\u0130\u0131", {(OLD, NEW, TT, JS): "I", (PY,): "I|\u0130"}),
    ("(?i:ss)", "ß", {(NEW, TT, PY): ""}),
    (r"(?i:\p{Lu})", "a", {(OLD,): "", (NEW, TT, JS): "a"}),
    (r"(?i:\P{Lu})", "aA", {(TT,): "", (JS,): "a|A", (OLD,): "a"}),
    (r"(?i)[^\s\p{L}]", "\u0345!", {(PY, TT): "!"}),
    ("a(?i)b|c", "c aC", {(OLD,): "aC", (NEW, TT, PY): "c|C"}),
    (r"\p{Han}+", "中々〆。", {(OLD, NEW, TT, PY, RE2): "中々"}),
    (r"\p{Script=Han}|\p{Uppercase_Letter}", "中aA", {(NEW, TT, PY, JS): "中|A"}),
    (r"[\p{L}&&[^\p{Han}]]+", "a中b", {(OLD, NEW, TT): "a|b", (PY,): ""}),
    ("[a[bc]]+", "abc[]", {(OLD, NEW, TT): "abc", (PY, RE2): "[]"}),
    ("[a~~b]", "a~b", {(OLD, PY): "a|~|b", (NEW, TT): "a|b"}),
    ("[+--]", "+,-", {(OLD, PY): "+|,|-", (NEW, TT): "+"}),
    (r"[\p{Old-Italic}-~]", "a}-~", {(PY,): "-|~"}),
    ("[a-c--b]", "abc", {(NEW, TT): "a|c"}),
    ("[[:alpha:]]+", "aé", {(OLD,): "aé", (NEW, TT, RE2): "a"}),
    ("[[:punct:]]", "$«€", {(OLD,): "$|«|€", (NEW, TT): "$"}),
    ("a{2}?b", "ab aab", {(OLD,): "b|aab", (NEW, TT, PY): "aab"}),
    ("a{,2}", "aaa{,2}", {(RE2, NET): "a{,2}"}),
    (r"\pL", "apL", {(OLD,): "pL", (NEW, TT, PY): "a|p|L"}),
    ("(?m:.)", "a\n", {(OLD,): "a|\n", (NEW, TT, PY): "a"}),
    (".", "\r\u2028", {(TT,): "\r|\u2028", (JS,): ""}),
    (r"\h", "a ", {(OLD, NEW, TT): "a", (PY,): " "}),
    (r"\xC3\xA9", "éÃ©", {(OLD,): "é", (NEW, TT, PY): "Ã©"}),
    ("(?x) a + # b\n c", "aac", {(OLD, NEW, TT, PY): "aac"}),
    (r"\p{L}+|[^\p{L}]+", "a\U00010000!", {(TT, JS): "a\U00010000|!", (NET,): "a|\U00010000!"}),
    ("a.[", "a.[ab[", {(Dialect.LITERAL,): "a.["}),
]


@pytest.mark.parametrize(("source", "text", "meanings"), MEANINGS)
def test_each_dialect_has_its_engines_meaning(source, text, meanings):
    for dialects, expected in meanings.items():
        for dialect in dialects:
            assert "|".join(matches(source, dialect, text)) == expected, dialect


def test_classes_follow_the_unicode_version():
    assert matches(r"\p{L}", TT, "a\u088f", 16) == ["a"]
    assert matches(r"\p{L}", TT, "a\u088f", 17) == ["a", "\u088f"]


@pytest.mark.parametrize(
    ("source", "dialect", "named"),
    [
        (r"(a)\1", TT, "back-reference"),
        (r"\X", OLD, "grapheme"),
        (r"\p{InHiragana}", OLD, "InHiragana"),
        (r"\p{Leter}", TT, "Did you mean 'Letter'"),
        ("(?i:ss)", OLD, "one character to several"),
        ("(?i:[ß])", OLD, "one character to several"),
        (r"(?i)\p{L}|a", PY, "case-insensitive matching of the property"),
        ("(?s:.)", OLD, "flag `s`"),
        ("(?P<n>a)", OLD, "the group"),
        ("(?(1)a|b)", TT, "conditional"),
        ("(|a)*", TT, "prefer to match the empty string"),
        ("a(?=b)", RE2, "the group"),
        ("a++", JS, "quantifier directly after another"),
        (".", NET, "U+FFFF"),
        ("[a-z-[b]]", NET, "subtraction"),
        ("(a", TT, "`)`"),
        ("a)", TT, "closes no group"),
        ("[a", TT, "`]`"),
        ("[b-a]", TT, "backwards"),
        ("*a", TT, "nothing here to repeat"),
        ("a\\", TT, "ends where"),
        (r"\x{D800}", TT, "scalar"),
        ("\ud800", TT, "surrogate"),
        pytest.param("(" * 5000, TT, "nests", id="groups"),
        pytest.param("[" * 5000, TT, "nests", id="classes"),
        pytest.param("a{" + "9" * 5000 + "}", TT, "count", id="count"),
        pytest.param("".join(map(chr, range(0x4E00, 0x6000))), TT, "different characters", id="sets"),
        pytest.param("a" * 100_001, TT, "longer", id="length"),
        ("((a{1000}){1000}){1000}", TT, "parts"),
    ],
)
def test_a_refusal_names_the_construct(source, dialect, named):
    with pytest.raises(PatternError, match=re.escape(named)):
        parse(Pattern(source, dialect))


def test_what_an_engine_rejects_is_told_from_what_is_refused_here():
    with pytest.raises(RefusedConstructError):
        parse(Pattern(r"\<a", NEW))
    with pytest.raises(PatternError) as raised:
        parse(Pattern(r"\0", NEW))
    assert not isinstance(raised.value, RefusedConstructError)


FRAGMENTS = [
    *"ab()()[]^$|*+?{}-,.\\&~:#<>=! 12é\n\U0001f600",
    *[
        "(?",
        "(?:",
        "(?i)",
        "(?x)",
        "(?<=",
        "(?!",
        "(?>",
        r"\p{",
        r"\p{L}",
        r"\x",
        r"\x{",
        r"\s",
        r"\b",
        "{2}",
        "[:",
    ],
]


def test_any_source_is_matched_or_refused(rounds=1000, seed=0):
    random, read = Random(seed), 0
    for _ in range(rounds):
        source = "".join(random.choices(FRAGMENTS, k=random.randint(0, 8)))
        try:
            spans = matcher(Pattern(source, random.choice(list(Dialect)))).spans("ab é")
        except PatternError:
            continue
        assert spans == sorted(spans)
        read += 1
    assert rounds / 10 < read < rounds


def test_dotnet_patterns_match_as_they_would_over_utf_16_units(rounds=400, seed=0):
    random, read = Random(seed), 0
    # `H` and `L` stand for the two surrogates.
    texts = all_texts("ab\U0001f600", 4)
    for _ in range(rounds):
        source = random_source(random, 1, ["a", "b", "[^a]", "[^b]", "[^a]"], ["^", "(?<![^a])"])
        source += random.choice(["", "|[^ab]+"])
        try:
            found = [matches(source, NET, text) for text in texts]
        except PatternError:
            continue
        read += 1
        for text, ours in zip(texts, found, strict=True):
            units = text.replace("\U0001f600", "HL")
            expected = [each for each in matches(source, TT, units) if each]
            assert [each.replace("\U0001f600", "HL") for each in ours if each] == expected, (source, text)
    assert read > rounds / 20
