"""Added tokens and normalizers, for many texts at once.

The rules are the reference's, but with fewer Python calls for each text. A text that can hold no added token
is one segment, and most normalizers can be run over all such texts together.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, count
from typing import NamedTuple

from equivalence.model import AddedToken, Dialect, Model, Pattern, normalizers
from equivalence.reference import Segment, stages_of
from equivalence.reference.added import prepends_at_offset_zero
from equivalence.reference.normalize import normalize

# No normal form composes, reorders or makes this character, and no case mapping or removal of marks touches
# it.
_SEPARATOR = "\0"


class Segments(NamedTuple):
    """The segments of many texts, in one list. An added token takes the place of one segment, which is empty."""

    texts: Sequence[str]
    # The places of the added tokens, and their ids.
    token_places: list[int]
    token_ids: list[int]
    # The places of the segments that are not `leading`.
    trailing: set[int]
    # How many segments each text has, for those that have not exactly one.
    counts: dict[int, int]


def _can_fill_emptied_text(step: normalizers.Normalizer) -> bool:
    """Whether the step may put text where an earlier step has removed it all.

    Such a step cannot be run on its own, because it could not tell emptied text from text that was always empty.
    """
    if not isinstance(step, normalizers.Replace):
        return False
    return step.pattern.dialect is not Dialect.LITERAL or not step.pattern.source


class Segmenter:
    """Cuts added tokens out of many texts, and normalizes the rest."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._stages = stages_of(model)
        # Under this quirk, a Metaspace after another step depends on where its piece began in the original text.
        # Only the reference tracks that.
        later = model.pre_tokenizers[0 if model.normalizers else 1 :]
        self.needs_origins = prepends_at_offset_zero(replace(model, pre_tokenizers=later))

    def cuts(self, special: bool) -> bool:
        """Whether any added token is recognised with this setting of `special`."""
        return any(self._searches[special])

    def segments(self, texts: Sequence[str], special: bool) -> Segments:
        """The segments of the texts, which must hold no surrogate."""
        raw, normalized = self._searches[special]
        if self.needs_origins:
            return self._with_cuts(texts, texts, set(range(len(texts))), special)
        doubtful = set(compress(count(), map(raw, texts))) if raw else set()
        whole = ["" if index in doubtful else text for index, text in enumerate(texts)] if doubtful else texts
        if any(map(_can_fill_emptied_text, self._model.normalizers[1:])):
            whole = [normalize(self._model, text) for text in whole]
        else:
            for step in self._model.normalizers:
                whole = self._normalize(step, whole)
        if normalized:
            doubtful.update(compress(count(), map(normalized, whole)))
        return self._with_cuts(texts, whole, doubtful, special)

    def _with_cuts(
        self, texts: Sequence[str], whole: Sequence[str], doubtful: set[int], special: bool
    ) -> Segments:
        """Has the reference cut the `doubtful` texts, which may hold added tokens. The others come from `whole`."""
        flat: list[str] = []
        result, done = Segments(flat, [], [], set(), {}), 0
        for index in sorted(doubtful):
            flat += whole[done:index]
            parts = self._stages.cut(texts[index], special)
            result.counts[index], done = len(parts), index + 1
            for part in parts:
                if isinstance(part, AddedToken):
                    result.token_places.append(len(flat))
                    result.token_ids.append(part.id)
                elif not part.leading:
                    result.trailing.add(len(flat))
                flat.append(part.text if isinstance(part, Segment) else "")
        flat += whole[done:]
        return result

    def _normalize(self, step: normalizers.Normalizer, texts: Sequence[str]) -> list[str]:
        model = replace(self._model, normalizers=(step,))
        match step:
            case normalizers.Prepend(prefix):
                return [text and prefix + text for text in texts]
            case normalizers.Replace(Pattern(source, Dialect.LITERAL), content) if source:
                return [text.replace(source, content) for text in texts]
            case normalizers.Normalize() | normalizers.Lowercase() | normalizers.StripAccents():
                joinable = ["" if _SEPARATOR in text else text for text in texts]
                together = normalize(model, _SEPARATOR.join(joinable)).split(_SEPARATOR)
                return [done or normalize(model, text) for text, done in zip(texts, together, strict=False)]
            case _:
                return [normalize(model, text) for text in texts]

    @cached_property
    def _searches(self) -> dict[bool, list[Callable[[str], object] | None]]:
        """For each value of `special`, a search for the recognised tokens before normalizing, and one for after."""
        return {
            special: [self._search(special, False), self._search(special, True)] for special in (False, True)
        }

    def _search(self, special: bool, normalized: bool) -> Callable[[str], object] | None:
        contents = [
            normalize(self._model, token.content) if normalized else token.content
            for token in self._model.added_tokens
            if token.normalized == normalized and (special or not token.special)
        ]
        return re.compile("|".join(map(re.escape, contents))).search if contents else None
