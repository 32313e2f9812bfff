"""The settings of a folder that a loader reads and the model does not hold. `prove` compares them."""

import json
from collections.abc import Mapping

from equivalence.formats.side_files import NAMED_TOKENS, SWITCHES, TOKEN_LISTS, SideFiles

# The value of a file that could not be read or downloaded. It never counts as equal to another.
UNREAD = "could not be read"

# The settings that cannot change the ids of one text. Any other setting, known or not, is compared.
_INERT = frozenset(
    (
        *("chat_template", "use_default_system_prompt", "response_schema", "model_input_names"),
        *("model_max_length", "max_len", "max_length", "stride", "truncation_side", "truncation_strategy"),
        *("padding_side", "pad_to_multiple_of", "pad_token_type_id", "return_attention_mask"),
        *("clean_up_tokenization_spaces", "spaces_between_special_tokens", "errors", "trim_offsets"),
        *("name_or_path", "special_tokens_map_file", "is_local", "local_files_only", "backend"),
        *("processor_class", "vocab_size", "transformers_version"),
    )
)
_IN_THE_MODEL = frozenset(("added_tokens_decoder", *NAMED_TOKENS, *TOKEN_LISTS))


def loader_settings(side: SideFiles, more: Mapping[str, object]) -> dict[str, str]:
    """The folder's settings and those in `more`, as JSON by name. Null, empty and default values are left out."""
    values = {key: value for key, value in side.settings.items() if key not in _INERT | _IN_THE_MODEL}
    known = side.tokenizer_class
    defaults = {"split_special_tokens": False}
    if known:
        defaults |= {key: known.defaults.get(key, False) for key in SWITCHES}
    if known and not known.pattern:
        del defaults["add_prefix_space"]  # Stating the default makes some of these classes read another file.
    values = {key: value for key, value in values.items() if value is not defaults.get(key)}
    values |= {key: token.content for key, token in side.named.items() if _shapes_ids(side, key)}
    for key in ("model_type", "model_name", "tokenizer_class"):
        values[f"{key} in config.json"] = side.model_config.get(key)
    return {
        key: json.dumps(value, sort_keys=True, ensure_ascii=False)
        for key, value in {**values, **more}.items()
        if value not in (None, [], {})
    }


def _shapes_ids(side: SideFiles, name: str) -> bool:
    """Whether a loader may emit this named token by itself, besides matching it in the text."""
    known = side.tokenizer_class
    if known is None and side.names_a_class:
        return name != "pad_token"
    switch = f"add_{name}"
    if side.settings.get(switch) or name == "unk_token":
        return True
    return bool(known and (known.defaults.get(switch) or name in (*known.prefix, *known.suffix)))
