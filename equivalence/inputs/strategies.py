"""Random texts, made of a model's own character classes and tokens, and random small models.

One grammar makes the texts, from the choices of a `Random`. In `texts` Hypothesis makes those choices, and so
shrinks a failure. In `draw_texts` a seed alone makes them: Hypothesis mixes in constants from whichever
modules a process has imported, so a run that it drove could not be replayed on another machine.
"""

from collections.abc import Callable
from random import Random
from typing import TYPE_CHECKING

from equivalence.analysis.character_classes import character_classes
from equivalence.model import AddedToken, Bpe, ByList, Model, decoders, normalizers
from equivalence.model.pattern import NAMED_PATTERNS
from equivalence.model.pre_tokenizers import matches_of
from equivalence.patterns import partition
from equivalence.reference import Reference
from equivalence.unicode.charset import SCALARS, CharSet

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn, SearchStrategy

_SPACES = (" ", "  ", "\n", "\n\n", "\r\n", "\r", "\t", " \n", "\n ", "\x85", "\xa0", "\u3000", "\ufeff")
_CONTRACTIONS = ("'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'LL", "'Ve", "'\u017f", "'", "\u2019s")
# What normalizers rewrite, and characters of each UTF-8 length.
_UNUSUAL = (
    *("\xe9", "e\u0301", "\u0323\u0301", "\u0130", "\u03a3", "\ufb01", "\uff21", "\u1100\u1161", "\u2581"),
    *("\x00", "\x01", "\u200b", "\u4e2d", "\ufffd", "\U0001f600", "\U00020bb7"),
)
_TOKENS_SURVEYED = 1500
_SMALL_ALPHABETS = ("ab", "abc", "a ", "aA's", "12 ", " \n", "a\xe9", "a1.\n ")
_SMALL_SPECIALS = ("<s>", "<|end|>", "[ab]")


class _Grammar:
    """A text is a row of fragments of a few kinds, so that rare kinds often meet each other."""

    def __init__(self, model: Model) -> None:
        self._reference = Reference(model)
        self._ids = sorted(model.tokens)
        self._added = [token.content for token in model.added_tokens]
        replaced = [step.content for step in model.normalizers if isinstance(step, normalizers.Replace)]
        self._unusual = [*_UNUSUAL, *filter(None, replaced)]
        surveyed = self._ids[:: len(self._ids) // _TOKENS_SURVEYED + 1]
        known = sorted({character for token_id in surveyed for character in self._spell(token_id)})
        groups = [group & SCALARS for group in partition(character_classes(model))] or [SCALARS]
        # Ids show a wrong cut only between characters that the vocabulary can join, so those come first.
        self._classes = [
            ([character for character in known if character in group], group.ranges())
            for group in groups
            if group != CharSet()
        ]
        self._kinds: list[Callable[[Random], str]] = [
            *[self._token, self._token, self._token, self._altered_token] * bool(self._ids),
            *[self._class_run] * 3,
            lambda random: random.choice(_SPACES),
            lambda random: random.choice(_CONTRACTIONS),
            lambda random: random.choice(self._unusual),
            *[self._added_token] * bool(self._added),
        ]

    def text(self, random: Random) -> str:
        kinds = [random.choice(self._kinds) for _ in range(random.randint(1, 6))]
        fragments = []
        for _ in range(random.randint(1, random.choice((4, 12, 30)))):
            fragment = random.choice(kinds)(random)
            # Repetition makes ties between merges, and pieces long enough for an engine's other code path.
            times = random.randint(2, random.choice((4, 8, 130))) if random.randint(0, 15) == 15 else 1
            fragments.append(fragment * times)
        return "".join(fragments)

    def _spell(self, token_id: int) -> str:
        content = self._reference.token_bytes(token_id) or b""
        return content.decode(errors="ignore").replace("\u2581", " ")

    def _token(self, random: Random) -> str:
        return self._spell(random.choice(self._ids)) or self._class_run(random)

    def _altered_token(self, random: Random) -> str:
        return _near_miss(self._token(random), random)

    def _added_token(self, random: Random) -> str:
        content = random.choice(self._added)
        if random.randint(0, 3) == 3:
            return _near_miss(content, random)
        before, after = (random.choice(("", "", "", *_SPACES[:3], "a", "_")) for _ in range(2))
        return before + content + after

    def _class_run(self, random: Random) -> str:
        known, ranges = random.choice(self._classes)

        def member() -> str:
            if known and random.randint(0, 3) < 3:
                return random.choice(known)
            first, last = random.choice(ranges)
            return chr(random.choice((first, last, random.randint(first, last))))

        return "".join(member() for _ in range(random.choice((1, 1, 1, 2, 3, 4, 7))))


def _near_miss(text: str, random: Random) -> str:
    cut = random.randint(0, len(text))
    swapped = text.encode().swapcase().decode()
    return random.choice((text[:cut], text[cut:], swapped, text[:cut] + swapped[cut:])) or text


def draw_texts(model: Model, seed: int, count: int) -> list[str]:
    """`count` texts, the same in every process. A larger count only adds to them."""
    grammar, random = _Grammar(model), Random(str(seed))
    return [grammar.text(random) for _ in range(count)]


def texts(model: Model) -> "SearchStrategy[str]":
    """The texts of `draw_texts`, as a Hypothesis strategy."""
    from hypothesis import strategies

    return strategies.randoms(use_true_random=False).map(_Grammar(model).text)


def small_models() -> "SearchStrategy[Model]":
    """Lossless byte-level models with a few merges over a few characters, so that merges overlap and tie.

    tokenizers runs them all. tiktoken runs those that merge by rank, which are about half.
    """
    from hypothesis import strategies

    return strategies.composite(_small_model)()


def _small_model(draw: "DrawFn") -> Model:
    from hypothesis.strategies import booleans, integers, lists, permutations, sampled_from

    alphabet = draw(sampled_from(_SMALL_ALPHABETS))
    tokens = [bytes([byte]) for byte in alphabet.encode()]
    merges = []
    for _ in range(draw(integers(1, 12))):
        left, right = draw(sampled_from(tokens)), draw(sampled_from(tokens))
        if len(left + right) <= 8:
            merges.append((left, right))
            tokens.append(left + right)
    if draw(booleans()):
        merges = list(draw(permutations(merges)))
    unmerged = draw(lists(lists(sampled_from(alphabet), min_size=3, max_size=4).map("".join), max_size=2))
    entries = [bytes([byte]) for byte in range(256)] + [left + right for left, right in merges]
    entries += [entry.encode() for entry in unmerged]
    vocabulary = {entry: token_id for token_id, entry in enumerate(dict.fromkeys(entries))}
    if draw(booleans()):
        bpe = Bpe(vocabulary, ByList(tuple(merges)), whole_piece_lookup=draw(booleans()))
    else:
        bpe = Bpe(vocabulary, whole_piece_lookup=True)
    specials = draw(lists(sampled_from(_SMALL_SPECIALS), unique=True))
    return Model(
        "small",
        bpe,
        pre_tokenizers=matches_of(draw(sampled_from(list(NAMED_PATTERNS.values())))),
        added_tokens=tuple(AddedToken(text, len(vocabulary) + index) for index, text in enumerate(specials)),
        decoders=(decoders.ByteLevel(),),
    )
