"""Rewrites a tokenizer.json in the one standard form that the reader accepts.

tokenizers tolerates other ways to write a file. As measured on 0.23.3 and 1.0.1:

    both releases  ignore an unknown field anywhere but at the top level
    1.0 alone      takes 2.0 for 2, and the default for an optional field that is null or of the wrong type
    0.23 alone     recognises some steps by their fields, when `type` is missing or names nothing

Each change is recorded, with the release that refuses the file because of it.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from equivalence.errors import suggestion
from equivalence.formats.source import quoted
from equivalence.formats.tokenizer_json.added_tokens import FLAGS
from equivalence.formats.tokenizer_json.algorithms import kind_of
from equivalence.formats.tokenizer_json.json_object import MAX_DEPTH, REQUIRED, JsonObject
from equivalence.formats.tokenizer_json.steps import BYTE_LEVEL_FLAGS, STAGES, Count, Step
from equivalence.model.pre_tokenizers import Behavior

_MOST_NOTES = 20
# In the tables below a field maps to its type if it is optional, and to None if the reader checks it.
Fields = Mapping[str, type | None]


def _fields_of(step: Step) -> Fields:
    flags = {item.key: bool for item in step.fields if item.kind is bool and item.default is not REQUIRED}
    behaviors = {item.key: str for item in step.fields if item.kind is Behavior}
    inert = {
        key: bool if isinstance(value, bool) or key == "add_prefix_space" else None
        for key, value in step.inert.items()
    }
    return {**dict.fromkeys(item.key for item in step.fields), **flags, **behaviors, **inert}


_BPE: Fields = {
    **dict.fromkeys(("vocab", "merges", "byte_level")),
    **dict.fromkeys(("type", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"), str),
    **dict.fromkeys(("fuse_unk", "byte_fallback", "ignore_merges"), bool),
    "dropout": float,
}
_WORD_LEVEL: Fields = {"type": str, "vocab": None, "unk_token": None}
# The fields of each type of model.
MODEL_FIELDS: dict[str, Fields] = {
    "BPE": _BPE,
    "Unigram": {"type": str, "vocab": None, "unk_id": None, "byte_fallback": bool},
    "WordPiece": {**_WORD_LEVEL, "continuing_subword_prefix": None, "max_input_chars_per_word": None},
    "WordLevel": _WORD_LEVEL,
}
_ADDED_TOKEN = ("id", "content", "control", *FLAGS)
_STEPS: dict[str, dict[str, Fields]] = {
    **{stage.key: {step.type: _fields_of(step) for step in stage.steps} for stage in STAGES},
    "post_processor": {
        "ByteLevel": dict.fromkeys(BYTE_LEVEL_FLAGS, bool),
        "BertProcessing": dict.fromkeys(("cls", "sep")),
        "RobertaProcessing": {"cls": None, "sep": None, "trim_offsets": bool, "add_prefix_space": bool},
        "TemplateProcessing": dict.fromkeys(("single", "pair", "special_tokens")),
    },
    "piece_normalizer": {
        "PrefixSpace": {},
        "Metaspace": dict.fromkeys(("replacement", "prepend", "whitespace_match")),
    },
}
_MEMBERS = {**{stage.key: stage.members for stage in STAGES}, "post_processor": "processors"}
_COUNTS = {item.key for stage in STAGES for step in stage.steps for item in step.fields if item.kind is Count}
# The fields by which 0.23 recognises a step, in the order in which it tries them.
_SHAPES = {
    "normalizer": {
        "BertNormalizer": {"clean_text", "handle_chinese_chars", "lowercase"},
        "Strip": {"strip_left", "strip_right"},
        "Sequence": {"normalizers"},
        "Replace": {"pattern", "content"},
        "Prepend": {"prepend"},
    },
    "post_processor": {
        "RobertaProcessing": {"cls", "sep", "trim_offsets", "add_prefix_space"},
        "BertProcessing": {"cls", "sep"},
        "TemplateProcessing": {"single", "pair", "special_tokens"},
    },
    "decoder": {
        "BPEDecoder": {"suffix"},
        "WordPiece": {"prefix", "cleanup"},
        "CTC": {"pad_token", "word_delimiter_token", "cleanup"},
        "Replace": {"pattern", "content"},
        "Strip": {"content", "start", "stop"},
    },
}
_NULLABLE_IN_0_23 = {
    ("BertNormalizer", "strip_accents"),
    *(("RobertaProcessing", key) for key in ("trim_offsets", "add_prefix_space")),
    *(("Metaspace", key) for key in ("add_prefix_space", "split", "str_rep")),
}


@dataclass
class Spelling:
    """What was changed in a document. Places have no list indices, so a repeated change is one entry."""

    refused_by_1_0: dict[str, None] = field(default_factory=dict)
    refused_by_0_23: dict[str, None] = field(default_factory=dict)
    # What 0.23 loads but reads in another way than 1.0. Only 1.0's reading is implemented.
    read_otherwise_by_0_23: list[str] = field(default_factory=list)
    ignored: dict[tuple[str, str], Collection[str]] = field(default_factory=dict)

    def notes(self) -> list[str]:
        """A sentence for each field that was ignored."""
        notes = [
            f"tokenizers ignores the field {quoted(key)} in {place}."
            + (" Its value has the wrong type." if key in known else suggestion(key[:99], known))
            for (place, key), known in list(self.ignored.items())[:_MOST_NOTES]
        ]
        more = len(self.ignored) - len(notes)
        return notes + [f"tokenizers ignores {more:,} more fields."] * (more > 0)

    def respell(self, document: JsonObject) -> None:
        """Rewrites the document in place, and records each change."""
        self._model(document.child("model"))
        for token in document.children("added_tokens", []):
            self._keep_only(token, _ADDED_TOKEN)
            self._whole_numbers(token, ["id"])
            if not isinstance(token.fields.get("control", False), bool):
                self.refused_by_1_0["an added token whose 'control' is not true or false"] = None
        for key in _STEPS:
            if document.fields.get(key) is not None:
                self._step(document.child(key), key, MAX_DEPTH)

    def _model(self, model: JsonObject) -> None:
        kind = kind_of(model)
        self._keep_only(model, MODEL_FIELDS[kind])
        self._drop_mistyped(model, MODEL_FIELDS[kind])
        self._whole_numbers(model, ("unk_id", "max_input_chars_per_word"))
        for key in ("byte_fallback", "max_input_chars_per_word") if kind != "BPE" else ():
            if model.fields.get(key, False) is None:
                self.refused_by_0_23[f"null for {key!r}, at model"] = None
        if "type" in model.fields and model.fields["type"] is None:
            self.refused_by_0_23["a model whose 'type' is null"] = None
        if "byte_level" in model.fields and not isinstance(model.fields["byte_level"], bool):
            raise model.error("'byte_level' must be true or false")
        vocabulary = model.fields.get("vocab")
        if isinstance(vocabulary, dict) and float in set(map(type, vocabulary.values())):
            self._whole_numbers(model.child("vocab"), list(vocabulary))

    def _step(self, part: JsonObject, stage: str, depth: int) -> None:
        members = _MEMBERS.get(stage)
        known: dict[str, Fields] = {**_STEPS[stage], **({"Sequence": {members: None}} if members else {})}
        kind = self._type(part, stage, known)
        if kind not in known:
            return  # The reader refuses it by name.
        self._keep_only(part, ["type", *known[kind]])
        self._drop_mistyped(part, known[kind])
        self._whole_numbers(part, _COUNTS)
        for key, value in part.fields.items():
            if value is None and (kind, key) not in _NULLABLE_IN_0_23:
                self.refused_by_0_23[f"null for {key!r}, at {_place(part)}"] = None
        if "pattern" in known[kind]:
            self._pattern(part.child("pattern"))
        if kind == "TemplateProcessing":
            self._template(part)
        if kind == "Sequence" and members and depth:
            if part.fields.get(members) is None:
                self.refused_by_0_23[f"a Sequence without {members!r}, at {_place(part)}"] = None
                part.fields[members] = []
            for member in part.children(members):
                self._step(member, stage, depth - 1)

    def _type(self, part: JsonObject, stage: str, known: Collection[str]) -> str:
        """The step's type. If it is recognised only by its fields, the type is written into the step."""
        declared = part.fields.get("type")
        shape = next((k for k, keys in _SHAPES.get(stage, {}).items() if keys <= part.fields.keys()), None)
        if shape and not (isinstance(declared, str) and declared in known):
            found = "no type" if declared is None else f"the type {quoted(declared)}"
            self.refused_by_1_0[f"a {shape} step with {found}, at {_place(part)}"] = None
            part.fields["type"] = shape
        elif shape and stage == "post_processor":
            # 0.23 tries Roberta and Bert, then ByteLevel, then a template, whatever the type says.
            first = "ByteLevel" if (declared, shape) == ("ByteLevel", "TemplateProcessing") else shape
            if first != declared and {first, declared} != {"BertProcessing", "RobertaProcessing"}:
                self.read_otherwise_by_0_23.append(f"{part.place}, which has the fields of {shape} too")
        return part.type

    def _pattern(self, pattern: JsonObject) -> None:
        if len(pattern.fields) > 1:
            self.refused_by_0_23[f"a pattern with several fields, at {_place(pattern)}"] = None
        if isinstance(pattern.fields.get("String"), str) and "Regex" in pattern.fields:
            raise pattern.error("expected exactly one of 'String' and 'Regex'")
        self._keep_only(pattern, ("String", "Regex"))
        if isinstance(pattern.fields.get("Regex"), dict):
            self._keep_only(pattern.child("Regex"), ("pattern", "syntax"))

    def _template(self, template: JsonObject) -> None:
        for item in (*template.children("single"), *template.children("pair")):
            if item.fields.keys() not in ({"Sequence"}, {"SpecialToken"}):
                self.refused_by_0_23[f"the fields of the items of {_place(item)}"] = None
            self._keep_only(item, ("Sequence", "SpecialToken", "seq", "ids", "type_id"))
            for inner in map(item.child, sorted(item.fields.keys() & {"Sequence", "SpecialToken"})):
                self._keep_only(inner, ("id", "type_id"))
                if type(inner.fields.get("type_id")) is not int:
                    self.refused_by_0_23[f"an item with no whole 'type_id', at {_place(inner)}"] = None
        tokens = template.get("special_tokens", dict, {})
        for name, token in tokens.items():
            if isinstance(token, dict):
                self._keep_only(
                    JsonObject(template.source, template.at("special_tokens"), token), ("id", "ids", "tokens")
                )
            if not isinstance(token, dict) or None in (token.get("id"), token.get("tokens")):
                self.refused_by_0_23[f"the special token {quoted(name)} of {_place(template)}"] = None

    def _keep_only(self, part: JsonObject, known: Collection[str]) -> None:
        """Removes every field that is not in `known`."""
        for key in [key for key in part.fields if key not in known]:
            self._ignore(part, key, known)

    def _drop_mistyped(self, part: JsonObject, fields: Fields) -> None:
        """Removes each optional field whose value has the wrong type."""
        for key, kind in fields.items():
            value = part.fields.get(key)
            if kind and value is not None and type(value) is not kind and (kind, type(value)) != (float, int):
                if part.fields.get("type") != "RobertaProcessing":  # 0.23 then reads it as BertProcessing.
                    self.refused_by_0_23[f"{quoted(value)} for {key!r}, at {_place(part)}"] = None
                self._ignore(part, key, fields)
                if key == "strip_accents":  # 1.0 needs this field to be there.
                    part.fields[key] = None

    def _whole_numbers(self, part: JsonObject, keys: Collection[str]) -> None:
        for key in keys:
            if isinstance(value := part.fields.get(key), float) and value.is_integer():
                self.refused_by_0_23[f"a whole number with a decimal point, at {_place(part)}"] = None
                part.fields[key] = int(value)

    def _ignore(self, part: JsonObject, key: str, known: Collection[str]) -> None:
        self.ignored[_place(part), key] = known
        del part.fields[key]


def _place(part: JsonObject) -> str:
    return re.sub(r"\[\d+\]", "", part.place)
