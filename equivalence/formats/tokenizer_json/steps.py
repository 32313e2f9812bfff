"""How each step of a pipeline is spelled in JSON. One row here both reads and writes a step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

from equivalence.errors import InexpressibleError, suggestion
from equivalence.formats.character_maps import check_character_map
from equivalence.formats.source import quoted
from equivalence.formats.tokenizer_json.json_object import REQUIRED, JsonObject
from equivalence.model import Dialect, Pattern, decoders, normalizers, pre_tokenizers
from equivalence.model.normalizers import NormalForm
from equivalence.model.pre_tokenizers import Behavior, PrependScheme

Character = Annotated[str, Meta(min_length=1, max_length=1)]
Count = Annotated[int, Meta(ge=0, lt=1 << 32)]
_SYNTAXES = {"oniguruma": Dialect.TOKENIZERS, "fancy_regex": Dialect.TIKTOKEN}


@dataclass(frozen=True)
class Field:
    """One JSON field of a step: its key, type and default, and the attribute of the record that holds it."""

    key: str
    kind: Any
    default: Any = REQUIRED
    attribute: str | None = None  # Where it differs from the key.


@dataclass(frozen=True)
class Step:
    """One kind of step: its JSON `type`, the record that it becomes, and its fields."""

    type: str
    record: Callable[..., Any]
    fields: tuple[Field, ...] = ()
    # Attributes whose value follows from the type, such as the form of `NFC`.
    fixed: Mapping[str, Any] = field(default_factory=dict)
    # Fields that change neither ids nor text, with the value to write; None writes nothing.
    inert: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class StepList:
    """The steps of one stage. `key` is the stage's field in the file, and `members` that of a Sequence's list."""

    key: str
    members: str
    steps: tuple[Step, ...]

    def read(self, document: JsonObject) -> tuple[Any, ...]:
        """The records of this stage's steps, in order."""
        return tuple(map(self._read_step, document.steps(self.key, self.members)))

    def write(self, records: tuple[Any, ...], spell: Callable[[Pattern], str]) -> dict[str, Any]:
        """The JSON of these records. `spell` gives the text of a regex."""
        steps = [self._write_step(record, spell) for record in records]
        return steps[0] if len(steps) == 1 else {"type": "Sequence", self.members: steps}

    def _read_step(self, part: JsonObject) -> Any:
        step = next((step for step in self.steps if step.type == part.type), None)
        if step is None:
            hint = suggestion(part.type[:99], (step.type for step in self.steps))
            raise part.error(f"the type {quoted(part.type)} is not implemented.{hint}")
        values = {item.attribute or item.key: _read_field(part, item) for item in step.fields}
        if step.record is normalizers.Bert and values["strip_accents"] is None:
            values["strip_accents"] = values["lowercase"]
        if step.record is normalizers.Precompiled:
            check_character_map(part.source, values["character_map"], part.place)
        never = values.get("prepend") is PrependScheme.NEVER
        if step.type == "Metaspace" and not part.get("add_prefix_space", bool, True) and not never:
            raise part.error("'add_prefix_space' is false, so 'prepend_scheme' must be 'never'")
        return step.record(**step.fixed, **values)

    def _write_step(self, record: Any, spell: Callable[[Pattern], str]) -> dict[str, Any]:
        for step in self.steps:
            if type(record) is step.record and all(getattr(record, k) == v for k, v in step.fixed.items()):
                break
        else:
            raise InexpressibleError(f"it has no step like {record}")
        written: dict[str, Any] = {"type": step.type}
        for item in step.fields:
            value = getattr(record, item.attribute or item.key)
            if isinstance(value, Pattern):
                value = (
                    {"String": value.source} if value.dialect is Dialect.LITERAL else {"Regex": spell(value)}
                )
            written[item.key] = value
        return written | {key: value for key, value in step.inert.items() if value is not None}


def read_pattern(part: JsonObject) -> Pattern:
    """The pattern in a `{"String": ...}` or `{"Regex": ...}` object."""
    if len(part.fields) != 1:
        raise part.error("expected exactly one of 'String' and 'Regex'")
    if "String" in part.fields:
        return Pattern(part.get("String", str), Dialect.LITERAL)
    if not isinstance(part.fields["Regex"], dict):
        return Pattern(part.get("Regex", str), Dialect.TOKENIZERS)
    regex = part.child("Regex")
    if (syntax := regex.get("syntax", str)) not in _SYNTAXES:
        raise regex.error(f"the syntax {quoted(syntax)} is not implemented")
    return Pattern(regex.get("pattern", str), _SYNTAXES[syntax])


