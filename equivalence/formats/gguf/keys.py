"""The tokenizer's keys in a GGUF's metadata, each checked for its type."""

import math
from functools import cached_property
from typing import Any

from equivalence.formats.gguf.metadata import TOKENIZER, Metadata, Type
from equivalence.formats.source import MAX_TOKEN_BYTES, Source, quoted
from equivalence.model import EntryType

_TYPES = {kind.value: kind for kind in EntryType}


class Keys:
    """Reads values as llama.cpp does. A key is named without its `tokenizer.ggml.`."""

    def __init__(self, source: Source, metadata: Metadata) -> None:
        self.source = source
        self._values = {key.removeprefix(TOKENIZER): value for key, value in metadata.values.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def text(self, name: str, default: str = "") -> str:
        """A string."""
        content = self._get(name, Type.STRING)
        return default if content is None else str(content.decode(errors="replace"))

    def flag(self, name: str, default: bool) -> bool:
        """A bool."""
        content = self._get(name, Type.BOOL)
        return default if content is None else bool(content)

    def token_id(self, name: str, default: int | None) -> int | None:
        """The id in the key `NAME_token_id`. An id that names no token counts as absent."""
        given = self._get(f"{name}_token_id", Type.UINT32)
        return next((i for i in (given, default) if i is not None and i < len(self.tokens)), None)

    def array(self, name: str, *types: Type) -> list[Any] | None:
        """An array whose elements have one of these types. None if the key is absent."""
        content: list[Any] | None = self._get(name, *types, array=True)
        return content

    @cached_property
    def tokens(self) -> list[str]:
        """The text of each id. An empty token is called `[EMPTY_n]`, as in llama.cpp."""
        stored = self.array("tokens", Type.STRING)
        if not stored:
            raise self.source.error(f"it has no {TOKENIZER}tokens")
        if len(longest := max(stored, key=len)) > MAX_TOKEN_BYTES:
            raise self.source.error(f"{quoted(longest)} is over the limit of {MAX_TOKEN_BYTES:,} bytes")
        tokens = [
            text or f"[EMPTY_{token_id}]" for token_id, text in enumerate(self.decoded("tokens", stored))
        ]
        if len(set(tokens)) < len(tokens):
            first: dict[str, int] = {}
            for token_id, text in enumerate(tokens):
                if (other := first.setdefault(text, token_id)) != token_id:
                    cause = f"{quoted(text)} is token {other} too, on which llama.cpp aborts"
                    self.source.defect(
                        "duplicate-token", f"{TOKENIZER}tokens[{token_id}]", cause, text.encode()
                    )
        return tokens

    @cached_property
    def types(self) -> list[EntryType | None]:
        """The type of each token. None stands for a number that llama.cpp gives no meaning."""
        return list(map(_TYPES.get, self._for_each_token("token_type", EntryType.NORMAL, Type.INT32)))

    @cached_property
    def scores(self) -> list[float]:
        """The score of each token."""
        scores = list(map(float, self._for_each_token("scores", 0, Type.FLOAT32, Type.INT32)))
        for token_id, score in enumerate(scores):
            if not math.isfinite(score):
                raise self.source.error(f"the score is {score}", f"{TOKENIZER}scores[{token_id}]")
        return scores

    def decoded(self, name: str, stored: list[bytes]) -> list[str]:
        """The strings of an array as text. One that is not UTF-8 is a defect."""
        try:
            return list(map(bytes.decode, stored))
        except UnicodeDecodeError:
            texts = [content.decode(errors="replace") for content in stored]
        for index, (text, content) in enumerate(zip(texts, stored, strict=True)):
            if text.encode() != content:
                cause = f"{quoted(content)} is not UTF-8"
                self.source.defect("damaged-entry", f"{TOKENIZER}{name}[{index}]", cause, content)
        return texts

    def _for_each_token(self, name: str, default: int, *types: Type) -> list[Any]:
        items, count = self.array(name, *types), len(self.tokens)
        if items is not None and len(items) < count:
            raise self.source.error(f"it has {len(items):,} values for {count:,} tokens", TOKENIZER + name)
        return [default] * count if items is None else items[:count]

    def _get(self, name: str, *types: Type, array: bool = False) -> Any:
        if name not in self._values:
            return None
        kind, content = self._values[name]
        if kind not in types or isinstance(content, list) != array:
            found, wanted = _type_name(kind, isinstance(content, list)), _type_name(types[0], array)
            key = name if name.startswith("general.") else TOKENIZER + name
            raise self.source.error(f"its type is {found}, and llama.cpp needs {wanted}", key)
        return content


def _type_name(kind: Type, array: bool) -> str:
    return "array of " * array + kind.name.lower()
