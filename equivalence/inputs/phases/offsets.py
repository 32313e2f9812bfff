"""`offsets`: texts in which a token's span is easy to get wrong."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import TypeVar

from more_itertools import sliced

from equivalence.core.case import Offsets
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.fixtures import short_fixture_texts
from equivalence.inputs.fixtures.samples import sample_texts
from equivalence.inputs.plan import Plan, Questions
from equivalence.model import Model
from equivalence.model.pre_tokenizers import Split

Item = TypeVar("Item")

# Spaces, and characters of each length in UTF-8 and UTF-16: common ones, and rare ones that tokens split.
_PLAIN = (
    "a",
    " ",
    "  ",
    "\n",
    "\xe9",
    "\u4e2d",
    "\U0001f9ed",
    ".",
    "the",
    "\ua66e",
    "\t",
    "\xa0",
    "12",
    "\u2581",
)
_RARE = (
    "\r\n",
    "\u3000",
    "\u0120",
    "\ufeff",
    "\ufffd",
    "\0",
    "\U00020000",
    "\U0001f469\u200d\U0001f680",
    "'s",
    "_",
)
# Texts that normalizers delete, lengthen, shorten and reorder.
_REWRITTEN = (
    *(
        "\x01",
        "\x01\x02",
        "\u200b",
        "\xad",
        "\u0301",
        "A",
        "\u0130",
        "\ufb01",
        "\xbd",
        "\u2026",
        "\u33a1",
        "\ufdfa",
    ),
    *("e\u0301", "e\u0323\u0302", "a\u0301\u0316", "\u1e0b\u0323", "\u212b", "\u0344", "\xa8", "\u0958"),
    *("\uac01", "\u1100\u1161\u11a8", "\uff21", "\uff76\uff9e", "``", "\xbd\x01"),
)
# A place of its own for a part: first, last, doubled, inside a word, and between spaces.
_FRAMES = ("{0}", "{0}ab c", "a b{0}", "{0}{0}a", "a{0}b c", "a {0} b", "  {0}  a ")
_FRAMES_OF_A_SAMPLE = ("{0}a {0} b{0}", "a{0}{0}b")
_PAIRED = {Depth.QUICK: 5, Depth.THOROUGH: 7, Depth.EXHAUSTIVE: 14}
_SAMPLES = {Depth.QUICK: 3, Depth.THOROUGH: 10, Depth.EXHAUSTIVE: 50}
_SHORT = 60


def plan(facts: ModelFacts) -> Plan:
    """Each part in each frame and beside others, then real texts, long texts, and texts with added tokens."""
    model, depth = facts.model, facts.depth
    parts = [*_PLAIN, *_RARE, *(_REWRITTEN if model.normalizers else _REWRITTEN[::4])]
    frames = _FRAMES if depth is Depth.EXHAUSTIVE else _FRAMES_OF_A_SAMPLE
    added = list(_with_added_tokens(model, depth))
    texts = [
        "",
        *(frame.format(part) for part in parts for frame in frames),
        *map("".join, product(_PLAIN[: _PAIRED[depth]], repeat=2)),
        *(
            f"{one}{other}a"
            for one, other in product(parts[len(_PLAIN) :], _PLAIN[1:7] * (depth is Depth.EXHAUSTIVE))
        ),
        *_real_texts(facts),
        *_long_texts(depth),
        *added,
    ]
    unique = list(dict.fromkeys(texts))
    return Plan([Questions(Offsets(), unique), *[Questions(Offsets(special=True), added)] * bool(added)])


def tested_parts(model: Model) -> set[Hashable]:
    """The steps of the model that move or drop text, and the settings that place its tokens."""
    algorithm = model.algorithm
    settings = (getattr(algorithm, name, None) for name in ("byte_fallback", "unknown_token", "fuse_unknown"))
    return {
        (
            type(algorithm).__name__,
            model.byte_level,
            model.continuing_prefix,
            model.end_of_word_suffix,
            *settings,
        ),
        (model.byte_level, model.trim_offsets),
        *model.normalizers,
        *(step.behavior if isinstance(step, Split) else step for step in model.pre_tokenizers),
        *(replace(token, content="", id=0) for token in model.added_tokens),
    }


def _real_texts(facts: ModelFacts) -> Iterator[str]:
    """Some fixtures, some stretches of the sample texts, and some of the model's own entries."""
    fixtures = short_fixture_texts(_SHORT)
    stretches = [stretch for text in sample_texts().values() for stretch in sliced(text[:600], _SHORT)]
    ids = _sample(list(facts.model.tokens), 4 * _SAMPLES[facts.depth])
    entries = [facts.reference.decode(row) for row in sliced(ids, 4)]
    for texts in (fixtures, stretches, entries):
        yield from _sample(texts, _SAMPLES[facts.depth])


def _long_texts(depth: Depth) -> Iterator[str]:
    """Texts in which offsets pass 8 bits and, at full depth, 16 bits, and a word too long for WordPiece."""
    yield from ("caf\xe9 \U0001f9ed " * 40, "a" * 120 + " b", " " * 70 + "a")
    if depth is Depth.EXHAUSTIVE:
        yield " international" * 4700 + " caf\xe9"


def _with_added_tokens(model: Model, depth: Depth) -> Iterator[str]:
    """One added token of each combination of flags, beside spaces and wide characters, and beside another."""
    by_flags = {
        (t.special, t.normalized, t.lstrip, t.rstrip, t.single_word): t.content for t in model.added_tokens
    }
    neighbours = ("", "a", " ", "\xe9 ", " \U0001f9ed", "  ", "\x01a", "\n")[: _PAIRED[depth] - 2]
    for content in by_flags.values():
        yield from dict.fromkeys(before + content + after for before, after in product(neighbours, repeat=2))
        yield from (f"a{content}{gap}{other}b c" for other in by_flags.values() for gap in ("", " \xe9 "))


def _sample(items: Sequence[Item], count: int) -> Sequence[Item]:
    return items[:: 1 + len(items) // count]
