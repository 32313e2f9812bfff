"""The subject's side of the protocol, shared by the built-in adapters."""

from __future__ import annotations

import array
import gc
import hashlib
import json
import numbers
import os
import pickle
import re
import sys
import time
from pathlib import Path

TYPE_CHECKING = False  # importing `typing` would add a tenth to the start-up time
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import IO, Any

# About this many characters are encoded before their ids are hashed.
_HASHED_TOGETHER = 4000


class Refused(Exception):
    """Raised by an adapter to answer a request with `unsupported`."""


class LoadedTokenizer:
    """A tokenizer with its model. A subclass implements `encoder`, and the methods that its features need."""

    name = ""
    version = ""
    features: tuple[str, ...] = ()
    # What `offsets` counts, if not code points: "utf8" or "utf16".
    offset_unit = ""
    tokenizer: Any = None
    # The version of each library that does its work, by that library's name as a subject.
    backend: dict[str, str] | None = None
    # The split pattern that it was built with, if its pieces are found by a probe that needs one.
    pattern: str | None = None

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        """Returns a function from one text to its ids, with these options."""
        raise NotImplementedError

    def encode_each(self, texts: list[str], special: bool, wrap: bool) -> list[Any]:
        """Returns the ids of each text, or an error entry for a text that fails."""
        return _each(self.encoder(special, wrap), texts)

    def find_failing_texts(
        self, texts: list[str], special: bool, wrap: bool, error: BaseException
    ) -> list[Any]:
        """Encodes the texts one by one, after one call for them all has raised `error`.

        Raises that error again if none of them fails alone.
        """
        results = _each(self.encoder(special, wrap), texts)
        if not any(isinstance(result, dict) for result in results):
            raise error
        return results

    def encode_batch(self, texts: list[str], special: bool, wrap: bool, threads: int) -> list[Any]:
        """Returns the ids of each text from the engine's own batch call. For the feature `batch`."""
        raise NotImplementedError

    def split(self, text: str) -> list[str]:
        """Returns the text's pieces. For the feature `split`."""
        raise NotImplementedError

    def decode(self, ids: list[int]) -> str:
        """Returns the text of these ids, with special tokens kept. For the feature `decode`."""
        raise NotImplementedError

    def definition(self) -> bytes:
        """Returns the tokenizer that was really built, as the content of a model file. For the feature `definition`."""
        raise NotImplementedError

    def decode_without_special(self, ids: list[int]) -> str:
        """Returns the text of these ids, with special tokens left out. For the feature `skip_special`."""
        raise NotImplementedError

    def stream(self, steps: list[list[int]]) -> list[str]:
        """Returns the text that is sent after each step, and one more for the end. For the feature `stream`."""
        raise NotImplementedError

    def offsets(self, text: str, special: bool) -> Any:
        """Returns a start and an end for each of the text's tokens. For the feature `offsets`."""
        raise NotImplementedError


def digest(ids: Iterable[int]) -> str:
    """Returns the hex SHA-256 of the ids as little-endian uint32."""
    if hasattr(ids, "astype"):
        return hashlib.sha256(ids.astype("<u4", order="C", copy=False)).hexdigest()
    packed = array.array("I")
    packed.fromlist(ids if type(ids) is list else list(ids))  # a third quicker than the constructor
    if sys.byteorder == "big":
        packed.byteswap()
    return hashlib.sha256(packed).hexdigest()


def plain_ids(ids: Any) -> Any:
    """Converts an array, an iterator or numpy integers to a new list of ints.

    Anything else is returned unchanged, so that it is reported as malformed.
    """
    if hasattr(ids, "tolist"):
        return ids.tolist()
    if isinstance(ids, (str, dict, set)) or not hasattr(ids, "__iter__"):
        return ids
    return [
        int(item) if not isinstance(item, int) and isinstance(item, numbers.Integral) else item
        for item in ids
    ]


def describe(error: BaseException) -> str:
    """Returns an exception's type and message, cut to 2,000 characters."""
    return f"{type(error).__name__}: {error}"[:2000]


def installed_version(module: Any) -> str:
    """Returns a package's `__version__`, or else the version in the name of the metadata folder beside it."""
    name = module.__name__
    beside = Path(module.__file__).parent.parent.glob(f"{name}-*.dist-info")
    return str(getattr(module, "__version__", "") or "".join(path.stem[len(name) + 1 :] for path in beside))


