"""The files that transformers reads beside a tokenizer's main file, parsed and validated.

tokenizer_config.json holds the settings. Only if it has no `added_tokens_decoder` are the two older files,
special_tokens_map.json and added_tokens.json, used. config.json says which class loads the folder.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from equivalence.formats.source import MAX_ID, Source, quoted
from equivalence.formats.stand_ins import TokenId
from equivalence.formats.tokenizer_classes import CLASSES, MODEL_TYPES, TokenizerClass
from equivalence.formats.tokenizer_json.added_tokens import FLAGS
from equivalence.formats.tokenizer_json.json_object import JsonObject

# In the order in which transformers gives ids to the new ones.
NAMED_TOKENS = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens")
SWITCHES = ("add_prefix_space", "add_bos_token", "add_eos_token")


@dataclass(frozen=True)
class DeclaredToken:
    """A token as a side file declares it."""

    content: str
    # Only the flags that the file states.
    flags: Mapping[str, bool]


@dataclass(frozen=True)
class SideFiles:
    """What the side files of one folder declare."""

    # The fields of tokenizer_config.json, and of config.json.
    settings: Mapping[str, Any]
    model_config: Mapping[str, Any]
    # None if the folder names no class, or one whose rules are not known here.
    tokenizer_class: TokenizerClass | None
    # The special tokens that a setting names, such as `bos_token`, with the class's defaults; then those that are
    # only listed.
    named: Mapping[str, DeclaredToken]
    unnamed: tuple[DeclaredToken, ...]
    # Added tokens, by the id that they declare.
    numbered: Mapping[int, DeclaredToken]
    # The texts in an added_tokens.json that `added_tokens_decoder` supersedes.
    superseded: tuple[str, ...]

    @property
    def has_decoder(self) -> bool:
        """Whether tokenizer_config.json has an `added_tokens_decoder`."""
        return self.settings.get("added_tokens_decoder") is not None

    @property
    def names_a_class(self) -> bool:
        """Whether any file says which tokenizer class loads the folder, known here or not."""
        return bool(
            self.settings.get("tokenizer_class")
            or self.model_config.get("tokenizer_class")
            or self.model_config.get("model_type")
        )


def read_side_files(find: Callable[[str], Source | None]) -> SideFiles:
    """Reads a folder's side files. `find` gives the file of that name, or None if the folder has none."""

    def document(name: str) -> JsonObject:
        source = find(name)
        if source is None:
            return JsonObject(Source(name, b""), "", {})
        return JsonObject.of(source, "", source.json(python_numbers=True))

    config, model_config = document("tokenizer_config.json"), document("config.json")
    token_map, added = document("special_tokens_map.json"), document("added_tokens.json")
    for key in (*SWITCHES, "legacy"):
        config.get(key, bool, None)
    if config.get("fast_tokenizer_files", list, None):
        raise config.error(
            "'fast_tokenizer_files' makes the main file depend on the release of transformers. "
            "Give the path of the file that you mean"
        )
    tokenizer_class = _class_of(config, model_config)
    older_ids = {added.get(text, TokenId): text for text in added.fields}
    if config.fields.get("added_tokens_decoder") is None:
        named, unnamed = _special_tokens([config, token_map], tokenizer_class)
        numbered = {token_id: DeclaredToken(text, {}) for token_id, text in older_ids.items()}
        superseded: tuple[str, ...] = ()
    else:
        named, unnamed = _special_tokens([config], tokenizer_class)
        numbered = dict(_numbered_tokens(config.child("added_tokens_decoder")))
        superseded = tuple(older_ids.values())
    return SideFiles(
        config.fields, model_config.fields, tokenizer_class, named, unnamed, numbered, superseded
    )


def _class_of(config: JsonObject, model_config: JsonObject) -> TokenizerClass | None:
    by_type = MODEL_TYPES.get(model_config.get("model_type", str, ""), "")
    name = config.get("tokenizer_class", str, "") or model_config.get("tokenizer_class", str, "") or by_type
    return CLASSES.get(name.removesuffix("Fast"))


def _special_tokens(
    files: list[JsonObject], tokenizer_class: TokenizerClass | None
) -> tuple[dict[str, DeclaredToken], tuple[DeclaredToken, ...]]:
    """The special tokens that settings name, and those in lists.

    A later file overrides an earlier one, and a null removes a token.
    """
    defaults = tokenizer_class.tokens if tokenizer_class else {}
    named: dict[str, DeclaredToken | None] = {
        key: DeclaredToken(defaults[key], {}) if key in defaults else None for key in NAMED_TOKENS
    }
    listed: list[DeclaredToken] = []
    for file in files:
        for key, value in file.fields.items():
            if key in NAMED_TOKENS or (key.endswith("_token") and isinstance(value, str)):
                named[key] = None if value is None else _token(file.source, key, value)
            elif key in TOKEN_LISTS and isinstance(value, dict):
                named |= {name: _token(file.source, f"{key}.{name}", item) for name, item in value.items()}
            elif key in TOKEN_LISTS:
                items = enumerate(file.get(key, list, []))
                listed += [_token(file.source, f"{key}[{i}]", item) for i, item in items]
    return {key: token for key, token in named.items() if token and token.content}, tuple(listed)


def _numbered_tokens(decoder: JsonObject) -> Iterator[tuple[int, DeclaredToken]]:
    decoder.source.check_count(len(decoder.fields), "tokens", decoder.place)
    for key in decoder.fields:
        if not (key.isascii() and key.isdigit() and len(key) <= 10 and int(key) <= MAX_ID):
            raise decoder.error(f"expected an id up to {MAX_ID:,} as each key, and found {quoted(key)}")
        yield int(key), _token(decoder.source, decoder.at(key), decoder.get(key, dict))


def _token(source: Source, place: str, value: object) -> DeclaredToken:
    """Reads one token, which is written as its text or as an object with `content` and flags."""
    if isinstance(value, str):
        return DeclaredToken(value, {})
    part = JsonObject.of(source, place, value)
    flags = {flag: part.get(flag, bool) for flag in FLAGS if part.fields.get(flag) is not None}
    return DeclaredToken(part.get("content", str), flags)
