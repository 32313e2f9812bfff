"""The adapter for transformers. It loads the whole folder with `AutoTokenizer`, as users do.

It never runs a repository's own code and never uses the network. Its argument is the subject's name:
`transformers-slow` passes `use_fast=False`.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import tempfile
from pathlib import Path

from .serve import LoadedTokenizer, Refused, describe, release_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# transformers reads these when it is imported. Importing a framework would take longer than most checks.
os.environ.update(HF_HUB_OFFLINE="1", USE_TORCH="0", USE_TF="0", USE_FLAX="0", TRANSFORMERS_VERBOSITY="error")
os.environ["TOKENIZERS_PARALLELISM"] = "false"
transformers: Any = importlib.import_module("transformers")

_NAME = sys.argv[-1]
_CONFIGS = ("tokenizer_config.json", "config.json")
_IDS_ONLY = {"return_attention_mask": False, "return_token_type_ids": False, "verbose": False}


class Transformers(LoadedTokenizer):
    """What `AutoTokenizer` returned, whether it is fast or slow."""

    name = _NAME
    version = transformers.__version__

    def __init__(self, tokenizer: Any) -> None:
        if _NAME == "transformers-slow" and tokenizer.is_fast:
            raise Refused(f"There is no slow tokenizer: `use_fast=False` gives {type(tokenizer).__name__}.")
        self.tokenizer = tokenizer
        # Told to split special tokens, a slow tokenizer splits all other added tokens too.
        own = ("special", "pickle") if tokenizer.is_fast else ("always_special",)
        self.features = (*own, "wrap", "decode", "skip_special", "definition")
        library = "tokenizers" if tokenizer.is_fast else "sentencepiece" * hasattr(tokenizer, "sp_model")
        self.backend = {library: importlib.import_module(library).__version__} if library else {}
        if tokenizer.is_fast and release_of(self.backend["tokenizers"]) < (1,):
            self.features += ("offsets",)

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        return lambda text: self._call(text, special, wrap)["input_ids"]

    def encode_each(self, texts: list[str], special: bool, wrap: bool) -> list[Any]:
        # One call for all the texts is several times as fast. If it fails, single calls show which text is at fault.
        try:
            return list(self._call(texts, special, wrap)["input_ids"])
        except BaseException as error:  # a Rust panic is not an Exception
            return self.find_failing_texts(texts, special, wrap, error)

    def decode(self, ids: list[int]) -> Any:
        return self._decode(ids, skip_special_tokens=False)

    def decode_without_special(self, ids: list[int]) -> Any:
        return self._decode(ids, skip_special_tokens=True)

    def offsets(self, text: str, special: bool) -> Any:
        return self._call(text, special, wrap=False, return_offsets_mapping=True)["offset_mapping"]

    def definition(self) -> Any:
        tokenizer = self.tokenizer
        if tokenizer.is_fast:
            return tokenizer.backend_tokenizer.to_str().encode()
        if hasattr(tokenizer, "sp_model"):
            return Path(tokenizer.vocab_file).read_bytes()
        # Any other slow tokenizer is only code. This pipeline is the one that transformers takes to be its equal.
        converter = importlib.import_module("transformers.convert_slow_tokenizer")
        converted = converter.convert_slow_tokenizer(tokenizer)
        converted.add_tokens([token for _, token in sorted(tokenizer.added_tokens_decoder.items())])
        if getattr(converted.model, "unk_token", "") is None:
            # Some converters drop a symbol that has no entry, where the slow tokenizer gives its unknown token.
            converted.model.unk_token = tokenizer.unk_token
        return converted.to_str().encode()

    def _decode(self, ids: list[int], skip_special_tokens: bool) -> Any:
        # These two options edit the decoded text, and are no part of a tokenizer's definition. A slow tokenizer keeps
        # its own setting where it needs that option to do what the fast one's decoder does.
        tokenizer, options = self.tokenizer, {}
        if not hasattr(tokenizer, "wordpiece_tokenizer"):
            options["clean_up_tokenization_spaces"] = False
            if not hasattr(tokenizer, "sp_model"):
                options["spaces_between_special_tokens"] = False
        # The base class's method, because Whisper's own also deletes timestamps.
        return transformers.PreTrainedTokenizerBase.decode(tokenizer, ids, skip_special_tokens, **options)

    def _call(self, texts: str | list[str], special: bool, wrap: bool, **extra: bool) -> Any:
        # Some classes read the attribute and others the keyword.
        self.tokenizer.split_special_tokens = not special
        options = {"add_special_tokens": wrap, "split_special_tokens": not special, **_IDS_ONLY}
        return self.tokenizer(texts, **options, **extra)


def load(request: dict[str, Any]) -> LoadedTokenizer:
    """Loads the request's folder. A model that has none is loaded from its tokenizer.json alone."""
    if not request["folder"]:
        return Transformers(transformers.PreTrainedTokenizerFast(tokenizer_file=request["tokenizer_json"]))
    folder = Path(request["folder"])
    _refuse_own_code(folder)
    options = {"trust_remote_code": False, "use_fast": _NAME != "transformers-slow"}
    try:
        if request["repository"] and release_of(transformers.__version__) >= (5,):
            return Transformers(_load_under_name(folder, request["repository"], options))
        return Transformers(transformers.AutoTokenizer.from_pretrained(str(folder), **options))
    except Refused:
        raise
    except Exception as error:
        if not any(_config(folder, name) for name in _CONFIGS):
            raise Refused(
                "The folder has no tokenizer_config.json or config.json to name its class."
            ) from error
        missing = "" if options["use_fast"] else _missing_slow_files(folder)
        if missing:
            raise Refused(f"The slow tokenizer needs {missing} ({describe(error)[:200]}).") from error
        raise


def _load_under_name(folder: Path, repository: str, options: dict[str, bool]) -> Any:
    """Loads a folder through the relative path ORG/NAME, since transformers 5 picks the class of some by name."""
    previous = Path.cwd()
    with tempfile.TemporaryDirectory(prefix="equivalence-") as root:
        link = Path(root, repository)
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(folder, target_is_directory=True)
        os.chdir(root)
        try:
            return transformers.AutoTokenizer.from_pretrained(repository, **options)
        finally:
            os.chdir(previous)


def _config(folder: Path, name: str) -> dict[str, Any]:
    path = folder / name
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _declared_class(folder: Path) -> Any:
    """The class that the folder names, without any "Fast". None if transformers has no such class."""
    configs = (_config(folder, name) for name in _CONFIGS)
    name = next(filter(None, (config.get("tokenizer_class") for config in configs)), "")
    by_name = importlib.import_module("transformers.models.auto.tokenization_auto").tokenizer_class_from_name
    return (by_name(name.removesuffix("Fast")) or by_name(name)) if name else None


def _refuse_own_code(folder: Path) -> None:
    """Raises an error if the folder's tokenizer is its own code. transformers might quietly use another class."""
    for name in _CONFIGS:
        auto_map = _config(folder, name).get("auto_map")
        classes = auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map
        if classes and not _declared_class(folder):
            raise PermissionError(
                f"this model's tokenizer is the repository's own code (`auto_map` in {name}: {classes}), which "
                "is never run. If you trust that code, load it in a `py:` adapter of your own."
            )


def _missing_slow_files(folder: Path) -> str:
    """The files that the folder's slow class reads and the folder lacks, as a phrase."""
    names = getattr(_declared_class(folder), "vocab_files_names", {}).values()
    return " and ".join(name for name in names if name != "tokenizer.json" and not (folder / name).is_file())
