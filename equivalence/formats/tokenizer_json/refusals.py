"""Which release of tokenizers refuses a well-formed file, and why. Measured on 0.23.3 and 1.0.1."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal

import msgspec

from equivalence.errors import PatternError
from equivalence.formats.source import quoted
from equivalence.formats.tokenizer_json.added_tokens import entry_ids
from equivalence.formats.tokenizer_json.algorithms import kind_of
from equivalence.formats.tokenizer_json.json_object import JsonObject
from equivalence.formats.tokenizer_json.merges import merges_in
from equivalence.formats.tokenizer_json.spelling import Spelling
from equivalence.formats.tokenizer_json.steps import STAGES, read_pattern
from equivalence.model import Dialect, Pattern
from equivalence.model.alphabet import STAND_INS, UTF8_BYTES
from equivalence.patterns import parse
from equivalence.patterns.cursor import RefusedConstructError

AFFIXES = ("continuing_subword_prefix", "end_of_word_suffix")

_DIGIT_RUN = re.compile(r"(\[0-9\])+")
_DIGIT_LIKE = "\u00b2\u00b3\u00b9\u00bc\u00bd\u00be"
_REQUIRED_BY_0_23 = {
    "ByteLevel": ("add_prefix_space", "trim_offsets"),
    "Split": ("behavior", "invert"),
    "Digits": ("individual_digits",),
}

# 1.0 takes 2.0 for 2.
_Count = Annotated[float, msgspec.Meta(ge=0, multiple_of=1)]
_Direction = Literal["Left", "Right"]


class _Truncation(msgspec.Struct):
    max_length: _Count
    stride: _Count
    strategy: Literal["LongestFirst", "OnlyFirst", "OnlySecond"]
    direction: _Direction | None = None


class _Fixed(msgspec.Struct):
    length: _Count = msgspec.field(name="Fixed")


class _Padding(msgspec.Struct):
    strategy: Literal["BatchLongest"] | _Fixed
    direction: _Direction
    pad_id: _Count
    pad_type_id: _Count
    pad_token: str


def refused_by_1_0(document: JsonObject, spelling: Spelling) -> list[str]:
    """The reasons why tokenizers 1.0 refuses the file. Each completes the sentence "tokenizers 1.0 refuses ..."."""
    reasons = [*spelling.refused_by_1_0, *_pipeline(document), *_post_processor(document), *_model(document)]
    if document.get("version", str, "1.0") == "2.0":
        bare = [
            s for s in _steps_with_patterns(document) if isinstance(s.fields["pattern"].get("Regex"), str)
        ]
        reasons += [f"a Regex without its syntax, at {step.place}" for step in bare]
    for place, pattern in _patterns_in(document):
        if (error := _engine_error_in(pattern)) and not _error_in(_as_oniguruma(pattern)):
            reasons.append(f"the pattern at {place} ({error})")
    return reasons


def refused_by_0_23(document: JsonObject, spelling: Spelling) -> list[str]:
    """The reasons why tokenizers 0.23 refuses the file, worded like those of `refused_by_1_0`."""
    if document.get("version", str, "1.0") != "1.0":
        return ["format 2.0"]
    reasons = [*spelling.refused_by_0_23]
    if len(set(map(type, document.child("model").get("merges", list, [])))) > 1:
        reasons.append("merges that mix strings and pairs")
    for key, members in (
        ("pre_tokenizer", "pretokenizers"),
        ("post_processor", "processors"),
        ("decoder", "decoders"),
    ):
        for step in document.steps(key, members):
            missing = [name for name in _REQUIRED_BY_0_23.get(step.type, ()) if name not in step.fields]
            reasons += [f"{step.type} without {name!r}, at {step.place}" for name in missing]
    for step in _steps_with_patterns(document):
        part = step.child("pattern")
        if isinstance(part.fields.get("Regex"), dict):
            reasons.append(f"a Regex that names its syntax, at {part.place}")
        elif error := _engine_error_in(_as_oniguruma(read_pattern(part))):
            reasons.append(f"the pattern at {part.place} ({error})")
    return reasons


def refused_by_both(document: JsonObject) -> Iterator[str]:
    """The reasons why both releases refuse the file, among the fields that change no id here.

    Such a file is still read, since its tokenizer is clear. `lint` reports an error.
    """
    for key in ("version", "added_tokens"):
        if document.fields.get(key, "") is None:
            yield f"null for {key!r}"
    for key, kind in (("truncation", _Truncation), ("padding", _Padding)):
        try:
            msgspec.convert(document.fields.get(key), kind | None)
        except msgspec.ValidationError as error:
            yield f"its {key} ({str(error)[:200]})"


def check_patterns(document: JsonObject, *, only_0_23: bool) -> None:
    """Raises PatternError if a pattern cannot be read in the dialect of the release that loads the file."""
    for place, pattern in _patterns_in(document):
        if error := _error_in(_as_oniguruma(pattern) if only_0_23 else pattern):
            raise PatternError(str(document.source.error(str(error), place)))


def _patterns_in(document: JsonObject) -> Iterator[tuple[str, Pattern]]:
    """The place and the pattern of each step that has one."""
    return (
        (step.at("pattern"), read_pattern(step.child("pattern"))) for step in _steps_with_patterns(document)
    )


def _steps_with_patterns(document: JsonObject) -> list[JsonObject]:
    steps = [step for stage in STAGES for step in document.steps(stage.key, stage.members)]
    return [step for step in steps if "pattern" in step.fields]


def _as_oniguruma(pattern: Pattern) -> Pattern:
    return Pattern(pattern.source, Dialect.ONIGURUMA) if pattern.dialect is Dialect.TOKENIZERS else pattern


def _error_in(pattern: Pattern) -> PatternError | None:
    try:
        parse(pattern)
    except PatternError as error:
        return error
    return None


def _engine_error_in(pattern: Pattern) -> str | None:
    """Why the pattern's engine refuses it. None if it is valid, or if only this project refuses it."""
    error = _error_in(pattern)
    return None if error is None or isinstance(error, RefusedConstructError) else str(error).removesuffix(".")


