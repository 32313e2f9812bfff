"""Which bytes can lie in a piece. A difference between merges matters only if they can."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice

from equivalence.errors import InexpressibleError
from equivalence.model import Model
from equivalence.model.normalizers import Prepend
from equivalence.model.pre_tokenizers import (
    ByteLevel,
    Metaspace,
    PrependScheme,
    PreTokenizer,
    SplitBytes,
    UnicodeScripts,
)
from equivalence.proof.normalizers import simplified
from equivalence.proof.splits import Containment, PieceLanguage, disputed, piece_language

_EXAMPLES = 3


class PossiblePieces:
    """The pieces that any of these models can give. Where that is not known exactly, more pieces are included."""

    def __init__(self, *models: Model) -> None:
        self._models = models

    def can_hold(self, content: bytes, containment: Containment = Containment.ANYWHERE) -> bool:
        """Whether some piece may hold `content` in that way. False is certain; True may not be."""
        if containment is Containment.WHOLE and not content.startswith(self._starts):
            return False
        return self._languages is None or any(
            language.can_hold(content, containment) for language in self._languages
        )

    def examples(self, content: bytes, containment: Containment = Containment.ANYWHERE) -> list[str]:
        """A few short texts in which a piece may hold `content`."""
        languages = self._languages or [self._any_piece]
        found = (islice(language.holding(content, containment), _EXAMPLES) for language in languages)
        texts = list(chain.from_iterable(found))
        without_start = (text.removeprefix(start.decode()) for text in texts for start in self._starts)
        return list(dict.fromkeys([*filter(None, without_start), *texts]))

    @cached_property
    def _starts(self) -> tuple[bytes, ...]:
        return tuple(_start_of_every_piece(model).encode() for model in self._models)

    @cached_property
    def _languages(self) -> list[PieceLanguage] | None:
        try:
            return [piece_language(_last_cuts(model)[1]) for model in self._models]
        except InexpressibleError:
            return None

    @cached_property
    def _any_piece(self) -> PieceLanguage:
        return piece_language(replace(self._models[0], pre_tokenizers=()))


def spanning_texts(a: Model, b: Model, tokens: Iterable[bytes]) -> Iterator[tuple[bytes, str]]:
    """Each token that can lie across a boundary that only one model has, with a text that puts it there.

    Raises InexpressibleError unless the two splits only cut the same text in different places.
    """
    (a_head, a_cuts), (b_head, b_cuts) = _last_cuts(a), _last_cuts(b)
    if a_head != b_head or (a_head and (a.unicode, a.quirks) != (b.unicode, b.quirks)):
        raise InexpressibleError("The splits differ before a step that rewrites the text.")
    disputes = disputed(a_cuts, b_cuts)
    return ((token, text) for token in tokens for text in disputes.spanned_by([token]))


def merges_stand_ins_as_text(model: Model) -> bool:
    """Whether the pieces are spelled in the byte alphabet for a vocabulary that is not byte-level."""
    return not model.byte_level and _spells_bytes(model.pre_tokenizers)


def _start_of_every_piece(model: Model) -> str:
    match model.pre_tokenizers[-1:], simplified(model)[-1:]:
        case [Metaspace(marker, PrependScheme.ALWAYS)], _ if not _spells_bytes(model.pre_tokenizers):
            return marker
        case [], [Prepend(text)] if not any(token.normalized for token in model.added_tokens):
            return text
    return ""


def _spells_bytes(steps: Iterable[PreTokenizer]) -> bool:
    return any(isinstance(step, ByteLevel | SplitBytes) for step in steps)


def _last_cuts(model: Model) -> tuple[tuple[PreTokenizer, ...], Model]:
    """Divides the pre-tokenizers in two, after the last one that is not a regex split.

    Returns the steps up to there, and the model with only the later ones.
    """
    head: list[PreTokenizer] = []
    cuts: list[PreTokenizer] = []
    for step in model.pre_tokenizers:
        prefixes = isinstance(step, ByteLevel) and step.add_prefix_space
        rewrites = prefixes or isinstance(step, Metaspace | UnicodeScripts)
        if merges_stand_ins_as_text(model) or (rewrites and _spells_bytes(cuts)):
            raise InexpressibleError("A step treats the stand-ins of bytes as text.")
        if isinstance(step, Metaspace):
            head += (*cuts, replace(step, split=False))
            cuts = list(step.cuts)
        elif isinstance(step, ByteLevel) and step.add_prefix_space:
            head += (*cuts, replace(step, use_regex=False))
            cuts = [replace(step, add_prefix_space=False)]
        elif rewrites:
            head += (*cuts, step)
            cuts = []
        else:
            cuts.append(step)
    return tuple(head), replace(model, pre_tokenizers=tuple(cuts))
