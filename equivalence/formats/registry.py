"""The file formats. A new one is a module beside this file and a row in `FORMATS`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from equivalence.errors import InexpressibleError, suggestion
from equivalence.formats import bpe_cpp, rank_files, tiktoken_text, tokenizer_json, ttkb, vocab_merges
from equivalence.formats.merge_modes import as_ranks
from equivalence.formats.source import Source, Supplement
from equivalence.formats.supplements import special_tokens_of, supplement_of
from equivalence.formats.tokenizer_json.reader import read_source
from equivalence.model import Model

# The content of each file, and what the files have no place for.
Written = tuple[Mapping[Path, bytes], Supplement]


@dataclass(frozen=True)
class Format:
    name: str
    # A whole file name, or an extension.
    endings: tuple[str, ...]
    read: Callable[[Source, Supplement], Model]
    write: Callable[[Model, Path], Written]
    # How the content starts, for a file whose name says nothing, such as Llama 3's `tokenizer.model`.
    signature: bytes | None = None
    takes_pattern: bool = False
    takes_special_tokens: bool = True


def _write_ranks(serialize: Callable[[Mapping[bytes, int]], bytes]) -> Callable[[Model, Path], Written]:
    def write(model: Model, path: Path) -> Written:
        supplement = supplement_of(model)
        return {path: serialize(as_ranks(model))}, supplement

    return write


def _write_pair(model: Model, path: Path) -> Written:
    supplement = supplement_of(model)
    return dict(
        zip(vocab_merges.paths_of(path) or (), vocab_merges.serialize(model), strict=True)
    ), supplement


def _write_bpe(model: Model, path: Path) -> Written:
    supplement = Supplement(special_tokens=special_tokens_of(model))
    return {path: bpe_cpp.serialize(model)}, supplement


_PAIR = Format("vocab.json", ("vocab.json", "merges.txt"), vocab_merges.read, _write_pair, takes_pattern=True)
FORMATS = (
    _PAIR,
    Format(
        "tokenizer.json",
        (".json",),
        lambda source, _: read_source(source),
        lambda model, path: ({path: tokenizer_json.write_exactly(model)}, Supplement()),
        rb"\s*\{",
        takes_special_tokens=False,
    ),
    Format(
        "ttkb", (".ttkb",), rank_files.read_binary, _write_ranks(ttkb.serialize), ttkb.MAGIC + b"\x01\0", True
    ),
    Format(
        "tiktoken",
        (".tiktoken",),
        rank_files.read_text,
        _write_ranks(tiktoken_text.serialize),
        rb"\s*[A-Za-z0-9+/=]+ \d+\s",
        True,
    ),
    Format("bpe", (".bpe",), bpe_cpp.read, _write_bpe),
)
ENDINGS = [ending for known in FORMATS for ending in known.endings]


def format_named(path: Path) -> Format | None:
    names = {path.name.lower(), path.suffix.lower()}
    return next((known for known in FORMATS if names.intersection(known.endings)), None)


def format_to_write(path: Path) -> Format:
    if found := format_named(path):
        return found
    raise InexpressibleError(
        f"{path} names no format.{suggestion(path.suffix, ENDINGS)} Give a file named like one of "
        f"{', '.join(ENDINGS)}."
    )


def format_to_read(source: Source, path: Path) -> Format:
    if (pair := vocab_merges.paths_of(path)) and not re.search(rb'"model"\s*:\s*\{', source.content):
        if path == pair[0] or pair[0].exists():
            return _PAIR
    elif pair:
        path = path.with_name("tokenizer.json")
    if found := format_named(path):
        return found
    for known in FORMATS:
        if known.signature and re.match(known.signature, source.body):
            return known
    hint = " A SentencePiece model is not read: give its tokenizer.json." if path.suffix == ".model" else ""
    raise source.error(f"neither its name nor its content is that of a format ({', '.join(ENDINGS)}).{hint}")
