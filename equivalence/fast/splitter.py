"""Runs a model's pre-tokenizers as a chain of lexers, or by the reference if they cannot all be compiled."""

from collections.abc import Sequence

from equivalence.errors import InexpressibleError
from equivalence.fast.lexer import Lexer, cut, lexer_of
from equivalence.fast.pieces import PackedPieces, pack
from equivalence.fast.segments import Segments
from equivalence.model import Dialect, Model, Pattern
from equivalence.model.alphabet import to_stand_ins
from equivalence.model.pre_tokenizers import (
    Behavior,
    Metaspace,
    PrependScheme,
    PreTokenizer,
    Split,
    SplitBytes,
)
from equivalence.reference import Segment
from equivalence.reference.split import PREFIX_SPACE, SPELL_BYTES, Splitter


class FastSplitter:
    """Cuts many segments into pieces. `obstacle` says why the reference has to do it, or is None."""

    def __init__(self, model: Model, *, needs_origins: bool) -> None:
        self._reference = Splitter(model)
        steps = list(self._reference.plan)
        # A first step that rewrites text does so to whole segments, which str's own methods do quickly.
        self._rewrite = steps.pop(0) if steps and _rewrites(steps[0]) else None
        if isinstance(self._rewrite, Metaspace) and self._rewrite.split:
            steps.insert(0, _split_before(self._rewrite.marker))
        self.obstacle: str | None = None
        try:
            if needs_origins:
                raise InexpressibleError("Metaspace depends on what earlier steps removed")
            self._lexers = _lexers(steps, model)
        except InexpressibleError as error:
            self.obstacle = str(error).removesuffix(".")

    def split(self, segments: Segments) -> PackedPieces:
        """The pieces of the segments. Each segment counts as one text of the result."""
        if self.obstacle:
            split = [
                self._reference.split(Segment(text, place not in segments.trailing))
                for place, text in enumerate(segments.texts)
            ]
            return pack([piece for pieces in split for piece in pieces], [*map(len, split)])
        pieces = pack([*map(str.encode, self._rewritten(segments))])
        for lexer in self._lexers:
            pieces = cut(lexer, pieces)
        return pieces

    def _rewritten(self, segments: Segments) -> Sequence[str]:
        step, texts = self._rewrite, segments.texts
        if not isinstance(step, Metaspace):
            return [_starting_with(" ", text) for text in texts] if step else texts
        texts = [text.replace(" ", step.marker) for text in texts]
        if step.prepend is PrependScheme.NEVER:
            return texts
        spared = segments.trailing if step.prepend is PrependScheme.FIRST else ()
        return [text if at in spared else _starting_with(step.marker, text) for at, text in enumerate(texts)]


def _starting_with(prefix: str, text: str) -> str:
    return prefix + text if text and not text.startswith(prefix) else text


def _rewrites(step: PreTokenizer) -> bool:
    return isinstance(step, Metaspace) or step == PREFIX_SPACE


def _split_before(characters: str) -> Split:
    source = "|".join(rf"\x{{{ord(character):X}}}" for character in characters)
    return Split(Pattern(source, Dialect.TIKTOKEN), Behavior.MERGED_WITH_NEXT)


def _lexers(steps: list[PreTokenizer], model: Model) -> list[Lexer]:
    lexers, on_bytes = [], False
    for step in steps:
        if step == SPELL_BYTES and model.byte_level and not on_bytes:
            on_bytes = True
        elif isinstance(step, Split):
            lexers.append(lexer_of(step, model.unicode.regex, on_bytes=on_bytes))
        elif isinstance(step, SplitBytes) and step.split_bytes:
            split = _split_before(to_stand_ins(step.split_bytes))
            lexers.append(lexer_of(split, model.unicode.regex, on_bytes=on_bytes))
        else:
            raise InexpressibleError(f"{type(step).__name__} has no lexer at this place in a pipeline")
    return lexers
