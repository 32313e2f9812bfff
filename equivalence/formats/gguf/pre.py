"""The splits that a GGUF selects by name, in `tokenizer.ggml.pre`. The table itself is `pre.toml`."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from equivalence.model import Dialect, Pattern
from equivalence.model.alphabet import MARKER
from equivalence.model.normalizers import Lowercase, Normalizer, Replace
from equivalence.model.pattern import GPT2
from equivalence.model.pre_tokenizers import Behavior, ByteLevel, PreTokenizer, Split

# Under these names, `<mask>` has `lstrip`.
MASK_STRIPPING_NAMES = ("jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert")
_SPACE_TO_MARKER = Replace(Pattern(" ", Dialect.LITERAL), MARKER)


@dataclass(frozen=True)
class Pre:
    """What one name selects. `pre.toml` explains the flags."""

    name: str
    normalizers: tuple[Normalizer, ...]
    pre_tokenizers: tuple[PreTokenizer, ...]
    flags: frozenset[str]
    # Whether llama.cpp has code for the whole split. Otherwise it compiles regexes for every text.
    by_hand: bool

    @property
    def byte_level(self) -> bool:
        """Whether tokens are spelled in the byte alphabet."""
        return "characters" not in self.flags


@cache
def pre_table() -> Mapping[str, Pre]:
    """Every name, with the better known ones first."""
    document = tomllib.loads(Path(__file__).with_name("pre.toml").read_text(encoding="utf-8"))
    return {
        name: _pre(name, frozenset(flags.split()), split, document["parts"])
        for split in document["split"]
        for flags, names in split["names"].items()
        for name in names.split()
    }


def _pre(name: str, flags: frozenset[str], split: dict[str, Any], parts: Mapping[str, str]) -> Pre:
    def pattern(text: str) -> Pattern:
        return Pattern(_expanded(text, parts))

    normalizers: list[Normalizer] = [_SPACE_TO_MARKER] if "marker" in flags else []
    if split.get("lowercase"):
        normalizers.append(Lowercase())
    normalizers += (Replace(pattern(old), new) for old, new in split.get("replace", ()))
    steps: list[PreTokenizer] = [Split(pattern(text)) for text in split["patterns"]]
    if "cut_after" in split:
        steps.insert(0, Split(pattern(split["cut_after"]), Behavior.MERGED_WITH_PREVIOUS))
    if "characters" not in flags:
        # GPT-2's pattern is spelled as a tokenizer.json spells it, so that the two have no change to list.
        steps[-1:] = [ByteLevel(use_regex=True)] if steps[-1] == Split(GPT2) else [steps[-1], ByteLevel()]
    return Pre(name, tuple(normalizers), tuple(steps), flags, split.get("by_hand", False))


def _expanded(text: str, parts: Mapping[str, str]) -> str:
    return re.sub(r"<(\w+)>", lambda part: _expanded(parts[part[1]], parts), text.replace("\n", ""))
