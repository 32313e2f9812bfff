"""Users' corpora, read as a stream of documents.

A text file is one document, with its line ends and byte order mark as they are. In JSON Lines and Parquet
each record is one. The kind of a file follows its extension, after any of `.gz`, `.bz2`, `.xz` and `.zst`.
"""

import codecs
import glob
import json
import lzma
import shutil
import sys
import tempfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import IO

from equivalence.errors import EquivalenceError, suggestion
from equivalence.inputs.cuts import Cuts
from equivalence.model import Model

CHUNK_CHARACTERS = 1 << 20
# The longest stretch that is held at once: characters with no safe cut, or bytes of one JSON line.
MAX_UNCUT = 1 << 26
DEFAULT_FIELD = "text"

_BLOCK_BYTES = 1 << 20
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_DECOMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": _ZSTD}


@dataclass(frozen=True)
class Document:
    """A document, or one chunk of a long one."""

    text: str
    file: Path
    # Counted from 1: the line on which the text starts, or the row of a Parquet file.
    line: int
    # True for each chunk but the first.
    continued: bool = False


def corpus_files(specs: Iterable[str | PathLike[str]], field: str | None = None) -> list[Path]:
    """The files that files, folders and globs name, each once. Hidden ones count only when named."""
    files: dict[Path, Path] = {}
    for spec in map(str, specs):
        pattern = glob.escape(spec) if Path(spec).exists() else str(Path(spec).expanduser())
        # Path.glob takes no absolute pattern, and its wildcards match hidden files.
        matches = glob.glob(pattern, recursive=True)  # noqa: PTH207
        found = [file for match in sorted(matches) for file in _within(Path(match))]
        if not found:
            raise EquivalenceError(f"No file matches the corpus {spec!r}. Give a file, a folder or a glob.")
        for file in found:
            files.setdefault(file.resolve(), file)
    if field is not None and all(file_kind(file, field) == "text" for file in files.values()):
        raise EquivalenceError(
            f"The field {field!r} was asked for, but no file of the corpus is .jsonl, .ndjson, .json or .parquet."
        )
    return list(files.values())


