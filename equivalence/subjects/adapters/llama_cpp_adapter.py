"""The adapter for llama.cpp. It calls the libllama that the command line names, through ctypes."""

from __future__ import annotations

import codecs
import ctypes
import os
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int32, c_void_p
from functools import lru_cache
from pathlib import Path

from .serve import LoadedTokenizer, Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _Parameters(ctypes.Structure):
    """Room for `llama_model_params`, which is passed by value and has another layout in each year's builds."""

    _fields_ = (("words", ctypes.c_uint64 * 32),)


_LogCallback = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)
_LOG_ERROR = 4
_VOCABULARY_BPE = 2
_BAD_BYTE = re.compile("[\udc80-\udcff]")
# The result and the arguments of each function that is called.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "llama_log_set": (None, _LogCallback, c_void_p),
    "llama_model_default_params": (_Parameters,),
    "llama_model_load_from_file": (c_void_p, c_char_p, _Parameters),
    "llama_model_free": (None, c_void_p),
    # The builds that have this one pass a vocabulary, not a model, to those below.
    "llama_model_get_vocab": (c_void_p, c_void_p),
    "llama_vocab_type": (c_int, c_void_p),
    "llama_tokenize": (c_int32, c_void_p, c_char_p, c_int32, POINTER(c_int32), c_int32, c_bool, c_bool),
    "llama_detokenize": (c_int32, c_void_p, POINTER(c_int32), c_int32, c_char_p, c_int32, c_bool, c_bool),
    "llama_token_to_piece": (c_int32, c_void_p, c_int32, c_char_p, c_int32, c_int32, c_bool),
}


class UnknownInterface(Exception):
    """The library is not a build of libllama that this adapter knows how to call."""


def vocab_only_offset(defaults: bytes) -> int:
    """Returns where `vocab_only` is, given the bytes of the default `llama_model_params`.

    In every known build the struct ends with four null pointers and then its bools. `vocab_only` is the first of
    those and is false, while a later one is true. Raises UnknownInterface for any other layout.
    """
    for offset in (56, 64, 72):
        pointers, bools = defaults[offset - 32 : offset], defaults[offset : offset + 4]
        if not any(pointers) and not bools[0] and max(bools) == 1:
            return offset
    raise UnknownInterface("its llama_model_params has a layout that is not known here")


