"""The encodings that tiktoken knows, by name and by the hash of their files."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from equivalence.errors import ModelError
from equivalence.formats import tiktoken_text
from equivalence.formats.tiktoken_cache import fetch
from equivalence.model import AddedToken, Bpe, Model, Origin, Pattern, decoders
from equivalence.model.pattern import CL100K, O200K, R50K
from equivalence.model.pre_tokenizers import matches_of


@dataclass(frozen=True)
class RankFile:
    """One of OpenAI's published rank files, with its hash as text and as `.ttkb`."""

    name: str
    entries: int
    sha256: str
    ttkb_sha256: str

    @property
    def url(self) -> str:
        return f"https://openaipublic.blob.core.windows.net/encodings/{self.name}.tiktoken"


@dataclass(frozen=True)
class Encoding:
    """A rank file with the pattern and special tokens that tiktoken gives it."""

    file: RankFile
    pattern: Pattern
    special_tokens: Mapping[str, int]


_R50K = RankFile(
    "r50k_base",
    50256,
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
    "a55d0ad61449fe25bc6294eedb53e0ec31783e07253ce99a4da6efeb7f6f582c",
)
_P50K = RankFile(
    "p50k_base",
    50280,
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
    "daa9edbc546b774af04bc364d29fcdceefb4ca73a4bb9ea6b1d0c7416d5c8b02",
)
_CL100K = RankFile(
    "cl100k_base",
    100256,
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    "e5d1c2feb0b59291da0429b4cfb4dddf5bb2ae9ceeff75dfaedc90f57bb37e7b",
)
_O200K = RankFile(
    "o200k_base",
    199998,
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    "96d6bbd54386c1948d604095c44963d6ee19c68ad83e81fcc91776dbd7a36ee0",
)
_END, _END_OF_PROMPT = "<|endoftext|>", "<|endofprompt|>"


def _fill_in_the_middle(first_id: int) -> dict[str, int]:
    return {f"<|fim_{part}|>": first_id + i for i, part in enumerate(("prefix", "middle", "suffix"))}


def _harmony() -> dict[str, int]:
    """The special tokens of o200k_harmony: every id from 199998 to 201087. 200018 has two names."""
    named = {199998: "startoftext", 199999: "endoftext", 200002: "return", 200003: "constrain"}
    named |= {200005: "channel", 200006: "start", 200007: "end", 200008: "message", 200012: "call"}
    tokens = {f"<|{named.get(i, f'reserved_{i}')}|>": i for i in range(199998, 201088)}
    return {_END: 199999, _END_OF_PROMPT: 200018, **tokens}


# tiktoken's own definitions download their ranks, so they cannot be used to recognise a local file offline. A
# test compares this table with them. If two encodings share a file, that file is read as the first.
ENCODINGS = {
    "r50k_base": Encoding(_R50K, R50K, {_END: 50256}),
    "gpt2": Encoding(_R50K, R50K, {_END: 50256}),
    "p50k_base": Encoding(_P50K, R50K, {_END: 50256}),
    "p50k_edit": Encoding(_P50K, R50K, {_END: 50256, **_fill_in_the_middle(50281)}),
    "cl100k_base": Encoding(
        _CL100K, CL100K, {_END: 100257, **_fill_in_the_middle(100258), _END_OF_PROMPT: 100276}
    ),
    "o200k_base": Encoding(_O200K, O200K, {_END: 199999, _END_OF_PROMPT: 200018}),
    "o200k_harmony": Encoding(_O200K, O200K, _harmony()),
}


def names() -> list[str]:
    """The names of the encodings in the table, and of any that an installed tiktoken or its plugins add."""
    try:
        from tiktoken import list_encoding_names
    except ImportError:
        return list(ENCODINGS)
    return list(dict.fromkeys([*ENCODINGS, *list_encoding_names()]))


def load(name: str) -> Model:
    """The encoding with this name. One that is not in the table comes from the installed tiktoken."""
    origin = Origin(format="encoding", encoding=name)
    try:
        if known := ENCODINGS.get(name):
            ranks = tiktoken_text.parse_unchecked(fetch(known.file.url, known.file.sha256))
            origin = replace(origin, sha256=known.file.sha256)
            return rank_model(name, ranks, known.pattern, known.special_tokens, origin)
        from tiktoken import registry

        registry.list_encoding_names()  # Fills the constructors.
        found = (registry.ENCODING_CONSTRUCTORS or {})[name]()
    except (OSError, ValueError, ImportError) as error:
        raise ModelError(
            f"Cannot get the vocabulary of {name}: it is not in tiktoken's cache, and fetching it failed "
            f"({type(error).__name__}: {str(error)[:200]}). Give the path of its .tiktoken file in place "
            "of the name, or set TIKTOKEN_CACHE_DIR to a cache filled on a machine with a network."
        ) from error
    return rank_model(
        name, found["mergeable_ranks"], Pattern(found["pat_str"]), found["special_tokens"], origin
    )


def rank_model(
    name: str, ranks: Mapping[bytes, int], pattern: Pattern, special_tokens: Mapping[str, int], origin: Origin
) -> Model:
    """The model that tiktoken makes of these ranks, pattern and special tokens."""
    return Model(
        name,
        Bpe(ranks, whole_piece_lookup=True),
        matches_of(pattern),
        added_tokens=added_tokens(special_tokens),
        decoders=(decoders.ByteLevel(),),
        origin=origin,
    )


def added_tokens(special_tokens: Mapping[str, int]) -> tuple[AddedToken, ...]:
    """A special added token for each text and id."""
    return tuple(AddedToken(content, token_id) for content, token_id in special_tokens.items())


def encodings_with(ranks: Mapping[bytes, int], sha256: str | None = None) -> dict[str, Encoding]:
    """The encodings that have exactly these ranks. The hash of their file, if known, saves reading them."""
    same_size = {name: known for name, known in ENCODINGS.items() if known.file.entries == len(ranks)}
    if same_size and not any(sha256 in (k.file.sha256, k.file.ttkb_sha256) for k in same_size.values()):
        in_order = dict(sorted(ranks.items(), key=lambda entry: entry[1]))
        sha256 = hashlib.sha256(tiktoken_text.serialize(in_order)).hexdigest()
    return {name: k for name, k in same_size.items() if sha256 in (k.file.sha256, k.file.ttkb_sha256)}
