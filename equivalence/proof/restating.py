"""Restates two models so that stages which do the same work in different places can be compared one by one.

Each restatement gives the same result as the original for every text.
"""

from collections.abc import Collection
from dataclasses import replace

from equivalence.formats.counterparts import user_defined_as_added
from equivalence.model import Bpe, Dialect, EntryType, Model, Pattern, Quirk, ScoredBpe
from equivalence.model.alphabet import MARKER
from equivalence.model.normalizers import Prepend, Replace
from equivalence.model.pre_tokenizers import Metaspace, PrependScheme
from equivalence.proof.added import overlaps
from equivalence.proof.normalizers import simplified
from equivalence.proof.stripping import without_idle_stripping

_MARKING = {Replace(Pattern(" ", Dialect.LITERAL), MARKER), Prepend(MARKER)}


def with_same_pieces(a: Model, b: Model) -> tuple[Model, Model]:
    """The models with their added tokens and Metaspace in a standard form, where those are not the same already."""
    if a.added_tokens != b.added_tokens and a.pre_tokenizers == b.pre_tokenizers:
        return without_idle_stripping(a), without_idle_stripping(b)
    if a.pre_tokenizers == b.pre_tokenizers:
        return a, b
    first, second = _always_prepending(a), _always_prepending(b)
    restated = _without_metaspace(first), _without_metaspace(second)
    keeps_one = any(isinstance(step, Metaspace) for model in restated for step in model.pre_tokenizers[:1])
    return (first, second) if keeps_one else restated


def with_same_ids(a: Model, b: Model) -> tuple[Model, Model]:
    """The models with user-defined entries as added tokens, if one of them has a merge list and so no such entries."""
    if not any(isinstance(model.algorithm, Bpe) for model in (a, b)):
        return a, b
    return _without_user_defined(_without_shadowed(a)), _without_user_defined(_without_shadowed(b))


def _always_prepending(model: Model) -> Model:
    """Restates Metaspace's `first` as `always`, if there are no added tokens and so only one segment."""
    match model.pre_tokenizers:
        case (Metaspace(prepend=PrependScheme.FIRST) as step, *rest):
            if not model.added_tokens and Quirk.FIRST_MEANS_OFFSET_ZERO not in model.quirks:
                return replace(model, pre_tokenizers=(replace(step, prepend=PrependScheme.ALWAYS), *rest))
    return model


def _without_metaspace(model: Model) -> Model:
    """Restates a first Metaspace step as a normalizer and a split, if it never has to prepend its marker."""
    match model.pre_tokenizers:
        case (Metaspace(marker, prepend) as step, *rest) if not any(t.normalized for t in model.added_tokens):
            marking = Replace(Pattern(" ", Dialect.LITERAL), marker)
            marked = replace(model, normalizers=(*model.normalizers, marking))
            last = simplified(marked)[-1]
            if prepend is PrependScheme.NEVER or (isinstance(last, Prepend) and last.text.startswith(marker)):
                return replace(marked, pre_tokenizers=(*step.cuts, *rest))
    return model


def _without_shadowed(model: Model) -> Model:
    """Drops the user-defined entries that never reach the algorithm, because an added token takes their text first.

    That holds if no other added token can hide that one, and the normalizers only mark spaces.
    """
    scored, steps = model.algorithm, simplified(model)
    if not isinstance(scored, ScoredBpe) or model.pre_tokenizers or not {*steps} <= _MARKING:
        return model
    raw = [token for token in model.added_tokens if not token.normalized]
    may_fail = {token.content for token in raw if token.special or token.single_word}
    taken = {token.content for token in raw if MARKER not in token.content} - may_fail
    taken -= overlaps(taken, may_fail).keys()
    return _as_control(model, scored, taken)


def _as_control(model: Model, scored: ScoredBpe, texts: Collection[str]) -> Model:
    """The model in which those of these texts that are user-defined entries match nothing."""
    ids = {i for text, i in scored.texts_of(EntryType.USER_DEFINED).items() if text in texts}
    types = (EntryType.CONTROL if i in ids else kind for i, kind in enumerate(scored.types))
    return replace(model, algorithm=replace(scored, types=tuple(types))) if ids else model


def _without_user_defined(model: Model) -> Model:
    """Restates user-defined entries as `normalized` added tokens, which is exact if there is no split."""
    scored = model.algorithm
    if (
        not isinstance(scored, ScoredBpe)
        or model.pre_tokenizers
        or any(t.normalized for t in model.added_tokens)
    ):
        return model
    added = user_defined_as_added(model, scored)
    if not added or len(added) < scored.types.count(EntryType.USER_DEFINED) or not added[0].normalized:
        return model
    without = _as_control(model, scored, {token.content for token in added})
    return replace(without, added_tokens=model.added_tokens + added)
