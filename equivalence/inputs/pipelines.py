"""Random tokenizers over every step and flag, and texts that make those steps meet.

Everything is drawn from a few characters, each of which some rule singles out, so that short texts hit the rules.
"""

from collections.abc import Callable, Sequence
from random import Random
from typing import TYPE_CHECKING, TypeVar

from equivalence.model import AddedToken, Bpe, ByList, Dialect, Model, Pattern, decoders, normalizers
from equivalence.model import pre_tokenizers as steps
from equivalence.model.alphabet import STAND_INS
from equivalence.model.normalizers import NormalForm
from equivalence.model.pattern import GPT2, LLAMA3
from equivalence.model.pre_tokenizers import Behavior, PrependScheme

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_Step = TypeVar("_Step")

_COMMON = "aaabbc    \n-1"
_RARE = (
    "AB2_.,'s|#\t\r\x00\x01\x85\xa0\u200b\u200d\ufeff\ufffd\u2581\u0120"
    # Case, composition and compatibility; the last of each row is newer than tokenizers 0.23's tables.
    "\xc9\xe9e\u0301\u0334\u0130\u03a3\xdf\ua7dd"
    "\ufb01\uac01\u1100\u1161\u1df6\u32ff"
    # Numbers, punctuation and scripts. The stand-in of U+00F2's second byte is a digit.
    "\xb2\xf2\u2167\U00012550$\u20ac\xab\u166d\u2e43\u4e2d\u3042\u30fc\u044f\u0860\U0001f600"
)
_REGEXES = (
    *(
        r"\s+",
        r"\s",
        r"\w+",
        r"\p{L}+",
        r"\p{N}{1,2}",
        r"[^\s\p{L}]+",
        r"\s+(?!\S)",
        r"(?i:a|s)",
        r"ab|a|\d",
    ),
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
_ADDED = (
    "<s>",
    "</s>",
    "s>",
    "ab",
    "abc",
    "bc",
    "a",
    "AB",
    "Ab",
    " ",
    "  ",
    " a",
    "\n",
    "-",
    "\xe9!",
    "\u2581a",
)


def pipelines() -> "SearchStrategy[Model]":
    from hypothesis import strategies

    return strategies.randoms(use_true_random=False).map(random_pipeline)


def pipelines_with_texts() -> "SearchStrategy[tuple[Model, str]]":
    from hypothesis import strategies

    def pair(random: Random) -> tuple[Model, str]:
        model = random_pipeline(random)
        return model, random_text(model, random)

    return strategies.randoms(use_true_random=False).map(pair)


def random_pipeline(random: Random) -> Model:
    """A model that a tokenizer.json can hold. Some are ones that a release of tokenizers refuses."""
    byte_level = random.random() < 0.4
    bpe = _bpe(random, byte_level=byte_level)
    pre_tokenizers = _some(random, _pre_tokenizer, (0, 1, 1, 1, 2, 3))
    if byte_level:
        pre_tokenizers += (steps.ByteLevel(random.random() < 0.25, _flag(random)),)
        if random.random() < 0.15:
            digits = steps.Digits(_flag(random))
            pre_tokenizers += (random.choice((digits, digits, _split(random))),)
    ids = sorted(bpe.vocabulary.values())
    return Model(
        "random",
        bpe,
        pre_tokenizers,
        _some(random, _normalizer, (0, 0, 1, 1, 2, 3)),
        _added_tokens(random, bpe),
        prefix_ids=tuple(random.choices(ids, k=random.choice((0, 0, 1, 2)))),
        suffix_ids=tuple(random.choices(ids, k=random.choice((0, 0, 1)))),
        decoders=_some(random, _decoder, (0, 1, 1, 2, 3)) or None,
    )


def random_text(model: Model, random: Random) -> str:
    added = [token.content for token in model.added_tokens] or _COMMON
    sources: Sequence[Sequence[str]] = (_COMMON, _COMMON, _COMMON, _RARE, added)
    return "".join(random.choice(random.choice(sources)) for _ in range(random.randint(0, 12)))


def _flag(random: Random) -> bool:
    return random.random() < 0.5


def _some(random: Random, draw: Callable[[Random], _Step], counts: Sequence[int]) -> tuple[_Step, ...]:
    return tuple(draw(random) for _ in range(random.choice(counts)))


def _pattern(random: Random) -> Pattern:
    if random.random() < 0.4:
        return Pattern(random.choice(_LITERALS), Dialect.LITERAL)
    return Pattern(random.choice(_REGEXES), Dialect.TOKENIZERS)


def _split(random: Random) -> steps.Split:
    return steps.Split(_pattern(random), random.choice(list(Behavior)), _flag(random))


def _pre_tokenizer(random: Random) -> steps.PreTokenizer:
    marker, scheme = random.choice("\u2581\u2581_"), random.choice(list(PrependScheme))
    choices: list[steps.PreTokenizer] = [
        *[_split(random)] * 4,
        *[steps.Metaspace(marker, scheme, _flag(random))] * 3,
        steps.Digits(_flag(random)),
        steps.Punctuation(random.choice(list(Behavior))),
        steps.Whitespace(),
        steps.WhitespaceSplit(),
        steps.Bert(),
        steps.CharDelimiter(random.choice("- a\u2581")),
        steps.FixedLength(random.choice((1, 2, 2, 3, 3, 5, 0))),
        steps.UnicodeScripts(),
    ]
    return random.choice(choices)


def _normalizer(random: Random) -> normalizers.Normalizer:
    choices: list[normalizers.Normalizer] = [
        *[normalizers.Normalize(random.choice(list(NormalForm)))] * 2,
        *[normalizers.Replace(_pattern(random), random.choice(("", "\u2581", "b", " a", "$1")))] * 2,
        normalizers.Lowercase(),
        normalizers.Strip(_flag(random), _flag(random)),
        normalizers.StripAccents(),
        normalizers.Prepend(random.choice(("\u2581", " ", "ab"))),
        normalizers.ByteAlphabet(),
        normalizers.Nmt(),
        normalizers.Bert(_flag(random), _flag(random), _flag(random), _flag(random)),
    ]
    return random.choice(choices)


def _decoder(random: Random) -> decoders.Decoder:
    choices: list[decoders.Decoder] = [
        decoders.ByteLevel(),
        decoders.ByteFallback(),
        decoders.Metaspace(prepend=random.choice(list(PrependScheme))),
        decoders.Suffix(),
        decoders.WordPiece(cleanup=_flag(random)),
        decoders.Replace(_pattern(random), random.choice(("", " ", "x"))),
        decoders.Fuse(),
        decoders.Strip(random.choice(" a"), random.randint(0, 2), random.choice((0, 0, 1, 2))),
        decoders.Ctc(random.choice(("<pad>", "-")), "|", _flag(random)),
    ]
    return random.choice(choices)


def _added_tokens(random: Random, bpe: Bpe) -> tuple[AddedToken, ...]:
    """With the ids that tokenizers gives them: the entry's if there is one, else the next."""
    tokens, fresh = [], len(bpe.vocabulary)
    for content in random.sample(_ADDED, random.choice((0, 0, 1, 2, 3, 4))):
        spelled_alike = not bpe.byte_level or all("!" <= character <= "~" for character in content)
        token_id = bpe.vocabulary.get(content.encode(), fresh) if spelled_alike else fresh
        fresh += token_id == fresh
        tokens.append(AddedToken(content, token_id, *(random.random() < 0.35 for _ in range(5))))
    return tuple(tokens)


def _bpe(random: Random, *, byte_level: bool) -> Bpe:
    prefix = b"##" if random.random() < 0.15 else b""
    suffix = b"</w>" if random.random() < 0.15 else b""
    fallback = random.random() < 0.25

    def symbols(text: str) -> list[bytes]:
        return [bytes([byte]) for byte in text.encode()] if byte_level else [c.encode() for c in text]

    common = symbols(_COMMON + "\u2581")
    rare = symbols(_RARE + "xfi\u0307\u03c3\u4ee4" + ("" if byte_level else STAND_INS[0xC2:0xC4]))
    coverage = random.choice((1, 1, 0.9, 0.5))
    tokens = [
        before + symbol + after
        for symbol in dict.fromkeys(common + rare)
        for before in dict.fromkeys((b"", prefix))
        for after in dict.fromkeys((b"", suffix))
        if coverage == 1 or symbol == b"a" or random.random() < coverage
    ]
    unknown = b"<unk>" if random.random() < 0.4 else None
    tokens += [unknown] if unknown else []
    if fallback:
        tokens += [b"<0x%02X>" % byte for byte in range(random.choice((256, 256, 256, 0xC4, 0)))]
    merges = _merges(random, tokens, [*common, *random.sample(rare, 6), *tokens[-1:]], prefix, suffix)
    # Entries that only whole-piece lookup reaches.
    tokens += [b"".join(random.choices(common, k=random.randint(2, 3))) for _ in range(random.randint(0, 6))]
    vocabulary = {token: token_id for token_id, token in enumerate(dict.fromkeys(tokens))}
    return Bpe(
        vocabulary,
        ByList(merges),
        byte_level,
        _flag(random),
        unknown,
        _flag(random),
        fallback,
        prefix,
        suffix,
    )


def _merges(
    random: Random, tokens: list[bytes], stems: list[bytes], prefix: bytes, suffix: bytes
) -> tuple[tuple[bytes, bytes], ...]:
    """Merges of the stems, some repeated and some out of order. Adds their results to `tokens`."""
    merges = []
    for _ in range(random.randint(0, 60)):
        first, second = random.choice(stems), random.choice(stems)
        left, right = random.choice((b"", prefix)) + first, prefix + second + random.choice((b"", suffix))
        if left in tokens and right in tokens:
            merges.append((left, right))
            tokens.append(left + right.removeprefix(prefix))
            stems.append(first + second)
    if random.random() < 0.3:
        random.shuffle(merges)
    return tuple(merges)
