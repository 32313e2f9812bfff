"""Faults of decoding."""

from collections.abc import Iterable
from dataclasses import replace

from equivalence.core.case import RoundTrip
from equivalence.core.stage import Stage
from equivalence.faults.fault import Hook, Witness, fault
from equivalence.model import Model
from equivalence.reference import Stages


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