def release_of(version: str) -> tuple[int, ...]:
    """Returns the numbers that a version starts with: "0.23.3+fork" gives (0, 23, 3). Empty if it has none."""
    start = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, start.group().split("."))) if start else ()


def take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Returns standard input and output for the protocol's use alone.

    From then on, whatever is printed goes to standard error, including the output of native code.
    """
    requests, replies = os.fdopen(os.dup(0), "rb", 1 << 20), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, replies


def serve(load: Callable[[dict[str, Any]], LoadedTokenizer], requests: IO[bytes], replies: IO[bytes]) -> None:
    """Answers requests until the input ends. `load` makes a tokenizer from a load request."""
    # Collect garbage less often: a reply is thousands of new lists, and each collection walks the vocabulary.
    gc.set_threshold(100_000)
    loaded = LoadedTokenizer()
    for line in requests:
        request = json.loads(line)
        try:
            if request["op"] == "load":
                loaded = LoadedTokenizer()  # if this load fails, the previous model must not answer
                loaded = load(request)
                features = [*loaded.features, "digest", "timing"]
                reply: dict[str, Any] = {"name": loaded.name, "version": loaded.version, "features": features}
                for key in ("backend", "offset_unit", "pattern"):
                    if getattr(loaded, key):
                        reply[key] = getattr(loaded, key)
            else:
                reply = _answer(loaded, request)
        except Refused as refusal:
            reply = {"unsupported": str(refusal)}
        except (SystemExit, KeyboardInterrupt):
            raise
        except BaseException as error:  # a Rust panic is not an Exception
            reply = {"error": describe(error)}
        line = json.dumps(reply, separators=(",", ":"), default=_jsonable, check_circular=False).encode()
        replies.write(line + b"\n")
        replies.flush()


def _answer(loaded: LoadedTokenizer, request: dict[str, Any]) -> dict[str, Any]:
    operation = request["op"]
    if operation == "encode":
        return _encode(loaded, request)
    if operation not in loaded.features:
        raise Refused(f"no operation {operation}")
    if operation == "split":
        return {"results": _each(loaded.split, request["texts"])}
    if operation == "decode":
        decode = loaded.decode_without_special if request.get("skip_special") else loaded.decode
        return {"results": _each(decode, request["ids"])}
    if operation == "definition":
        Path(request["path"]).write_bytes(loaded.definition())
        return {}
    if operation == "stream":
        return {"results": _each(loaded.stream, request["steps"])}
    if operation == "offsets":
        return {"results": _each(lambda text: loaded.offsets(text, request["special"]), request["texts"])}
    loaded.tokenizer = pickle.loads(pickle.dumps(loaded.tokenizer))
    return {}


def _encode(loaded: LoadedTokenizer, request: dict[str, Any]) -> dict[str, Any]:
    texts, threads = request["texts"], request.get("threads")
    special, wrap = request.get("special", False), request.get("wrap", False)
    # Ids are hashed a few at a time, while the processor's cache still holds them.
    in_groups = request.get("digest") and not threads
    step = len(texts) * _HASHED_TOGETHER // (sum(map(len, texts)) + 1) + 1 if in_groups else len(texts) + 1
    results, seconds = [], 0.0
    for group in (texts[start : start + step] for start in range(0, len(texts), step)):
        began = time.perf_counter()
        ids = (
            loaded.encode_batch(group, special, wrap, threads)
            if threads
            else loaded.encode_each(group, special, wrap)
        )
        seconds += time.perf_counter() - began
        results += _each(_digest_unless_error, ids) if request.get("digest") else ids
    return {"results": results, "seconds": seconds}


def _digest_unless_error(ids: Any) -> Any:
    return ids if isinstance(ids, dict) else digest(ids)


def _each(function: Callable[[Any], Any], inputs: list[Any]) -> list[Any]:
    """Applies a function to each input. An exception becomes that input's error entry."""
    results = []
    for item in inputs:
        try:
            results.append(function(item))
        except Refused as refusal:
            results.append({"unsupported": str(refusal)})
        except BaseException as error:  # a Rust panic is not an Exception
            results.append({"error": describe(error)})
    return results


def _jsonable(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)
