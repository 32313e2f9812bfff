"""The file formats. A new one is a module beside this file and a row in `FORMATS`."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from equivalence.errors import InexpressibleError, ModelError, suggestion
from equivalence.formats import (
    bpe_cpp,
    rank_files,
    tekken,
    tiktoken_text,
    tokenizer_json,
    ttkb,
    vocab_merges,
    vocab_txt,
)
from equivalence.formats.forms import GGUF, RANK_FILE, SENTENCEPIECE, TEKKEN, TOKENIZER_JSON, Form
from equivalence.formats.gguf import reader as gguf_reader
from equivalence.formats.gguf import writer as gguf_writer
from equivalence.formats.gguf.metadata import MAGIC, has_tensors, read_metadata
from equivalence.formats.merge_modes import as_ranks
from equivalence.formats.sentencepiece import reader as sentencepiece_reader
from equivalence.formats.sentencepiece import writer as sentencepiece_writer
from equivalence.formats.source import Source, Supplement
from equivalence.formats.supplements import special_tokens_of, supplement_of
from equivalence.formats.tokenizer_json.reader import read_source
from equivalence.model import Model

# What a writer returns: the content of each file, and the options that the files need when they are loaded.
Written = tuple[Mapping[Path, bytes], Supplement]


@dataclass(frozen=True)
class Format:
    """How to recognise, read and write one kind of model file.

    A file is recognised by the first of these that any format matches: `claims`, `file_names`, `extensions`,
    `signature`. Names and extensions are given in lower case, and match in any case.
    """

    name: str
    read: Callable[[Source, Supplement], Model]
    # None for a format that is only read.
    write: Callable[[Model, Path], Written] | None = None
    # Whether a file is of this format, whatever its name says. It is called for every file, however large, so
    # it should look at `Source.start` first.
    claims: Callable[[Source], bool] | None = None
    file_names: tuple[str, ...] = ()
    extensions: tuple[str, ...] = ()
    # Whether files of other formats have its name or extension too. Their signatures are then tried first.
    shares_name: bool = False
    # A regex for the start of a file whose name says nothing, such as Llama 3's `tokenizer.model`.
    signature: bytes | None = None
    # Whether `--pattern` and `--special-token` apply to it.
    takes_pattern: bool = False
    takes_special_tokens: bool = True
    # How a subject is given a model in this format, if it can be.
    form: Form | None = None
    # For files that hold much besides the tokenizer: reads the part that holds it. Only that part is hashed.
    tokenizer_part: Callable[[Source], bytes] | None = None


def _write_ranks(serialize: Callable[[Mapping[bytes, int]], bytes]) -> Callable[[Model, Path], Written]:
    def write(model: Model, path: Path) -> Written:
        supplement = supplement_of(model)
        return {path: serialize(as_ranks(model))}, supplement

    return write


def _write_whole(write: Callable[[Model], bytes]) -> Callable[[Model, Path], Written]:
    """The writer for a format whose one file holds the whole model."""
    return lambda model, path: ({path: write(model)}, Supplement())


def _write_pair(model: Model, path: Path) -> Written:
    supplement = supplement_of(model)
    files = zip(vocab_merges.paths_of(path) or (), vocab_merges.serialize(model), strict=True)
    return dict(files), supplement


def _write_bpe(model: Model, path: Path) -> Written:
    supplement = Supplement(special_tokens=special_tokens_of(model))
    return {path: bpe_cpp.serialize(model)}, supplement


def refuse_to_replace_weights(path: Path) -> None:
    """Raises ModelError if `path` is a GGUF with tensors."""
    if has_tensors(path):
        raise ModelError(
            f"{path} holds a model's weights, and only a vocabulary would be written. Name another file."
        )


def _write_gguf(model: Model, path: Path) -> Written:
    refuse_to_replace_weights(path)
    return {path: gguf_writer.write(model)}, Supplement()


def _pair_named_like(source: Source) -> tuple[Path, Path] | None:
    return vocab_merges.paths_of(source.path) if source.path else None


def _is_misnamed_tokenizer_json(source: Source) -> bool:
    """Whether a file that is named like a vocab.json is really a tokenizer.json."""
    return bool(_pair_named_like(source) and re.search(rb'"model"\s*:\s*\{', source.content))


def _is_of_pair(source: Source) -> bool:
    """Whether this is a vocab.json, or the merges that go with one that exists."""
    pair = _pair_named_like(source)
    return bool(pair and pair[0].exists()) and not _is_misnamed_tokenizer_json(source)


FORMATS = (
    Format(
        "sentencepiece",
        sentencepiece_reader.read,
        _write_whole(sentencepiece_writer.write),
        claims=sentencepiece_reader.is_sentencepiece,
        extensions=(".model",),
        shares_name=True,
        takes_special_tokens=False,
        form=SENTENCEPIECE,
    ),
    Format(
        "tekken",
        tekken.read,
        _write_whole(tekken.write),
        claims=tekken.is_tekken,
        file_names=("tekken.json",),
        shares_name=True,
        takes_special_tokens=False,
        form=TEKKEN,
    ),
    Format(
        "vocab.txt",
        vocab_txt.read,
        _write_whole(vocab_txt.write),
        file_names=("vocab.txt",),
        takes_special_tokens=False,
    ),
    Format(
        "vocab.json",
        vocab_merges.read,
        _write_pair,
        claims=_is_of_pair,
        file_names=("vocab.json", "merges.txt"),
        takes_pattern=True,
    ),
    Format(
        "tokenizer.json",
        lambda source, _: read_source(source),
        _write_whole(tokenizer_json.write_exactly),
        claims=_is_misnamed_tokenizer_json,
        extensions=(".json",),
        signature=rb"\s*\{",
        takes_special_tokens=False,
        form=TOKENIZER_JSON,
    ),
    Format(
        "ttkb",
        rank_files.read_binary,
        _write_ranks(ttkb.serialize),
        extensions=(".ttkb",),
        signature=ttkb.MAGIC + b"\x01\0",
        takes_pattern=True,
    ),
    Format(
        "tiktoken",
        rank_files.read_text,
        _write_ranks(tiktoken_text.serialize),
        extensions=(".tiktoken",),
        signature=rb"\s*[A-Za-z0-9+/=]+ \d+\s",
        takes_pattern=True,
        form=RANK_FILE,
    ),
    Format(
        "gguf",
        gguf_reader.read,
        _write_gguf,
        claims=lambda source: bool(re.match(MAGIC + rb"[\0-\3]\0\0", source.head)),
        extensions=(".gguf",),
        takes_special_tokens=False,
        form=GGUF,
        tokenizer_part=lambda source: read_metadata(source).tokenizer_part,
    ),
    Format("bpe", bpe_cpp.read, _write_bpe, extensions=(".bpe",)),
)


def format_named(path: Path) -> Format | None:
    """The format that a file's whole name stands for, or failing that its extension."""
    by_name = (known for known in FORMATS if path.name.lower() in known.file_names)
    by_extension = (known for known in FORMATS if path.suffix.lower() in known.extensions)
    return next(chain(by_name, by_extension), None)


def writer_for(path: Path) -> Callable[[Model, Path], Written]:
    """The writer of the format that `path` names. Raises InexpressibleError if there is none."""
    found = format_named(path)
    if found and found.write:
        return found.write
    endings = _endings(known for known in FORMATS if known.write)
    if found:
        cause = f"the {found.name} format, which can be read but not written."
    else:
        cause = f"no format.{suggestion(path.suffix, endings)}"
    raise InexpressibleError(f"{path} names {cause} Give a file named like one of {', '.join(endings)}.")


def format_to_read(source: Source, path: Path) -> Format:
    """The format of the file at `path`. Raises ModelError if it has none."""
    claiming = (known for known in FORMATS if known.claims and known.claims(source))
    signed = (known for known in FORMATS if known.signature and re.match(known.signature, source.start))
    named = format_named(path)
    if named and named.shares_name:
        named = next(signed, named)
    if found := next(claiming, None) or named or next(signed, None):
        return found
    endings = ", ".join(_endings(FORMATS))
    raise source.error(f"neither its name nor its content is that of a format ({endings}).")


def _endings(formats: Iterable[Format]) -> list[str]:
    return [ending for known in formats for ending in (*known.file_names, *known.extensions)]
