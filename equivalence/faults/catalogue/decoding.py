"""Faults of decoding."""

import codecs
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, reduce
from itertools import groupby
from typing import Any

from equivalence.core.answer import Text
from equivalence.core.case import Case, Decode, Ids, RoundTrip
from equivalence.core.sequences import is_utf8
from equivalence.core.stage import Stage
from equivalence.faults.fault import Fault, Hook, Parameters, Witness, fault, one_of
from equivalence.model import Model, decoders
from equivalence.reference import Reference, Stages
from equivalence.reference.decode import Decoder

_REPLACE = "Give one U+FFFD for each longest start of a valid sequence, as Python's `errors='replace'` does."
# Ids of the witnesses: the first byte token of `llama2`, two bytes of `cl100k`, and an added token of `tiny-added`.
_BYTE, _E4, _B8, _NOT_SPECIAL = 3, 228, 184, 317

_reference = lru_cache(maxsize=2)(Reference)
_decoder = lru_cache(maxsize=2)(Decoder)


@fault(
    Stage.DECODE,
    Hook.STAGES,
    fix="Join the tokens' bytes first, then decode. A stream must hold an unfinished character back.",
    witness=Witness("cl100k", "see \U0001f9ed", op=RoundTrip()),
    link="https://github.com/waybarrios/vllm-mlx/pull/109",
)
def decoded_token_by_token(stages: Stages, _: Model) -> Stages:
    """Each token is decoded alone, so a character that spans tokens becomes U+FFFD."""
    return replace(stages, decode=lambda ids: "".join(stages.decode([token_id]) for token_id in ids))


