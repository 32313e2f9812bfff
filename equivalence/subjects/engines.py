"""The built-in subjects. Each is one row of `ENGINES` and one module of `adapters/`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from equivalence.formats.whole_folder import repository_field
from equivalence.model import Model, normalizers
from equivalence.subjects.encoding_files import encoding_fields
from equivalence.subjects.folder_files import file_of_folder
from equivalence.subjects.llama_library import find_libllama, llama_fields
from equivalence.subjects.probes import Prober, RankProber, SuffixProber
from equivalence.subjects.refusals import Refusals, of_tokenizers


@dataclass(frozen=True)
class Package:
    """The library that an engine comes from."""

    # Its name on PyPI.
    name: str
    # The release that runs if the user names none and has none installed.
    current: str
    # The top-level modules that hold its code. The first is the one that users import.
    modules: tuple[str, ...]
    # Optional dependencies that it needs to load some models. They go into its environment too.
    extras: tuple[str, ...] = ()
    # For a package that imports its parts lazily: a statement that imports those that the adapter uses.
    warm_up: str = ""
    # Older releases that many people still run. An audit checks them beside `current`.
    also_in_use: tuple[str, ...] = ()


@dataclass(frozen=True)
class Engine:
    """A built-in subject: how it is installed, how it is given a model, and how its pieces are found."""

    # What the user writes as the SUBJECT, and what the shipped known differences call it.
    name: str
    # The module that runs it is `adapters/ADAPTER_adapter.py`.
    adapter: str
    # None for a native library, and for this project's own tokenizers.
    package: Package | None = None
    # For a native library: finds it at the PATH of NAME@PATH, or on this machine if that is None.
    find_library: Callable[[str | None], Path] | None = None
    # The fields of the `load` request that it can read a model from. With none, it is sent the model itself.
    forms: tuple[str, ...] = ()
    # Gives the fields of the `load` request that only this engine's adapter reads. It may refuse the model
    # by raising InexpressibleError.
    extra_fields: Callable[[Model], dict[str, Any]] | None = None
    # Says which of its releases are known to refuse a `load` request. Any other failure to load is an error.
    refusals: Refusals | None = None
    # Finds the pieces of an engine that has no call to show them.
    prober: type[Prober] | None = None
    # Whether it runs `FastEncoder`, which then must not also supply the expected ids.
    shares_fast_path: bool = False
    # Whether it is too slow for every scalar value and a million characters. It gets a sample, and shorter texts.
    slow: bool = False
    # Whether its offsets are meant to be the model's. Engines differ by design, and a model follows its own.
    has_offsets_of: Callable[[Model], bool] = lambda _: True


def _is_sentencepiece(model: Model) -> bool:
    return any(isinstance(step, normalizers.SentencePiece) for step in model.normalizers)


def _is_not_sentencepiece(model: Model) -> bool:
    return not _is_sentencepiece(model)


_TRANSFORMERS = Package(
    "transformers",
    "5.27.1",
    ("transformers",),
    extras=("sentencepiece", "protobuf"),
    warm_up="from transformers import AutoTokenizer, GPT2Tokenizer, LlamaTokenizerFast, convert_slow_tokenizer",
)

ENGINES = {
    engine.name: engine
    for engine in (
        Engine(
            "tiktoken",
            adapter="tiktoken",
            package=Package("tiktoken", "0.14.0", ("tiktoken", "tiktoken_ext")),
            forms=("tiktoken",),
            extra_fields=encoding_fields,
            prober=RankProber,
            has_offsets_of=lambda model: not model.trim_offsets,
        ),
        Engine(
            "tokenizers",
            adapter="tokenizers",
            package=Package("tokenizers", "1.0.1", ("tokenizers",), also_in_use=("0.23.3",)),
            forms=("tokenizer_json",),
            refusals=of_tokenizers,
            prober=SuffixProber,
            has_offsets_of=_is_not_sentencepiece,
        ),
        Engine(
            "transformers",
            adapter="transformers",
            package=replace(_TRANSFORMERS, also_in_use=("4.57.6",)),
            forms=("folder", "tokenizer_json"),
            extra_fields=repository_field,
            has_offsets_of=_is_not_sentencepiece,
        ),
        Engine(
            "transformers-slow",
            adapter="transformers",
            # Version 5 ignores `use_fast`.
            package=replace(_TRANSFORMERS, current="4.57.6"),
            forms=("folder",),
            slow=True,
            extra_fields=repository_field,
        ),
        Engine(
            "sentencepiece",
            adapter="sentencepiece",
            package=Package("sentencepiece", "0.2.3", ("sentencepiece",)),
            forms=("sentencepiece",),
            extra_fields=partial(file_of_folder, forms=("sentencepiece",)),
            has_offsets_of=_is_sentencepiece,
        ),
        Engine(
            "mistral-common",
            adapter="mistral_common",
            package=Package("mistral-common", "1.13.1", ("mistral_common",), extras=("sentencepiece",)),
            forms=("tekken", "sentencepiece"),
            extra_fields=partial(file_of_folder, forms=("tekken", "sentencepiece")),
        ),
        Engine(
            "llama.cpp",
            adapter="llama_cpp",
            find_library=find_libllama,
            forms=("gguf",),
            extra_fields=llama_fields,
        ),
        Engine("reference", adapter="own"),
        Engine("fast", adapter="own", shares_fast_path=True),
    )
}
