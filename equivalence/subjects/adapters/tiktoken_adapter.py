"""tiktoken, loaded the way that its users load it, but with no download.

An encoding comes from `tiktoken.get_encoding`, so the build's own pattern, special tokens and loader are under
test. Any other model is a rank file, which goes through the build's `load_tiktoken_bpe`.
"""

from __future__ import annotations

import binascii
import contextlib
import functools
import hashlib
import importlib
import os
import shutil
import socket
import tempfile
from importlib.util import find_spec
from pathlib import Path

import tiktoken

from .serve import LoadedTokenizer, Refused, installed_version, release_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_VERSION = installed_version(tiktoken)
# The first release that has each of OpenAI's encodings.
_FIRST_RELEASE = {
    "gpt2": (0, 1),
    "r50k_base": (0, 1),
    "p50k_base": (0, 1),
    "cl100k_base": (0, 1),
    "p50k_edit": (0, 2),
    "o200k_base": (0, 7),
    "o200k_harmony": (0, 10),
}
_USERS_CACHE = os.environ.get(
    "TIKTOKEN_CACHE_DIR",
    os.environ.get("DATA_GYM_CACHE_DIR", str(Path(tempfile.gettempdir(), "data-gym-cache"))),
)


def _is_before(release: tuple[int, ...]) -> bool:
    return () < release_of(_VERSION) < release


class Tiktoken(LoadedTokenizer):
    """A `tiktoken.Encoding`."""

    name = "tiktoken"
    version = _VERSION
    features = ("special", "surrogates", "batch", "decode") + (() if _is_before((0, 6)) else ("pickle",))
    features += ("offsets",) * hasattr(tiktoken.Encoding, "decode_with_offsets")

    def __init__(self, encoding: Any, pattern: str | None = None) -> None:
        self.tokenizer = encoding
        self.pattern = pattern

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        if special:
            return functools.partial(self.tokenizer.encode, allowed_special="all")
        return self.tokenizer.encode_ordinary  # type: ignore[no-any-return]

    def encode_batch(self, texts: list[str], special: bool, wrap: bool, threads: int) -> Any:
        if special:
            return self.tokenizer.encode_batch(texts, num_threads=threads, allowed_special="all")
        return self.tokenizer.encode_ordinary_batch(texts, num_threads=threads)

    def decode(self, ids: list[int]) -> Any:
        return self.tokenizer.decode(ids)

    def offsets(self, text: str, special: bool) -> Any:
        # tiktoken gives starts only. A token ends where the next starts, or after the character that they share.
        ids = self.encoder(special, False)(text)
        decoded, starts = self.tokenizer.decode_with_offsets(ids)
        shared = [token[0] & 0xC0 == 0x80 for token in self.tokenizer.decode_tokens_bytes(ids)]
        ends = [starts[at] + shared[at] for at in range(1, len(ids))] + [len(decoded)]
        return [(start, ends[at]) for at, start in enumerate(starts)]


def load(request: dict[str, Any]) -> LoadedTokenizer:
    """Loads the request's model as the build's own encoding, or else from its rank file.

    Besides the protocol's fields, the request may have `encoding`, and `probe`: a rank file and a pattern to use.
    """
    probe = request.get("probe")
    if probe:
        # A probe shows how the build splits text, so it uses the build's pattern but not the build's loader.
        if probe["pattern"] is None:
            raise Refused("this build's encodings do not show their pattern")
        ranks = _parse(probe["path"])
        return Tiktoken(
            tiktoken.Encoding("probe", pat_str=probe["pattern"], mergeable_ranks=ranks, special_tokens={})
        )
    own = _own_encoding(request.get("encoding"))
    if own is not None:
        return Tiktoken(own, getattr(own, "_pat_str", None))
    offer = request["tiktoken"]
    encoding = tiktoken.Encoding(
        request["model"],
        pat_str=offer["pattern"],
        mergeable_ranks=_read_ranks(offer["path"]),
        special_tokens=offer["special_tokens"],
    )
    return Tiktoken(encoding, offer["pattern"])


def _own_encoding(encoding: dict[str, Any] | None) -> Any:
    """Returns the build's own encoding, or None if the model is to be loaded from its rank file instead."""
    if encoding is None:
        return None
    name = encoding["name"]
    with _offline(encoding["files"], _USERS_CACHE):
        if name not in tiktoken.list_encoding_names():
            # The user gave a file, or an encoding from a plugin, which the build need not have.
            if not encoding["by_name"] or name not in _FIRST_RELEASE:
                return None
            if _is_before(_FIRST_RELEASE[name]):
                first = ".".join(map(str, _FIRST_RELEASE[name]))
                raise Refused(f"tiktoken {_VERSION} has no encoding {name}, which came in {first}")
        return tiktoken.get_encoding(name)


def _read_ranks(path: str) -> Any:
    """Reads a rank file with the build's own loader, if it has one."""
    if not (hasattr(tiktoken, "__path__") and find_spec("tiktoken.load")):
        return _parse(path)
    # Before 0.12, a local file that is not in the cache can be read only with the optional package blobfile.
    with _offline({path: path} if _is_before((0, 12)) else {}):
        return importlib.import_module("tiktoken.load").load_tiktoken_bpe(path)


def _parse(path: str) -> dict[bytes, int]:
    fields = iter(Path(path).read_bytes().split())
    return {binascii.a2b_base64(token): int(next(fields)) for token in fields}


@contextlib.contextmanager
def _offline(files: dict[str, str], other_cache: str = "") -> Iterator[None]:
    """Gives tiktoken a temporary cache, and makes any download fail.

    The cache holds a copy of `other_cache`, and of each of `files`, which maps an address to a local path.
    The user's own cache is not used directly: tiktoken removes from it a file whose hash it does not expect.
    """
    with tempfile.TemporaryDirectory(prefix="equivalence-tiktoken-") as folder:
        entries = Path(other_cache).glob("[0-9a-f]" * 40) if other_cache else ()
        sources = {
            entry.name: str(entry) for entry in entries if entry.is_file() and os.access(entry, os.R_OK)
        }
        sources.update({hashlib.sha1(address.encode()).hexdigest(): path for address, path in files.items()})
        for name, source in sources.items():
            shutil.copyfile(source, Path(folder, name))
        os.environ["TIKTOKEN_CACHE_DIR"] = folder
        look_up, socket.getaddrinfo = socket.getaddrinfo, _no_download
        try:
            yield
        finally:
            socket.getaddrinfo = look_up
            os.environ["TIKTOKEN_CACHE_DIR"] = ""


def _no_download(host: object, *_: object, **__: object) -> Any:
    raise RuntimeError(
        f"the build tried to download a file, through {host}. It expects another address or hash than "
        "OpenAI's. If that is intended, put its file in tiktoken's cache (TIKTOKEN_CACHE_DIR) first"
    )
