"""The strategy for outlines of texts. Alternatives are listed simplest first, which is the way they shrink."""

from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from equivalence.strategies.parts import Alteration, ClassRun, Outline, Part, Replacement, Sizes, Token

_SPACES = (" ", "  ", "\n", "\n\n", "\r\n", "\r", "\t", " \n", "\n ", "\x85", "\xa0", "\u3000", "\ufeff")
_CONTRACTIONS = ("'", "'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'LL", "'Ve", "'\u017f", "\u2019s")
# Text that normalizers rewrite, and characters of each UTF-8 length.
_UNUSUAL = (
    *("\xe9", "e\u0301", "\u0323\u0301", "\u0130", "\u03a3", "\ufb01", "\uff21", "\u1100\u1161", "\u2581"),
    *("\x00", "\x01", "\u200b", "\u4e2d", "\ufffd", "\U0001f600", "\U00020bb7"),
)
# What decides whether an added token matches, and how much it takes with it.
_BESIDE_ADDED_TOKENS = ("", "", "", " ", "  ", "\n", "a", "_")
_MOST_MEMBERS = 1 << 22


def outlines(sizes: Sizes) -> SearchStrategy[Outline]:
    """Outlines whose indexes are below `sizes`.

    Some are short, so that a part is often a whole text. Some mix every kind of part, and some use only a few
    kinds, so that rare kinds often meet each other.
    """
    kinds = _kinds(sizes)
    few_kinds = st.lists(st.sampled_from(kinds), min_size=1, max_size=4)
    return st.one_of(
        _outlines_of(kinds, 0, 3),
        _outlines_of(kinds[:1], 1, 3),
        few_kinds.flatmap(lambda few: _outlines_of(few, 1, 30)),
        few_kinds.flatmap(lambda few: _outlines_of(few, 4, 30)),
        _outlines_of(kinds, 4, 30),
        _outlines_of(kinds, 8, 30),
    )


def _outlines_of(kinds: list[SearchStrategy[Outline]], fewest: int, most: int) -> SearchStrategy[Outline]:
    stretches = st.lists(st.one_of(kinds), min_size=fewest, max_size=most)
    return stretches.map(lambda lists: [part for parts in lists for part in parts])


def _kinds(sizes: Sizes) -> list[SearchStrategy[Outline]]:
    """A strategy for each kind of part that the model has, tokens first. Each draws one part, or three."""
    members, classes = st.integers(0, _MOST_MEMBERS), _below(sizes.classes)
    tokens = st.builds(Token, _below(sizes.tokens))
    character = st.builds(ClassRun, classes, members.map(lambda member: [member]))
    parts: list[SearchStrategy[Part]] = [
        tokens,
        character,
        st.builds(ClassRun, classes, st.lists(members, min_size=2, max_size=7)),
        st.sampled_from(_SPACES),
        st.sampled_from(_CONTRACTIONS),
        st.sampled_from([*_UNUSUAL, *map(Replacement, range(min(sizes.replacements, 2)))]),
        _near_misses(sizes.tokens, added=False),
        _near_misses(sizes.added_tokens, added=True),
    ]
    beside = st.sampled_from(_BESIDE_ADDED_TOKENS)
    added = st.builds(Token, _below(sizes.added_tokens), st.just(True))
    # Repeats make ties between merges, and pieces long enough for an engine's other code path.
    repeats = st.tuples(st.one_of(parts), st.integers(2, 4) | st.integers(2, 8) | st.integers(2, 130))
    kinds = [
        *(part.map(_once) for part in parts),
        st.builds(_once, tokens, tokens, tokens),
        st.builds(_once, character, character, character),
        st.builds(_once, beside, added, beside),
        repeats.map(lambda repeat: [repeat]),
    ]
    return [kind for kind in kinds if not kind.is_empty]


def _once(*parts: Part) -> Outline:
    return [(part, 1) for part in parts]


def _near_misses(count: int, *, added: bool) -> SearchStrategy[Token]:
    return st.builds(Token, _below(count), st.just(added), st.sampled_from(Alteration), st.integers(0, 30))


def _below(count: int) -> SearchStrategy[int]:
    return st.integers(0, count - 1) if count else st.nothing()
