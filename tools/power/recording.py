"""Records the requests that `check` sends for one model, with their right answers, for reuse by every subject."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import cast

from equivalence.compare.oracle import Oracle
from equivalence.compare.tokenizer import SubjectTokenizer
from equivalence.core.answer import Answer
from equivalence.core.case import Operation, has_surrogates
from equivalence.fast import FastEncoder
from equivalence.fast.algorithms import compiled_merger
from equivalence.fast.jit import Array
from equivalence.fast.merger import merge_pieces
from equivalence.fast.pieces import PackedPieces, pack, unpack
from equivalence.inputs.plan import Batch, Item, Plan, Questions, SizeSeries, Sweep
from equivalence.model import Model
from equivalence.reference import Segment, Stages, stages_of
from equivalence.run.phase_runner import PhaseRunner

# Below this many bytes, calling the fast path costs more than it saves.
_LONG = 500


class CorrectTokenizer:
    """A correct tokenizer that caches every split and merge, so that a fault recomputes only what it changes."""

    def __init__(self, model: Model, *, simple: bool) -> None:
        """The caches are used only for a `simple` model, which has one split and no normalizer."""
        self.simple = simple
        self.model = model
        self.oracle = Oracle(model)
        self.encoder = FastEncoder(model)
        self._plain = stages_of(model)
        self._splits: dict[str, list[bytes]] = {}
        self._merges: dict[bytes, Sequence[int]] = {}
        self._pieces: dict[bytes, bytes] = {}
        remembered = replace(self._plain, cut=cache(self._plain.cut), split=self._split, merge=self._merge)
        self.stages: Stages = remembered if simple else self._plain

    def learn(self, texts: Sequence[str], special: bool) -> list[bytes]:
        """Caches the splits and merges of these texts, and returns their pieces in order."""
        parts = (part for text in texts for part in self.stages.cut(self.stages.scalars(text), special))
        segments = [part.text for part in parts if isinstance(part, Segment)]
        packed = self.encoder.pieces(segments)
        pieces = unpack(packed.data, packed.spans)
        pieces = list(map(self._pieces.setdefault, pieces, pieces))
        rows = (pieces[start:stop] for start, stop in pairwise(packed.firsts.tolist()))
        self._splits.update(zip(segments, rows, strict=True))
        new = [piece for piece in dict.fromkeys(pieces) if piece not in self._merges]
        self._merges.update(zip(new, self._merged(new), strict=True))
        return pieces

    def _merged(self, pieces: Sequence[bytes]) -> list[list[int]]:
        return rows_of(*merge_pieces(compiled_merger(self.model.as_bpe()), pack(pieces)))

    def _split(self, segment: Segment) -> list[bytes]:
        if (known := self._splits.get(segment.text)) is not None:
            return known.copy()
        if len(segment.text) < _LONG:
            return self._plain.split(segment)
        packed = self.encoder.pieces([segment.text])
        return unpack(packed.data, packed.spans)

    def _merge(self, piece: bytes) -> Sequence[int]:
        if (known := self._merges.get(piece)) is not None:
            return known
        return self._plain.merge(piece) if len(piece) < _LONG else self._merged([piece])[0]


def rows_of(flat: Array, offsets: Array) -> list[list[int]]:
    """Returns a flat array of ids as a list for each text."""
    ids = flat.tolist()
    return [ids[start:stop] for start, stop in pairwise(offsets.tolist())]


@dataclass
class Request:
    """Texts that are sent together. `seconds` is the CPU time that the gate took for them."""

    correct: CorrectTokenizer
    op: Operation
    texts: Sequence[str]
    seconds: float

    @cached_property
    def ids(self) -> tuple[Array, Array]:
        """The right ids of all the texts end to end, and where each text's ids start."""
        return self.correct.encoder.encode_flat(self.texts, self.op.special, self.op.wrap)

    @cached_property
    def answers(self) -> Sequence[Answer]:
        """The right answers."""
        return self.correct.oracle.reference.ask(self.op, self.texts)

    @cached_property
    def uncut(self) -> PackedPieces:
        """The texts' bytes, packed for the fast path before any split."""
        return pack([text.encode() for text in self.texts])

    @cached_property
    def spans(self) -> PackedPieces:
        """The right pieces, packed for the fast path."""
        packed = self.correct.encoder.pieces(self.texts)
        return packed._replace(data=self.uncut.data, spans=packed.spans.copy())

    @cached_property
    def pieces(self) -> list[bytes]:
        """The right pieces of all the texts, in order."""
        return self.correct.learn(self.texts, self.op.special)

    @cached_property
    def distinct_pieces(self) -> list[bytes]:
        """The right pieces, each once."""
        return list(dict.fromkeys(self.pieces))

    @cached_property
    def joined_pieces(self) -> bytes:
        """The distinct pieces, each between two bytes FF, which UTF-8 never contains."""
        return b"\xff".join([b"", *self.distinct_pieces, b""])


class _Recorder:
    """A subject that is always right, and records what it is asked."""

    busy_seconds = 0.0
    has_own_offsets = True

    def __init__(self, oracle: Oracle, features: frozenset[str]) -> None:
        self._oracle = oracle
        self.features = features
        self.asked: list[tuple[Operation, Sequence[str], float]] = []

    def take_failures(self) -> list[object]:
        return []

    def ask(self, op: Operation, texts: Sequence[str], *, threads: int | None = None) -> Sequence[Answer]:
        answers = self._oracle.ask(op, texts)
        self.asked.append((op, texts, time.process_time()))
        return answers


def _needed(item: Item, features: frozenset[str]) -> frozenset[str]:
    """Returns the features that can change what `check` sends for this item."""
    if isinstance(item, Sweep):
        return frozenset()
    if isinstance(item, Questions):
        return features.intersection([*item.op.features, *item.needs])
    features -= {"skip_special", "stream", "offsets"}
    idle = {"wrap", "decode"} if not isinstance(item, Batch) else set() if item.observe else {"decode"}
    if isinstance(item, Batch | SizeSeries) and not item.special:
        idle.add("special")
    if isinstance(item, Batch) and not has_surrogates("".join(item.texts)):
        idle.add("surrogates")
    return features - idle


class Recording:
    """The requests for one plan, recorded as they are first read. Making the plan took `seconds`."""

    def __init__(self, correct: CorrectTokenizer, plan: Plan, seconds: float) -> None:
        self._correct, self._plan, self._seconds = correct, plan, seconds
        self._recorded: dict[tuple[int, frozenset[str]], list[Request]] = {}

    def requests(self, features: frozenset[str] = frozenset()) -> Iterator[tuple[float, Request]]:
        """Yields each request to a subject with these features, after the phase's CPU time up to that request."""
        seconds = self._seconds
        for index, item in enumerate(self._plan.items):
            key = (index, features and _needed(item, features))
            if key not in self._recorded:
                self._recorded[key] = self._record(item, key[1])
            for request in self._recorded[key]:
                seconds += request.seconds
                yield seconds, request

    def _record(self, item: Item, features: frozenset[str]) -> list[Request]:
        oracle = self._correct.oracle
        recorder = _Recorder(oracle, features)
        began = time.process_time()
        PhaseRunner("", oracle, cast(SubjectTokenizer, recorder), excusable=False).run(item, None)
        oracle.forget()
        spans = pairwise([began, *(answered for _, _, answered in recorder.asked)])
        rows = zip(recorder.asked, spans, strict=True)
        return [
            Request(self._correct, op, texts, end - start) for (op, texts, _), (start, end) in rows if texts
        ]