class _Library:
    """libllama, with one model at a time."""

    def __init__(self, path: str) -> None:
        self.c = ctypes.CDLL(path)
        for name, (result, *arguments) in _FUNCTIONS.items():
            if not hasattr(self.c, name):
                raise UnknownInterface(f"{path} has no {name}. Use a build of llama.cpp from 2025 or later")
            function = getattr(self.c, name)
            function.restype, function.argtypes = result, arguments
        self.version = self._version(Path(path))
        self._errors: list[str] = []
        self._callback = _LogCallback(self._log)  # Kept here, since the library does not keep it alive.
        self.c.llama_log_set(self._callback, None)
        self._parameters = self.c.llama_model_default_params()
        self._parameters.words[vocab_only_offset(bytes(self._parameters)) // 8] |= 1
        self._model = None

    def load(self, path: str) -> int:
        """Loads a file's tokenizer in place of the last one, and returns the pointer to it."""
        if self._model:
            self.c.llama_model_free(self._model)
        self._errors.clear()
        self._model = self.c.llama_model_load_from_file(os.fsencode(path), self._parameters)
        if self._model:
            return int(self.c.llama_model_get_vocab(self._model))
        reason = self._errors[0] if self._errors else "it gives no reason"
        unknown = re.search("unknown (pre-tokenizer type|tokenizer): .*", reason)
        if unknown:
            raise Refused(f"llama.cpp {self.version} is too old for this file ({unknown[0]})")
        raise RuntimeError(f"llama.cpp {self.version} cannot load {path}: {reason}")

    def _log(self, level: int, text: bytes, _: object) -> None:
        if level == _LOG_ERROR:
            self._errors.append(text.decode(errors="replace").strip())

    def _version(self, path: Path) -> str:
        """The library's own version, or else the build number of its conda package, or else its commit."""
        packages = (path.parent.parent / "conda-meta").glob("llama.cpp-*.json")
        build = "".join("b" + package.name.split("-")[1] for package in packages)
        return self._text("llama_version") or build or self._text("ggml_commit")

    def _text(self, name: str) -> str:
        """What a function without arguments returns. Empty if this build lacks the function."""
        if not hasattr(self.c, name):
            return ""
        function = getattr(self.c, name)
        function.restype = c_char_p
        return str(function().decode(errors="replace"))


class LlamaCpp(LoadedTokenizer):
    """One GGUF's tokenizer. `special` is llama.cpp's `parse_special`, and `wrap` its `add_special`."""

    name = "llama.cpp"

    def __init__(self, library: _Library, path: str, costly_texts: bool) -> None:
        self.features = (
            "special",
            "wrap",
            "decode",
            "skip_special",
            "stream",
            *["costly_texts"] * costly_texts,
        )
        self.version = library.version
        self._c = library.c
        self._vocabulary = library.load(path)
        self._ids = (c_int32 * 1024)()
        # llama.cpp gives bytes, valid or not. They are read as the model's own engine reads them: tokenizers gives
        # a U+FFFD for each broken sequence, and sentencepiece one for each bad byte.
        is_bpe = self._c.llama_vocab_type(self._vocabulary) == _VOCABULARY_BPE
        self._errors = "replace" if is_bpe else "surrogateescape"

    def encoder(self, special: bool, wrap: bool) -> Callable[[str], Any]:
        tokenize, vocabulary = self._c.llama_tokenize, self._vocabulary

        def encode(text: str) -> Any:
            content = text.encode()
            # There is nearly always room, so that a long text is not encoded twice.
            count = -2 * len(content) - 8
            while count < 0:
                if -count > len(self._ids):
                    self._ids = (c_int32 * -count)()
                count = tokenize(vocabulary, content, len(content), self._ids, len(self._ids), wrap, special)
            return self._ids[:count]

        return encode

    def encode_each(self, texts: list[str], special: bool, wrap: bool) -> list[Any]:
        return _worker().submit(super().encode_each, texts, special, wrap).result()

    def decode(self, ids: list[int]) -> str:
        return self._detokenize(ids, special=True)

    def decode_without_special(self, ids: list[int]) -> str:
        return self._detokenize(ids, special=False)

    def stream(self, steps: list[list[int]]) -> list[str]:
        """Joins the pieces and holds back an unfinished character, as llama.cpp's server does while it generates."""
        reader = codecs.getincrementaldecoder("utf-8")(self._errors)
        texts = [reader.decode(b"".join(map(self._piece, step))) for step in steps]
        return [_BAD_BYTE.sub("\ufffd", text) for text in (*texts, reader.decode(b"", final=True))]

    def _piece(self, token_id: int) -> bytes:
        return _filled(
            lambda out: self._c.llama_token_to_piece(self._vocabulary, token_id, out, len(out), 0, True)
        )

    def _detokenize(self, ids: list[int], special: bool) -> str:
        array, detokenize = (c_int32 * len(ids))(*ids), self._c.llama_detokenize
        content = _filled(
            lambda out: detokenize(self._vocabulary, array, len(ids), out, len(out), False, special)
        )
        return _BAD_BYTE.sub("\ufffd", content.decode(errors=self._errors))


def _filled(write: Callable[[Any], int]) -> bytes:
    """Returns the bytes that `write` puts in a buffer. It returns their number, or minus the room that it needs."""
    size = -256
    while size < 0:
        buffer = ctypes.create_string_buffer(-size)
        size = write(buffer)
    return buffer.raw[:size]


@lru_cache(maxsize=1)
def _worker() -> ThreadPoolExecutor:
    """The thread that encodes, with the stack that Linux gives by default.

    The main thread's stack starts at a random offset, so a text near the limit would crash only some of the time.
    """
    threading.stack_size(8 << 20)
    return ThreadPoolExecutor(1)


@lru_cache(maxsize=1)
def _library() -> _Library:
    # Without this, a failed assertion starts a debugger, which takes long enough to look like a hang.
    os.environ["GGML_NO_BACKTRACE"] = "1"
    return _Library(sys.argv[3])


def load(request: dict[str, Any]) -> LoadedTokenizer:
    """Loads the request's GGUF, without its tensors."""
    return LlamaCpp(_library(), request["gguf"], request["runs_regexes"])
