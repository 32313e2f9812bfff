"""Removes the `lstrip` and `rstrip` flags that change nothing, because the split drops that whitespace anyway."""

from dataclasses import replace
from functools import lru_cache
from itertools import product

import regex

from equivalence.model import Model, normalizers, pre_tokenizers
from equivalence.reference.added import searched_text
from equivalence.reference.character_map import character_map
from equivalence.reference.normalize import SPACES

_DROPPING = pre_tokenizers.WhitespaceSplit, pre_tokenizers.Whitespace, pre_tokenizers.Bert
# These turn whitespace at either end of a text into whitespace or nothing, and it does not affect the other text.
_KEEPING_WHITESPACE = normalizers.Normalize, normalizers.Lowercase, normalizers.StripAccents, normalizers.Bert


def without_idle_stripping(model: Model) -> Model:
    """The model without the `lstrip` and `rstrip` flags that can change neither its pieces nor its ids."""
    tokens = model.added_tokens
    if not (any(token.lstrip or token.rstrip for token in tokens) and _drops_whitespace(model)):
        return model
    maps = [step.character_map for step in model.normalizers if isinstance(step, normalizers.Precompiled)]
    if not all(map(_keeps_trailing_whitespace, maps)):
        return model
    # A character map takes a mark along with the whitespace before it, so there `rstrip` matters.
    cleared = (replace(token, lstrip=False, rstrip=token.rstrip and bool(maps)) for token in tokens)
    return replace(model, added_tokens=tuple(cleared))


def _drops_whitespace(model: Model) -> bool:
    """Whether whitespace at the end of a segment leaves no trace, and is part of no added token."""
    texts = (searched_text(model, token) for token in model.added_tokens)
    return (
        any(isinstance(step, _DROPPING) for step in model.pre_tokenizers[:1])
        and all(
            isinstance(step, (*_KEEPING_WHITESPACE, normalizers.Precompiled)) for step in model.normalizers
        )
        and all(text and set(text).isdisjoint(SPACES) for text in texts)
    )


@lru_cache(maxsize=4)
def _keeps_trailing_whitespace(stored: bytes) -> bool:
    """Whether a character map turns whitespace at a text's end into whitespace, without affecting the text before.

    The only characters that form a grapheme cluster with whitespace after them are those of the class Prepend.
    """
    rules = character_map(stored)
    joining = regex.findall(r"\p{GCB=Prepend}", "".join(map(chr, range(0x20000))))
    clusters = map("".join, product(joining, ["", *joining], SPACES))
    replacements = (replacement for text in (*SPACES, "\r\n") for _, replacement in rules.matches(text))
    return not (any(any(rules.matches(text)) for text in clusters) or "".join(replacements).strip(SPACES))
