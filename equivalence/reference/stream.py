"""Streams: decoding ids as they arrive, a step at a time.

1. The texts that a stream sends, joined, are the decoding of all its ids. So nothing is sent twice or taken back.
2. After each step, it has sent all the text that is finished. Text is finished unless later ids could change it:

    a character that is cut short or broken     the whole step that ends in it may wait
    a run of byte tokens, under ByteFallback    one bad byte turns the whole run into U+FFFD, so the run may wait
    a Replace that sees several tokens at once  it may match across any step, so everything may wait

A U+FFFD that the tokens spell correctly is finished, like any other character. With the tokens "a", E4, B8 and AD
in four steps, a stream sends "a", "", "", "\\u4e2d", and then "" at the end.
"""

from collections.abc import Sequence
from itertools import accumulate, dropwhile, pairwise
from typing import TYPE_CHECKING

from equivalence.core.sequences import common_prefix_length
from equivalence.model import Dialect, Model, decoders

if TYPE_CHECKING:
    from equivalence.reference.tokenizer import Reference

Steps = Sequence[Sequence[int]]

_LONGEST_CHARACTER = 4


def stream(reference: "Reference", steps: Steps) -> list[str]:
    """The text that is finished at each step, and then the rest."""
    whole = reference.decode([token_id for step in steps for token_id in step])
    ends = [0, *map(len, finished_texts(reference, steps)), len(whole)]
    return [whole[start:end] for start, end in pairwise(ends)]


def late_steps(reference: "Reference", steps: Steps, texts: Sequence[str]) -> tuple[int, ...]:
    """The steps after which a stream that sent `texts` was holding finished text back."""
    rows = enumerate(zip(accumulate(texts), finished_texts(reference, steps), strict=False))
    # Text that never arrives is missing, which is another fault than being late.
    joined = "".join(texts)
    return tuple(step for step, (sent, due) in rows if len(sent) < len(due) and joined.startswith(due))


def finished_texts(reference: "Reference", steps: Steps) -> list[str]:
    """All the text that must have been sent after each step."""
    if _rewrites_across_tokens(reference.model):
        return [""] * len(steps)
    whole = reference.decode([token_id for step in steps for token_id in step])
    ids: list[int] = []
    finished, holds_runs = [""], decoders.ByteFallback() in (reference.model.decoders or ())
    for step in steps:
        ids += step
        settled = _without_open_run(reference, ids) if holds_runs else ids
        text = "" if _ends_inside_a_character(reference, settled) else reference.decode(settled)
        kept = text if whole.startswith(text) else whole[: common_prefix_length(text, whole)]
        finished.append(max(finished[-1], kept, key=len))
    return finished[1:]


def _without_open_run(reference: "Reference", ids: list[int]) -> list[int]:
    """The ids without the byte tokens at their end."""
    return list(dropwhile(reference.is_byte_token, reversed(ids)))[::-1]


def _ends_inside_a_character(reference: "Reference", ids: list[int]) -> bool:
    """Whether the last bytes of these ids are anything but a whole, valid character."""
    tail = b""
    for token_id in reversed(ids):
        if len(tail := (reference.token_bytes(token_id) or b"") + tail) >= _LONGEST_CHARACTER:
            break
    return "\udc80" <= tail.decode(errors="surrogateescape")[-1:] <= "\udcff"


def _rewrites_across_tokens(model: Model) -> bool:
    """Whether a decoder looks for several characters at once, after another has joined the tokens."""
    if any(isinstance(step, decoders.SentencePiece) and step.denormalizer for step in model.decoders or ()):
        return True
    joining = decoders.Fuse | decoders.ByteLevel | decoders.ByteFallback
    after_joining = list(dropwhile(lambda step: not isinstance(step, joining), model.decoders or ()))[1:]
    return not all(map(_looks_at_one_character, after_joining))


def _looks_at_one_character(step: decoders.Decoder) -> bool:
    if isinstance(step, decoders.Replace):
        return step.pattern.dialect is Dialect.LITERAL and len(step.pattern.source) == 1
    return isinstance(step, decoders.Fuse | decoders.Strip | decoders.Metaspace)
