"""`FastEncoder`, which puts the compiled stages together, and has the reference run those that are not compiled."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, TypeVar

import numpy as np

from equivalence.errors import InexpressibleError
from equivalence.fast.added import token_numbers
from equivalence.fast.algorithms import compiled_merger
from equivalence.fast.jit import Array
from equivalence.fast.merger import MergeTables, merging_stage
from equivalence.fast.pieces import TOKEN, PackedPieces, only, pack, starts_of, unpack
from equivalence.fast.pipeline import Pipeline, Stage, Workspace
from equivalence.fast.segments import normalizing_stages, segmenting_stages
from equivalence.fast.splitter import splitting_stages
from equivalence.model import AddedToken, Model
from equivalence.model.pre_tokenizers import Metaspace
from equivalence.reference import Reference, Segment
from equivalence.reference.added import Cutter
from equivalence.reference.tokenizer import require_text, scalars

# Texts go through the kernels in groups of about this many characters, which bounds the working memory.
GROUP_CHARACTERS = 1 << 17

Compiled = TypeVar("Compiled")


class FastEncoder:
    """Gives the same ids as the reference for any model, as uint32 arrays. One encoder may serve many threads.

    A stage that cannot be compiled is run by the reference, and `plan` says which and why.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._reference = Reference(model)
        self._cutter = Cutter(model)
        # By `special` and `wrap`. A `wrap` of None stands for the pipeline that stops at the pieces.
        self._pipelines: dict[tuple[bool, bool | None], Pipeline] = {}
        # The `idle` list of each pipeline that `encode` has used, by `special` and then by `wrap`.
        self._idle: dict[bool, dict[bool, list[Workspace]]] = {False: {}, True: {}}

    def __reduce__(self) -> tuple[Any, ...]:
        return FastEncoder, (self.model,)

    @property
    def plan(self) -> str:
        """Says which stages are compiled, for example "split: compiled; merge: compiled"."""
        stages: dict[str, object] = {"split": self._splitting, "merge": self._merger}
        if self.model.normalizers:
            stages = {"normalize": self._normalizing, **stages}
        return "; ".join(
            f"{name}: reference ({stage})" if isinstance(stage, str) else f"{name}: compiled"
            for name, stage in stages.items()
        )

    def encode(self, text: str, special: bool = False, wrap: bool = False) -> Array:
        """The ids of a text. `special` recognises special tokens, and `wrap` adds the post-processor's tokens."""
        try:
            data = str.encode(text)
        except (UnicodeEncodeError, TypeError):
            data = scalars(text).encode()
        # The usual case, in which a workspace is idle and has room, makes no further Python call.
        try:
            idle = self._idle[special][wrap]
            workspace = idle.pop()
        except LookupError:
            pass
        else:
            ids: Array | int = workspace.encode(data)
            if not isinstance(ids, int):
                idle.append(workspace)
                return ids
        if not self._is_compiled:
            return self._encode_group([text], special, wrap)[0]
        pipeline = self._pipeline(special, bool(wrap))
        self._idle[bool(special)][bool(wrap)] = pipeline.idle
        return pipeline.ids_of_texts([data])[0]

    def encode_batch(self, texts: Iterable[str], special: bool = False, wrap: bool = False) -> list[Array]:
        """The ids of each text. Those of neighbouring texts are views of one array."""
        results = (self._encode_group(group, special, wrap) for group in groups_of(texts))
        return [ids[start:stop] for ids, offsets in results for start, stop in pairwise(offsets.tolist())]

    def encode_flat(
        self, texts: Iterable[str], special: bool = False, wrap: bool = False
    ) -> tuple[Array, Array]:
        """All the ids end to end, and offsets: those of text `i` are `ids[offsets[i] : offsets[i + 1]]`."""
        results = [self._encode_group(group, special, wrap) for group in groups_of(texts)]
        if len(results) == 1:
            return results[0]
        lengths = np.concatenate([np.diff(offsets) for _, offsets in results])
        return np.concatenate([ids for ids, _ in results]), starts_of(lengths)

    def pieces(self, texts: Sequence[str], special: bool = False) -> PackedPieces:
        """The pieces of each text, which are what is merged. Added tokens are left out."""
        pieces = self._pipeline(special, None).pieces(self._packed(texts, special))
        return only(pieces, pieces.spans[::2] < pieces.spans[1::2])

    # Each of these three is what was compiled, or else why it could not be.

    @cached_property
    def _normalizing(self) -> list[Stage] | str:
        if "" in self._cutter.normalized.tokens:
            return "an added token is empty once it is normalized"
        return _or_why_not(normalizing_stages, self.model)

    @cached_property
    def _splitting(self) -> list[Stage] | str:
        if "" in self._cutter.normalized.tokens:
            return "an added token cuts the text at every position"
        return _or_why_not(splitting_stages, self.model)

    @cached_property
    def _merger(self) -> MergeTables | str:
        return _or_why_not(compiled_merger, self.model.algorithm)

    @cached_property
    def _is_compiled(self) -> bool:
        return not any(isinstance(stage, str) for stage in (self._normalizing, self._splitting, self._merger))

    def _pipeline(self, special: bool, wrap: bool | None) -> Pipeline:
        """The compiled stages that take over from `_packed`."""
        if pipeline := self._pipelines.get((special, wrap)):
            return pipeline
        model, normalizing, splitting = self.model, self._normalizing, self._splitting
        stages = [] if isinstance(splitting, str) else [*splitting]
        if isinstance(normalizing, list) and isinstance(splitting, list):
            stages[:0] = segmenting_stages(model, self._cutter, normalizing, special)
        if wrap is not None and isinstance(self._merger, MergeTables):
            around = (model.prefix_ids, model.suffix_ids) if wrap else ((), ())
            stages.append(merging_stage(self._merger, [token.id for token in model.added_tokens], *around))
        rewrites = model.normalizers or any(isinstance(step, Metaspace) for step in model.pre_tokenizers)
        pipeline = self._pipelines[special, wrap] = Pipeline(stages, growth=2 if rewrites else 1)
        return pipeline

    def _packed(self, texts: Sequence[str], special: bool) -> PackedPieces:
        """The texts as UTF-8, after the reference has run any early stages that are not compiled."""
        rows: Sequence[Sequence[bytes | Segment | AddedToken]]
        if isinstance(self._splitting, str):
            rows = [self._reference.pieces(text, special) for text in texts]
        elif isinstance(self._normalizing, str):
            rows = [self._cutter.cut(scalars(text), special) for text in texts]
        else:
            return pack(_as_utf8(texts))
        parts = [
            part.text.encode() if isinstance(part, Segment) else part for part in chain.from_iterable(rows)
        ]
        packed = pack([part if isinstance(part, bytes) else b"" for part in parts], [*map(len, rows)])
        for item, part in enumerate(parts):
            if not isinstance(part, bytes):
                packed.spans[2 * item : 2 * item + 2] = 0, TOKEN - self._token_numbers[part]
        return packed

    @cached_property
    def _token_numbers(self) -> dict[AddedToken, int]:
        return token_numbers(self.model)

    def _encode_group(self, texts: Sequence[str], special: bool, wrap: bool) -> tuple[Array, Array]:
        if self._is_compiled:
            return self._pipeline(special, bool(wrap)).ids_of_texts(_as_utf8(texts))
        packed = self._packed(texts, special)
        if isinstance(self._merger, MergeTables):
            return self._pipeline(special, bool(wrap)).ids(packed)
        return self._merged_by_reference(self._pipeline(special, None).pieces(packed), wrap)

    def _merged_by_reference(self, pieces: PackedPieces, wrap: bool) -> tuple[Array, Array]:
        model, merge = self.model, self._reference.stages.merge
        items = [
            [model.added_tokens[TOKEN - stop].id] if stop < 0 else merge(piece) if piece else ()
            for piece, stop in zip(
                unpack(pieces.data, pieces.spans.clip(0)), pieces.spans[1::2].tolist(), strict=True
            )
        ]
        prefix, suffix = (model.prefix_ids, model.suffix_ids) if wrap else ((), ())
        rows = [
            [*chain(prefix, *items[first:last], suffix)] for first, last in pairwise(pieces.firsts.tolist())
        ]
        offsets = starts_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        return np.fromiter(chain.from_iterable(rows), np.uint32), offsets