def _pipeline(document: JsonObject) -> Iterator[str]:
    for step in document.steps("normalizer", "normalizers"):
        if step.type == "BertNormalizer" and "strip_accents" not in step.fields:
            yield "BertNormalizer without 'strip_accents'"
    steps = document.steps("pre_tokenizer", "pretokenizers")
    for step in steps:
        if step.type in ("ByteLevel", "Metaspace") and step.place.count("[") > 1:
            yield f"{step.type} in a nested Sequence"
        if step.type == "Split" and step.fields["pattern"] == {"String": ""}:
            yield "a Split on an empty String"
        if step.type == "FixedLength" and step.fields.get("length") is None:
            yield "FixedLength without 'length'"
    if not steps:
        return
    top = document.child("pre_tokenizer")
    steps = top.children("pretokenizers") if top.type == "Sequence" else [top]
    for index, step in enumerate(steps):
        if step.type == "ByteLevel":
            others = [(other.type, other.fields.get("split")) for other in steps if other is not step]
            if step.get("add_prefix_space", bool, False) and others not in ([], [("Metaspace", False)]):
                yield "ByteLevel with 'add_prefix_space' beside another pre-tokenizer"
            yield from _after_byte_level(steps[index + 1 :], document.child("model"))
        elif step.type == "Metaspace" and index:
            if index > 1 or steps[0].type != "WhitespaceSplit":
                yield f"Metaspace after {steps[index - 1].type}"
            elif step.get("prepend_scheme", str, "always") != "always" or not step.get("split", bool, True):
                yield "Metaspace after WhitespaceSplit, unless it always prepends and splits"


def _after_byte_level(steps: list[JsonObject], model: JsonObject) -> Iterator[str]:
    for step in steps:
        if step.type == "Digits":
            other = "." if step.get("individual_digits", bool, False) else f"[^{_DIGIT_LIKE}]"
            joined = re.compile(f"[{_DIGIT_LIKE}]{other}|{other}[{_DIGIT_LIKE}]", re.DOTALL)
            if entry := next(filter(joined.search, entry_ids(model.fields["vocab"])), None):
                yield f"Digits after ByteLevel, which would cut the entry {quoted(entry)}"
            elif any(model.fields.get(key) is not None for key in AFFIXES):
                yield "Digits after ByteLevel, in a model with a continuing prefix or an end-of-word suffix"
        elif step.type != "Split" or not _DIGIT_RUN.fullmatch(str(step.fields["pattern"].get("Regex"))):
            yield f"{step.type} after ByteLevel"


def _post_processor(document: JsonObject) -> Iterator[str]:
    steps = document.steps("post_processor", "processors")
    if document.fields.get("post_processor") is not None and _holds_nothing(document.child("post_processor")):
        yield "an empty Sequence of post-processors"
    if sum(map(_adds_tokens, steps)) > 1:
        yield "two post-processors that add tokens"
    for step in steps:
        if step.type == "TemplateProcessing" and sorted(_sequences(step, "pair")) != ["A", "B"]:
            yield "a template for pairs that does not hold $A and $B once each"


def _holds_nothing(step: JsonObject) -> bool:
    if step.type != "Sequence":
        return False
    members = step.children("processors")
    return not members or any(map(_holds_nothing, members))


def _adds_tokens(step: JsonObject) -> bool:
    if step.type != "TemplateProcessing":
        return step.type != "ByteLevel"
    return any(len(_sequences(step, key)) < len(step.children(key)) for key in ("single", "pair"))


def _sequences(template: JsonObject, key: str) -> list[str]:
    items = [item for item in template.children(key) if item.fields.keys() & {"seq", "Sequence"}]
    return [item.get("seq", str, None) or item.child("Sequence").get("id", str) for item in items]


def _model(document: JsonObject) -> Iterator[str]:
    model = document.child("model")
    vocabulary = model.fields["vocab"]
    prefix, suffix = (model.get(key, str, "") for key in AFFIXES)
    steps = document.steps("pre_tokenizer", "pretokenizers")
    byte_level = model.get("byte_level", bool, False) or any(step.type == "ByteLevel" for step in steps)
    if (kind := kind_of(model)) != "BPE":
        if byte_level:
            yield f"ByteLevel with a {kind} model"
        return
    unknown = model.get("unk_token", str, None)
    if unknown is not None and unknown not in vocabulary:
        covered = byte_level and all(STAND_INS[byte] in vocabulary for byte in UTF8_BYTES)
        if prefix or suffix or not covered:
            yield f"the unk_token {quoted(unknown)}, which is not an entry"
    if prefix:
        unchecked = replace(model, source=replace(model.source, defects=[]))
        for right in [right for _, _, right in merges_in(unchecked) if not right.startswith(prefix)][:1]:
            yield f"a merge whose right side {quoted(right)} lacks the continuing prefix"
    if model.get("byte_fallback", bool, False) and not byte_level:
        missing = [byte for byte in range(256) if f"<0x{byte:02X}>" not in vocabulary]
        needed = [byte for byte in missing if prefix or suffix or byte >= 0x80 or chr(byte) not in vocabulary]
        if needed and len(missing) < 256:
            yield f"byte_fallback with some byte tokens but not <0x{needed[0]:02X}>"
