"""Whether two models decode every sequence of ids to the same text, whether or not any text encodes to it.

They do if each id stands for the same token in both, and the tokens then go through the same steps.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, product

from equivalence import patterns
from equivalence.model import Dialect, EntryType, Model, Pattern, Quirk, Scored, decoders
from equivalence.model.alphabet import from_stand_ins
from equivalence.model.pre_tokenizers import PrependScheme
from equivalence.reference import Reference
from equivalence.reference.decode import Decoder

# The first token of each of these shapes is tried beside the others. Decoders treat each shape in its own way.
_SHAPES = [
    *(r"[a-z]+", r"[^\w\s]+[a-z]+", r"[a-z]+[^\w\s].*", r"[ \u0120\u2581]", r"[ \u0120\u2581]{2,}"),
    *(r".+\u2581.*", r"\.", r"'", r"\|", r"[^\x00-\x7f]", r"\u00c3", r"\u00a9", r"\[.+\]", r"<[a-z]+>"),
    *(rf"<0x{byte}>" for byte in ("20", "41", "80", "C3", "E2")),
]
_TOKENS_SEARCHED = 4_000
_MOST_SUSPECTS = 200
_SUSPECTS_IN_CONTEXT = 4
_MOST_SEQUENCES = 15_000


@dataclass(frozen=True)
class DecodingCounterexample:
    """Some ids, whether special tokens are skipped, and the text that each of the two models gives."""

    ids: list[int]
    skip_special: bool
    texts: tuple[str, str]


def compare_decoding(a: Model, b: Model) -> tuple[str | None, DecodingCounterexample | None]:
    """Why the models may decode differently, and a counterexample if a search finds one.

    The reason is None if they are proved to decode alike. The search tries the shortest sequences of ids first.
    """
    first, second = _Side(a), _Side(b)
    same_steps = first.steps == second.steps
    suspects = list(islice(_differing_ids(first, second), _MOST_SUSPECTS))
    skipped = sorted(first.reference.special_ids ^ second.reference.special_ids)[:_MOST_SUSPECTS]
    if same_steps and not (suspects or skipped):
        return None, None
    reasons = [
        *["the decoders differ"] * (not same_steps),
        *(f"the id {token_id} stands for another token" for token_id in suspects[:1]),
        *(f"only one model skips the id {token_id} as special" for token_id in skipped[:1]),
    ]
    for skip_special, tried in ((False, suspects), (True, skipped)):
        worth_trying = tried or not (same_steps or skip_special)
        for ids in _sequences(tried, first, second) if worth_trying else ():
            texts = first.reference.decode(ids, skip_special), second.reference.decode(ids, skip_special)
            if texts[0] != texts[1]:
                example = DecodingCounterexample([*ids], skip_special, texts)
                return _reason(ids, first, second, skip_special), example
    return "; ".join(reasons), None


class _Side:
    """One model's decoding, as a token for each id and the steps that follow."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.decoder = Decoder(model)
        self.reference = Reference(model)
        self._joins_bytes = model.decodes_bytes
        self.steps = (decoders.ByteLevel(),) if self._joins_bytes else _standard_steps(model)

    def token(self, token_id: int) -> object:
        """Everything about an id that can affect the decoded text."""
        token = self.decoder.token(token_id)
        if self._joins_bytes:
            return token.content or b""
        if self.steps == (decoders.ByteLevel(),):
            return from_stand_ins(token.spelling or "") or (token.spelling or "").encode()
        reads_types = any(isinstance(step, decoders.SentencePiece) for step in self.steps or ())
        return token.spelling, token.type if reads_types else None

    def irregular_ids(self) -> Iterator[int]:
        """The ids that may stand for something else than their entry in the vocabulary."""
        model = self.model
        yield from (token.id for token in model.added_tokens)
        yield from (token_id for token_id, _ in model.control_tokens)
        yield from model.foreign_entries.values()
        if isinstance(model.algorithm, Scored):
            yield from (i for i, kind in enumerate(model.algorithm.types) if kind is not EntryType.NORMAL)

    def shaped_ids(self) -> Iterator[int]:
        """The id of the first token of each shape."""
        ids = list(islice(self.model.tokens, _TOKENS_SEARCHED))
        spellings = [self.decoder.token(token_id).spelling or "" for token_id in ids]
        for shape in map(re.compile, _SHAPES):
            yield from islice((i for i, text in zip(ids, spellings, strict=True) if shape.fullmatch(text)), 1)
        yield from ids[:2]


def _standard_steps(model: Model) -> tuple[object, ...] | None:
    """The model's decoders, in a form that is the same for the usual ways to write one thing."""
    if model.decoders is None:
        return None
    steps: list[object] = []
    for step in model.decoders:
        match step:
            case decoders.Metaspace(marker, PrependScheme.NEVER):
                steps.append(_replacing(Pattern(marker, Dialect.LITERAL), " ", model))
            case decoders.Replace(pattern, content):
                steps.append(_replacing(pattern, content, model))
            case _:
                steps.append(step)
    # The last tokens are joined anyway.
    while steps[-1:] == [decoders.Fuse()]:
        steps.pop()
    return tuple(steps)


def _replacing(pattern: Pattern, content: str, model: Model) -> object:
    is_idle = pattern == Pattern("", Dialect.LITERAL) and Quirk.EMPTY_STRING_MATCHES not in model.quirks
    return None if is_idle else (patterns.parse(pattern, model.unicode.regex), content)


def _differing_ids(first: _Side, second: _Side) -> Iterator[int]:
    """The ids that stand for different tokens in the two models, in order."""
    a, b = first.model, second.model
    ids = {*first.irregular_ids(), *second.irregular_ids()}
    if a.byte_level != b.byte_level:
        ids.update(a.tokens, b.tokens)
    elif a.tokens != b.tokens:
        ids.update(token_id for token_id, _ in a.tokens.items() ^ b.tokens.items())
    if first.steps != second.steps:
        return (i for i in sorted(ids) if first.decoder.decode([i]) != second.decoder.decode([i]))
    return (token_id for token_id in sorted(ids) if first.token(token_id) != second.token(token_id))


def _sequences(suspects: list[int], first: _Side, second: _Side) -> Iterator[Sequence[int]]:
    """Sequences of one id, then of two and three."""
    yield from ((token_id,) for token_id in suspects)
    ids = [*dict.fromkeys(chain(suspects[:_SUSPECTS_IN_CONTEXT], first.shaped_ids(), second.shaped_ids()))]
    yield from islice(chain.from_iterable(product(ids, repeat=size) for size in (1, 2, 3)), _MOST_SEQUENCES)


def _reason(ids: Sequence[int], first: _Side, second: _Side, skip_special: bool) -> str:
    """Says what differs on these ids."""
    if skip_special:
        return "the models skip different tokens as special"
    for token_id in ids:
        if first.decoder.token_bytes(token_id) != second.decoder.token_bytes(token_id):
            return f"the id {token_id} stands for another token"
    return "the same tokens are decoded differently"
