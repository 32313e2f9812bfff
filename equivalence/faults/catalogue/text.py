"""Faults that alter or lose text before it is split."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from equivalence.core.case import Case, Encode
from equivalence.core.stage import Stage
from equivalence.faults.catalogue.character_maps import with_normalizers
from equivalence.faults.fault import Evidence, Hook, Parameters, Witness, fault, one_of
from equivalence.model import AddedToken, Model, Pattern, normalizers
from equivalence.model.normalizers import NormalForm
from equivalence.model.pre_tokenizers import ByteLevel, Metaspace, PrependScheme
from equivalence.reference import Segment, Stages
from equivalence.reference.normalize import SPACES
from equivalence.unicode.charset import CharSet

_PREFIX_SPACE = normalizers.Replace(Pattern(r"\A(?=[^ ])"), " ")


def _altered(stages: Stages, alter: Callable[[str], str]) -> Stages:
    """Returns stages that pass the text through `alter` first."""
    return replace(stages, scalars=lambda text: alter(stages.scalars(text)))


@fault(
    Stage.LOST_TEXT,
    Hook.STAGES,
    fix="Treat U+FEFF like any other character. Decode with `ignoreBOM: true`, or as plain UTF-8.",
    witness=Witness("cl100k", "\ufeffa"),
)
def leading_bom_dropped(stages: Stages, _: Model) -> Stages:
    """A U+FEFF at the start of the text is treated as a byte order mark and dropped."""
    return _altered(stages, lambda text: text.removeprefix("\ufeff"))


@fault(
    Stage.LOST_TEXT,
    Hook.STAGES,
    fix="Pass the text with its length, not as a NUL-terminated string.",
    witness=Witness("cl100k", "a\0b"),
)
def text_ends_at_nul(stages: Stages, _: Model) -> Stages:
    """The text ends at its first NUL, like a C string."""
    return _altered(stages, lambda text: text.partition("\0")[0])


@fault(
    Stage.LOST_TEXT,
    Hook.STAGES,
    fix="Do not trim: whitespace at either end is part of the text.",
    witness=Witness("cl100k", " a\n", {"side": "both"}),
    guess=one_of("side", ("both", "end", "start")),
)
def text_trimmed(stages: Stages, _: Model, side: str) -> Stages:
    """Whitespace is trimmed from the text (side: {side})."""
    trim = {"both": str.strip, "start": str.lstrip, "end": str.rstrip}[side]
    return _altered(stages, lambda text: trim(text, "".join(SPACES)))


@fault(
    Stage.NORMALIZE,
    Hook.STAGES,
    fix="Read the text as bytes, or with newline translation off.",
    witness=Witness("cl100k", "a\r\nb", {"lone": False}),
    guess=one_of("lone", (False, True)),
)
def line_ends_translated(stages: Stages, _: Model, lone: bool) -> Stages:
    """CRLF becomes LF, as in a file opened in text mode. {lone:So does a lone CR|A lone CR is kept}."""
    return _altered(stages, lambda text: re.sub("\r\n?" if lone else "\r\n", "\n", text))


@fault(
    Stage.LOST_TEXT,
    Hook.MODEL,
    fix="Take the pre-tokenizer from the file, whatever the model's class is.",
    witness=Witness("deepseek-v3", "red green blue"),
    link="https://github.com/huggingface/transformers/issues/45488",
)
def spaces_vanish(model: Model) -> Model:
    """Spaces are dropped before the split, as when Metaspace is forced on a byte-level vocabulary."""
    return replace(model, normalizers=(*model.normalizers, normalizers.Replace(Pattern(" "), "")))


@fault(
    Stage.NORMALIZE,
    Hook.MODEL,
    fix="Apply the model's normalizers and no others.",
    witness=Witness("cl100k", "e\u0301", {"form": "NFC"}),
    guess=lambda evidence: [] if evidence.text.isascii() else [{"form": form.value} for form in NormalForm],
)
def wrong_normal_form(model: Model, form: str) -> Model:
    """The text is normalized to {form}, which the model does not ask for."""
    others = (step for step in model.normalizers if not isinstance(step, normalizers.Normalize))
    return replace(model, normalizers=(normalizers.Normalize(NormalForm(form)), *others))


@fault(
    Stage.NORMALIZE,
    Hook.MODEL,
    fix="Apply every normalizer of the model, in order.",
    detail=lambda model, step: " ".join(
        f"That is its {type(s).__name__} step." for s in model.normalizers[step - 1 : step]
    ),
    witness=Witness("qwen2", "e\u0301", {"step": 1}),
    guess=lambda evidence: [{"step": index + 1} for index in range(len(evidence.model.normalizers))],
)
def normalizer_skipped(model: Model, step: int) -> Model:
    """Step {step} of the normalizer is not applied."""
    return replace(model, normalizers=model.normalizers[: step - 1] + model.normalizers[step:])


@fault(
    Stage.NORMALIZE,
    Hook.STAGES,
    fix="Lower-case each character on its own, with no regard for its neighbours.",
    witness=Witness("clip", "\u0391\u03a3"),
)
def final_sigma(stages: Stages, model: Model) -> Stages:
    """The text is lower-cased as a whole, which turns a sigma at the end of a word into its final form."""
    by_bert = any(isinstance(step, normalizers.Bert) and step.lowercase for step in model.normalizers)
    if normalizers.Lowercase() not in model.normalizers and not by_bert:
        return stages
    return _altered(stages, lambda text: re.sub(r"(?<=[^\W\d_])\u03a3(?![^\W\d_])", "\u03c2", text))


@fault(
    Stage.NORMALIZE,
    Hook.MODEL,
    fix="Follow the model's `add_prefix_space`, `prepend_scheme` or `add_dummy_prefix`.",
    witness=Witness("gpt2-style", "the"),
)
def prefix_space_flipped(model: Model) -> Model:
    """A space is added before the text although the model adds none, or is left out although the model adds one."""
    if any(isinstance(step, normalizers.SentencePiece) for step in model.normalizers):
        return with_normalizers(
            model,
            normalizers.SentencePiece,
            lambda step: [replace(step, add_dummy_prefix=not step.add_dummy_prefix)],
        )
    flipped = {PrependScheme.NEVER: PrependScheme.ALWAYS}
    steps = [
        replace(step, add_prefix_space=not step.add_prefix_space)
        if isinstance(step, ByteLevel) and (step.add_prefix_space or len(model.pre_tokenizers) == 1)
        else replace(step, prepend=flipped.get(step.prepend, PrependScheme.NEVER))
        if isinstance(step, Metaspace)
        else step
        for step in model.pre_tokenizers
    ]
    if tuple(steps) == model.pre_tokenizers and model.byte_level:
        return replace(model, normalizers=(*model.normalizers, _PREFIX_SPACE))
    return replace(model, pre_tokenizers=tuple(steps))


@fault(
    Stage.NORMALIZE,
    Hook.MODEL,
    fix="Add ByteLevel's prefix space to every piece that the earlier steps produce.",
    witness=Witness("fixtures/witnesses/prefix-space-after-split.json", "x;y"),
    link="https://github.com/CyrilB1531/lodestar/commit/26481a9a2adde477eb51c907729d39c1290a8c78",
)
def prefix_space_once(model: Model) -> Model:
    """The prefix space is added once, before the first cut, and not to each piece."""
    if not any(isinstance(step, ByteLevel) and step.add_prefix_space for step in model.pre_tokenizers[1:]):
        return model
    steps = (
        replace(s, add_prefix_space=False) if isinstance(s, ByteLevel) else s for s in model.pre_tokenizers
    )
    return replace(model, normalizers=(*model.normalizers, _PREFIX_SPACE), pre_tokenizers=tuple(steps))


@fault(
    Stage.NORMALIZE,
    Hook.STAGES,
    fix="Normalize the text after each added token on its own, so that it gets the word-start marker too.",
    witness=Witness("llama2", "one</s>two", op=Encode(special=True)),
    link="https://github.com/huggingface/tokenizers/issues/1613",
)
def no_marker_after_added_token(stages: Stages, model: Model) -> Stages:
    """The word-start marker is put before the text, but not after each added token."""
    marker = "".join(step.text for step in model.normalizers if isinstance(step, normalizers.Prepend))

    def cut(text: str, special: bool) -> list[Segment | AddedToken]:
        return [
            part._replace(text=part.text.removeprefix(marker))
            if isinstance(part, Segment) and index
            else part
            for index, part in enumerate(stages.cut(text, special))
        ]

    return replace(stages, cut=cut)


@fault(
    Stage.NORMALIZE,
    Hook.STAGES,
    fix="Join a high and a low surrogate, and write U+FFFD for any other.",
    witness=Witness("cl100k", "a\ud800", {"replacement": "?"}),
    guess=one_of("replacement", ("?", "")),
)
def lone_surrogate_replacement(stages: Stages, _: Model, replacement: str) -> Stages:
    """A lone surrogate becomes {replacement!r} and not U+FFFD."""
    lone = re.compile("[\ud800-\udbff](?![\udc00-\udfff])|(?<![\ud800-\udbff])[\udc00-\udfff]")
    return replace(stages, scalars=lambda text: stages.scalars(lone.sub(replacement, text)))


@fault(
    Stage.LOST_TEXT,
    Hook.IDS,
    fix="Switch truncation off, or size the output buffer by the text's length in bytes.",
    witness=Witness("cl100k", "1 2 3 4 5", {"tokens": 4}),
    guess=lambda evidence: (
        [{"tokens": len(evidence.actual)}]
        if isinstance(evidence.actual, list) and len(evidence.actual) > 15
        else []
    ),
)
def output_truncated(ids: list[int], _: Model, tokens: int) -> list[int]:
    """Only the first {tokens:,} tokens are returned."""
    return ids[:tokens]


def _lengths(evidence: Evidence) -> Iterator[Parameters]:
    if len(evidence.text) > 15:
        yield {"characters": len(evidence.text) - 1}


@fault(
    Stage.LOST_TEXT,
    Hook.STAGES,
    fix="Make buffers large enough for the input, or refuse a text that does not fit.",
    witness=Witness("cl100k", "1 2 3 4 5", {"characters": 4}),
    guess=_lengths,
)
def input_truncated(stages: Stages, _: Model, characters: int) -> Stages:
    """Only the first {characters:,} characters are encoded."""
    return _altered(stages, lambda text: text[:characters])


@fault(
    Stage.LOST_TEXT,
    Hook.STAGES,
    fix="Check that the split returns pieces, and that each piece's tokens are added to the result.",
    witness=Witness("cl100k", "a"),
    guess=lambda evidence: [{}] if evidence.actual == [] else [],
)
def no_tokens(stages: Stages, _: Model) -> Stages:
    """The subject returns no ids, whatever the text."""
    return _altered(stages, lambda _: "")


def _guess_dropped_characters(evidence: Evidence) -> Iterator[Parameters]:
    """Guesses which characters vanish, by asking whether adding each to a short text changes its ids."""
    characters = list(dict.fromkeys(evidence.text + evidence.suspect_characters))[:20_000]
    plain, *outputs = evidence.ask([Case("a a"), *(Case(f"a {character}a") for character in characters)])
    if lost := [character for character, output in zip(characters, outputs, strict=True) if output == plain]:
        yield {"code_points": CharSet.of(lost).labels()}


@fault(
    Stage.LOST_TEXT,
    Hook.STAGES,
    fix="Do not remove characters from the text: every character has tokens.",
    witness=Witness("cl100k", "a\x01", {"code_points": ["U+0001-0008"]}),
    guess=_guess_dropped_characters,
    generic=True,
)
def characters_dropped(stages: Stages, _: Model, code_points: list[str]) -> Stages:
    """Some characters are removed from the text."""
    removal = dict.fromkeys(map(ord, CharSet.of_labels(code_points)))
    return _altered(stages, lambda text: text.translate(removal))