def _within(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    try:
        children = sorted(path.iterdir())
    except OSError as error:
        raise EquivalenceError(f"Cannot read {path}: {error.strerror}.") from error
    for child in children:
        # A link to a folder that holds it would be followed for ever.
        if not child.name.startswith(".") and not path.resolve().is_relative_to(child.resolve()):
            yield from _within(child)


def read_documents(
    path: Path, model: Model, *, field: str | None = None, size: int = CHUNK_CHARACTERS
) -> Iterator[Document]:
    """A document of more than `size` characters comes in chunks, cut where `model`'s tokens cannot change."""
    cuts, kind = Cuts(model), file_kind(path, field)
    with _opened(path) as stream:
        if kind == "text":
            line = 1
            for index, chunk in enumerate(_chunks(_text_blocks(stream, path), cuts, size, str(path))):
                yield Document(chunk, path, line, index > 0)
                line += chunk.count("\n")
            return
        records = _parquet_rows if kind == "parquet" else _json_lines
        for line, text in records(stream, path, DEFAULT_FIELD if field is None else field):
            chunks = [text] if len(text) <= size else _chunks([text], cuts, size, f"{path}, line {line}")
            yield from (Document(chunk, path, line, index > 0) for index, chunk in enumerate(chunks))


def file_kind(path: Path, field: str | None) -> str:
    """A `.json` file may be a sample of text or, as in many data sets, JSON Lines. A field says which."""
    suffix = (path.with_suffix("") if path.suffix.lower() in _DECOMPRESSORS else path).suffix.lower()
    if suffix in (".jsonl", ".ndjson") or (suffix == ".json" and field is not None):
        return "json lines"
    return "parquet" if suffix == ".parquet" else "text"


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    name = _DECOMPRESSORS.get(path.suffix.lower())
    damaged = (OSError, EOFError, zlib.error, lzma.LZMAError, import_module(_ZSTD).ZstdError)
    try:
        with import_module(name).open(path, "rb") if name else path.open("rb") as stream:
            yield stream
    except damaged as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or not what its name says ({error})"
        raise EquivalenceError(f"Cannot read {path}: {cause}.") from error


def _chunks(blocks: Iterable[str], cuts: Cuts, size: int, place: str) -> Iterator[str]:
    held: list[str] = []
    for stretch, ends in cuts.chunks(blocks, size):
        held.append(stretch)
        if sum(map(len, held)) > MAX_UNCUT:
            raise EquivalenceError(
                f"{place} has more than {MAX_UNCUT:,} characters in a row with no place where a cut is sure to "
                "leave this model's tokens unchanged. Divide it into documents: smaller files, or JSON Lines."
            )
        if ends:
            yield "".join(held)
            held = []
    if any(held):
        yield "".join(held)


def _text_blocks(stream: IO[bytes], path: Path) -> Iterator[str]:
    decoder, read = codecs.getincrementaldecoder("utf-8")(), 0
    try:
        while block := stream.read(_BLOCK_BYTES):
            read += len(block)
            yield decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise _undecodable(str(path), read, error) from None


def _undecodable(place: str, read: int, error: UnicodeDecodeError) -> EquivalenceError:
    """The bytes that were being decoded end at offset `read`."""
    offset = read - len(error.object) + error.start
    return EquivalenceError(
        f"{place} is not UTF-8: byte 0x{error.object[error.start]:02X} at offset {offset} ({error.reason}). "
        "Convert the file to UTF-8, or leave it out of the corpus."
    )


def _json_lines(stream: IO[bytes], path: Path, field: str) -> Iterator[tuple[int, str]]:
    read = 0
    for line, content in enumerate(iter(partial(stream.readline, MAX_UNCUT + 1), b""), 1):
        place, read = f"{path}, line {line}", read + len(content)
        if len(content) > MAX_UNCUT:
            raise EquivalenceError(f"{place} is longer than {MAX_UNCUT:,} bytes. Divide that document.")
        try:
            source = content.decode("utf-8-sig")
            if not source or source.isspace():
                continue
            record = json.loads(source)
        except UnicodeDecodeError as error:
            raise _undecodable(place, read, error) from None
        except (ValueError, RecursionError) as error:
            cause = (
                f"{error.msg} at column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
            )
            raise EquivalenceError(
                f"{place} is not JSON ({cause}). Each line must hold one whole object."
            ) from None
        if not isinstance(record, dict):
            raise EquivalenceError(f"{place} is not a JSON object, such as {json.dumps({field: '...'})}.")
        _require(field, record, place)
        yield line, _text(record[field], field, place)


def _parquet_rows(stream: IO[bytes], path: Path, field: str) -> Iterator[tuple[int, str]]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise EquivalenceError(
            f"Reading {path} needs pyarrow: pip install 'tokenizer-equivalence[parquet]'."
        ) from None
    with ExitStack() as stack:
        if path.suffix.lower() in _DECOMPRESSORS:
            # Parquet is read from its end and by jumps, and each jump would decompress from the start.
            compressed, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(compressed, stream)
        row = 0
        try:
            table = pyarrow.parquet.ParquetFile(stream, buffer_size=_BLOCK_BYTES, pre_buffer=False)
            _require(field, table.schema_arrow.names, str(path))
            for batch in table.iter_batches(256, columns=[field], use_threads=False):
                for value in batch.column(0):
                    row += 1
                    yield row, _text(value.as_py(), field, f"{path}, row {row}")
        except UnicodeDecodeError as error:
            raise _undecodable(f"{path}, row {row}", len(error.object), error) from None
        except pyarrow.ArrowException as error:
            raise EquivalenceError(f"Cannot read {path} as Parquet: {error}") from error


def _require(field: str, fields: Collection[str], place: str) -> None:
    if field not in fields:
        raise EquivalenceError(
            f"{place} has no field {field!r}.{suggestion(field, fields)} "
            f"Pass --field with one of: {', '.join(map(repr, list(fields)[:20])) or 'none'}."
        )


def _text(value: object, field: str, place: str) -> str:
    if not isinstance(value, str):
        found = "null" if value is None else f"of type {type(value).__name__}"
        raise EquivalenceError(
            f"{place}: the field {field!r} is {found}. It must be a string in every record."
        )
    return value