@fault(
    Stage.DECODE,
    Hook.STAGES,
    fix="Switch `clean_up_tokenization_spaces` off.",
    witness=Witness("llama3", "wait , what ?", op=RoundTrip()),
    link="https://github.com/huggingface/transformers/pull/44914",
)
def spaces_cleaned_up(stages: Stages, _: Model) -> Stages:
    """Spaces before punctuation and contractions are deleted, as WordPiece decoders do."""

    def decode(ids: Iterable[int]) -> str:
        text = stages.decode(ids)
        for spaced in (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"):
            text = text.replace(spaced, spaced.strip())
        return text

    return replace(stages, decode=decode)


@fault(
    Stage.DECODE,
    Hook.STAGES,
    fix="Decode with `ignoreBOM: true`.",
    witness=Witness("cl100k", "\ufeffa", op=RoundTrip()),
)
def decoding_drops_bom(stages: Stages, _: Model) -> Stages:
    """A U+FEFF at the start of the decoded text is dropped, as JavaScript's TextDecoder does by default."""
    return replace(stages, decode=lambda ids: stages.decode(ids).removeprefix("\ufeff"))


@fault(
    Stage.DECODE,
    Hook.STAGES,
    fix="Keep special tokens when decoding (`skip_special_tokens=False`).",
    witness=Witness("cl100k", "<|endoftext|>", op=RoundTrip(special=True)),
)
def decoding_skips_special(stages: Stages, model: Model) -> Stages:
    """Special tokens are left out of the decoded text."""
    special = {token.id for token in model.added_tokens if token.special}
    return replace(stages, decode=lambda ids: stages.decode([i for i in ids if i not in special]))


@fault(
    Stage.DECODE,
    Hook.MODEL,
    fix="Apply every decoder of the model, in order.",
    witness=Witness("llama2", "the", {"step": 4}, op=RoundTrip()),
    guess=lambda evidence: [{"step": index + 1} for index in range(len(evidence.model.decoders or ()))],
)
def decoder_skipped(model: Model, step: int) -> Model:
    """Step {step} of the decoder is not applied."""
    return replace(model, decoders=model.decoders and model.decoders[: step - 1] + model.decoders[step:])


def replaced_by_byte(content: bytes) -> str:
    """The bytes as UTF-8, with a U+FFFD for each bad byte."""
    return re.sub("[\udc80-\udcff]", "\ufffd", content.decode(errors="surrogateescape"))


def _tokens_bytes(case: Case, reference: Reference) -> bytes:
    """The bytes that a byte-level model decodes for a case."""
    ids = reference.encode(case.text, case.special) if case.is_text else case.ids
    special = reference.special_ids if case.skip_special else ()
    return b"".join(reference.token_bytes(token_id) or b"" for token_id in ids if token_id not in special)


def _ids_fault(
    fix: str,
    model: str,
    ids: Ids,
    parameters: Parameters | None = None,
    *,
    skip: bool = False,
    **options: Any,
) -> Callable[[Callable[..., Any]], Fault]:
    witness = Witness(model, ids, parameters or {}, op=Decode(skip))
    return fault(Stage.DECODE, Hook.ANSWER, fix=fix, witness=witness, **options)


@_ids_fault(_REPLACE, "llama2", (_BYTE + 0xFF,))
def broken_utf8_dropped(answer: Text, case: Case, reference: Reference) -> Text:
    """Bytes that are not UTF-8 are left out of the decoded text."""
    if reference.model.byte_level:
        return Text(_tokens_bytes(case, reference).decode(errors="ignore"))
    return answer if is_utf8(_tokens_bytes(case, reference)) else Text(answer.text.replace("\ufffd", ""))


@_ids_fault(_REPLACE, "cl100k", (_E4, _B8))
def broken_utf8_replaced_by_byte(answer: Text, case: Case, reference: Reference) -> Text:
    """Each byte of a broken UTF-8 sequence becomes a U+FFFD of its own."""
    return Text(replaced_by_byte(_tokens_bytes(case, reference))) if reference.model.byte_level else answer


@_ids_fault(_REPLACE, "cl100k", (_B8, _B8))
def broken_utf8_replaced_by_run(answer: Text, case: Case, reference: Reference) -> Text:
    """A whole run of bytes that are not UTF-8 becomes one U+FFFD."""
    text = _tokens_bytes(case, reference).decode(errors="surrogateescape")
    return Text(re.sub("[\udc80-\udcff]+", "\ufffd", text)) if reference.model.byte_level else answer


@_ids_fault("Tell the UTF-8 decoder that the input has ended.", "cl100k", (_E4,))
def unfinished_character_dropped(answer: Text, case: Case, reference: Reference) -> Text:
    """An unfinished character at the end is left out of the decoded text."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    return Text(decoder.decode(_tokens_bytes(case, reference))) if reference.model.byte_level else answer


@fault(Stage.ERROR, Hook.FAILS, fix=_REPLACE, witness=Witness("cl100k", (_E4,), op=Decode()))
def broken_utf8_fails(case: Case, model: Model) -> Stage | None:
    """Decoding fails when the tokens' bytes are not UTF-8."""
    broken = isinstance(case.op, Decode) and not is_utf8(_tokens_bytes(case, _reference(model)))
    return Stage.ERROR if broken else None


@fault(
    Stage.DECODE,
    Hook.STAGES,
    fix="With `ByteFallback`, a run of byte tokens that is not UTF-8 gives one U+FFFD for every byte of the run.",
    witness=Witness("llama2", (_BYTE + 0x0A, _BYTE + 0xFF), {"by_byte": True}, op=Decode()),
    guess=one_of("by_byte", (True, False)),
)
def byte_run_partly_replaced(stages: Stages, model: Model, by_byte: bool) -> Stages:
    """In a run of byte tokens that is not UTF-8, the valid characters are kept. sentencepiece does that too."""
    if decoders.ByteFallback() not in (model.decoders or ()):
        return stages
    reference = Reference(model)
    tokens = {reference.token_bytes(i): i for i in model.tokens if reference.is_byte_token(i)}

    def mended(run: Iterable[int]) -> list[int]:
        content = b"".join(reference.token_bytes(token_id) or b"" for token_id in run)
        text = replaced_by_byte(content) if by_byte else content.decode(errors="replace")
        return [tokens.get(bytes([byte]), -1) for byte in text.encode()]

    def decode(ids: Iterable[int]) -> str:
        runs = groupby(ids, reference.is_byte_token)
        return stages.decode([i for are_bytes, run in runs for i in (mended(run) if are_bytes else run)])

    return replace(stages, decode=decode)


@_ids_fault("Pass the text's length, and not a C string.", "llama2", (_BYTE, _BYTE + 0x61))
def decoding_stops_at_nul(answer: Text, _: Case, __: Reference) -> Text:
    """The decoded text ends at its first NUL."""
    return Text(answer.text.partition("\0")[0])


@_ids_fault("Return the decoded text as it is.", "llama2", (_BYTE + 0x0A,))
def decoded_text_trimmed(answer: Text, _: Case, __: Reference) -> Text:
    """Whitespace is removed from both ends of the decoded text."""
    return Text(answer.text.strip())


@_ids_fault("Leave special tokens out when `skip_special` is true.", "llama2", (1,), skip=True)
def special_tokens_not_skipped(answer: Text, case: Case, reference: Reference) -> Text:
    """Special tokens stay in the decoded text although the request says to skip them."""
    return Text(reference.decode(case.ids)) if case.skip_special else answer


@_ids_fault("Skip only the added tokens that are marked `special`.", "tiny-added", (_NOT_SPECIAL,), skip=True)
def all_added_tokens_skipped(answer: Text, case: Case, reference: Reference) -> Text:
    """Skipping special tokens also leaves out the added tokens that are not special."""
    added = {token.id for token in reference.model.added_tokens}
    return (
        Text(reference.decode([i for i in case.ids if i not in added], True)) if case.skip_special else answer
    )


@_ids_fault("Leave the ids of special tokens out before decoding.", "llama2", (1, 515), skip=True)
def special_tokens_skipped_as_text(answer: Text, case: Case, reference: Reference) -> Text:
    """Special tokens are deleted from the decoded text. So they still break a character, or keep a space after them."""
    if not case.skip_special:
        return answer
    special = (token.content for token in reference.model.added_tokens if token.special)
    return Text(reduce(lambda text, content: text.replace(content, ""), special, reference.decode(case.ids)))


def kept_by_spelling(model: Model, ids: Iterable[int]) -> list[int]:
    """The ids whose decoded spelling is not that of a special token."""
    special, decoder = {token.content for token in model.added_tokens if token.special}, _decoder(model)
    return [token_id for token_id in ids if special.isdisjoint(decoder.through((), [token_id]))]


@_ids_fault("Skip special tokens by their ids.", "fixtures/engines/witnesses/skipping.json", (1,), skip=True)
def special_tokens_skipped_by_spelling(answer: Text, case: Case, reference: Reference) -> Text:
    """A token is skipped if its spelling after normalizing is a special token's, as in tokenizers 0.23."""
    return (
        Text(reference.decode(kept_by_spelling(reference.model, case.ids))) if case.skip_special else answer
    )