def _read_field(part: JsonObject, item: Field) -> Any:
    return (
        read_pattern(part.child(item.key))
        if item.kind is Pattern
        else part.get(item.key, item.kind, item.default)
    )


_PATTERN = Field("pattern", Pattern)
_REPLACE = (_PATTERN, Field("content", str))
_BEHAVIOR = Field("behavior", Behavior, Behavior.ISOLATED)
_METASPACE = (
    Field("replacement", Character, attribute="marker"),
    Field("prepend_scheme", PrependScheme, PrependScheme.ALWAYS, "prepend"),
)
_OLD_METASPACE = {"add_prefix_space": None, "str_rep": None}
BYTE_LEVEL_FLAGS = {"add_prefix_space": True, "trim_offsets": True, "use_regex": True}

NORMALIZERS = StepList(
    "normalizer",
    "normalizers",
    (
        *(Step(form.value, normalizers.Normalize, fixed={"form": form}) for form in NormalForm),
        Step("Lowercase", normalizers.Lowercase),
        Step(
            "Strip",
            normalizers.Strip,
            (Field("strip_left", bool, attribute="left"), Field("strip_right", bool, attribute="right")),
        ),
        Step("StripAccents", normalizers.StripAccents),
        Step("Prepend", normalizers.Prepend, (Field("prepend", str, attribute="text"),)),
        Step("Replace", normalizers.Replace, _REPLACE),
        Step("ByteLevel", normalizers.ByteAlphabet),
        Step("Nmt", normalizers.Nmt),
        # JSON holds the bytes in base64.
        Step(
            "Precompiled",
            normalizers.Precompiled,
            (Field("precompiled_charsmap", bytes, attribute="character_map"),),
        ),
        Step(
            "BertNormalizer",
            normalizers.Bert,
            (
                Field("clean_text", bool),
                Field("handle_chinese_chars", bool, attribute="pad_chinese"),
                Field("strip_accents", bool, None),
                Field("lowercase", bool),
            ),
        ),
    ),
)

PRE_TOKENIZERS = StepList(
    "pre_tokenizer",
    "pretokenizers",
    (
        Step("Split", pre_tokenizers.Split, (_PATTERN, _BEHAVIOR, Field("invert", bool, False))),
        Step(
            "ByteLevel",
            pre_tokenizers.ByteLevel,
            (Field("add_prefix_space", bool, False), Field("use_regex", bool, True)),
            inert={"trim_offsets": True},
        ),
        Step(
            "Metaspace",
            pre_tokenizers.Metaspace,
            (*_METASPACE, Field("split", bool, True)),
            inert=_OLD_METASPACE,
        ),
        Step("Digits", pre_tokenizers.Digits, (Field("individual_digits", bool, False, "individual"),)),
        Step("Punctuation", pre_tokenizers.Punctuation, (_BEHAVIOR,)),
        Step("Whitespace", pre_tokenizers.Whitespace),
        Step("WhitespaceSplit", pre_tokenizers.WhitespaceSplit),
        Step("BertPreTokenizer", pre_tokenizers.Bert),
        Step("CharDelimiterSplit", pre_tokenizers.CharDelimiter, (Field("delimiter", Character),)),
        Step("FixedLength", pre_tokenizers.FixedLength, (Field("length", Count, 5),)),
        Step("UnicodeScripts", pre_tokenizers.UnicodeScripts),
    ),
)

DECODERS = StepList(
    "decoder",
    "decoders",
    (
        Step("ByteLevel", decoders.ByteLevel, inert=BYTE_LEVEL_FLAGS),
        Step("ByteFallback", decoders.ByteFallback),
        Step("Metaspace", decoders.Metaspace, _METASPACE, inert={**_OLD_METASPACE, "split": True}),
        Step("BPEDecoder", decoders.Suffix, (Field("suffix", str),)),
        Step("WordPiece", decoders.WordPiece, (Field("prefix", str), Field("cleanup", bool))),
        Step("Replace", decoders.Replace, _REPLACE),
        Step("Fuse", decoders.Fuse),
        Step(
            "Strip",
            decoders.Strip,
            (Field("content", Character), Field("start", Count), Field("stop", Count)),
        ),
        Step(
            "CTC",
            decoders.Ctc,
            (
                Field("pad_token", str),
                Field("word_delimiter_token", str, attribute="word_delimiter"),
                Field("cleanup", bool),
            ),
        ),
    ),
)

STAGES = (NORMALIZERS, PRE_TOKENIZERS, DECODERS)