def _as_utf8(texts: Sequence[str]) -> list[bytes]:
    try:
        return [*map(str.encode, texts)]
    except (UnicodeEncodeError, TypeError):
        # `scalars` replaces surrogates, and raises a clearer error for what is no str.
        return [scalars(text).encode() for text in texts]


def _or_why_not(compile_stage: Callable[[Any], Compiled], definition: Any) -> Compiled | str:
    try:
        return compile_stage(definition)
    except InexpressibleError as error:
        return str(error).removesuffix(".")


def groups_of(texts: Iterable[str], characters: int | None = None) -> Iterator[Sequence[str]]:
    """Divides texts into groups of about this many characters, by default GROUP_CHARACTERS. There is always at
    least one group, even if it is empty.
    """
    if isinstance(texts, str):
        raise TypeError("Expected several texts but got one str. Put it in a list.")
    characters = characters or GROUP_CHARACTERS
    if isinstance(texts, list):
        numbers = (_lengths(texts) + 1).cumsum() // characters
        edges = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(texts)]
        yield from (texts[start:stop] for start, stop in pairwise(edges))
        return
    group: list[str] = []
    size = 0
    for text in texts:
        try:
            length = len(text)
        except TypeError:
            require_text(text)
            raise
        if group and size + length > characters:
            yield group
            group, size = [], 0
        group.append(text)
        size += length + 1
    yield group


def _lengths(texts: list[str]) -> Array:
    try:
        return np.fromiter(map(len, texts), np.int64, len(texts))
    except TypeError:
        for text in texts:
            require_text(text)
        raise
