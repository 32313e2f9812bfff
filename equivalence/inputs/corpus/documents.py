"""Users' corpora, read as a stream of documents.

A text file is one document, with its line ends and byte order mark as they are. In JSON Lines, JSON and
Parquet each record is one. The kind of a file follows its extension, after any of `.gz`, `.bz2`, `.xz` and `.zst`.
"""

import codecs
import glob
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from equivalence.errors import EquivalenceError
from equivalence.files import File, real_path
from equivalence.inputs.corpus.records import json_lines, json_values, parquet_rows
from equivalence.inputs.corpus.streams import COMPRESSIONS, opened, text_blocks
from equivalence.inputs.derived.cuts import Cuts
from equivalence.model import Model

CHUNK_CHARACTERS = 1 << 20
# The most characters with no safe cut that are held at once.
MAX_UNCUT = 1 << 26
DEFAULT_FIELD = "text"

_KINDS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".jsonlines"), "json lines"),
    ".json": "json",
    ".parquet": "parquet",
}
_RECORDS = {"json lines": json_lines, "json": json_values, "parquet": parquet_rows}


@dataclass(frozen=True)
class Document:
    """A document, or one chunk of a long one."""

    text: str
    file: Path
    # Counted from 1: the line on which the text starts, or the row of a Parquet file.
    line: int
    # True for each chunk but the first.
    continued: bool = False


def corpus_files(specs: Iterable[File], field: str | None = None) -> list[Path]:
    """The files that these paths and globs name, each once. A hidden file is included only if it is named itself."""
    files: dict[Path, Path] = {}
    for spec in map(str, specs):
        try:
            found = _named_by(spec)
        except OSError as error:
            raise EquivalenceError(f"Cannot read {error.filename}: {error.strerror}.") from error
        if not found:
            raise EquivalenceError(f"No file matches the corpus {spec!r}. Give a file, a folder or a glob.")
        for file in found:
            files.setdefault(real_path(file), file)
    if field is not None and all(file_kind(file) == "text" for file in files.values()):
        raise EquivalenceError(
            f"The field {field!r} was asked for, but no file of the corpus is .jsonl, .ndjson, .json or .parquet."
        )
    return list(files.values())


def _named_by(spec: str) -> list[Path]:
    """The files that one path or glob names. Raises OSError if a folder on the way cannot be read."""
    # Path.expanduser raises if a name starts with `~` and no user has that name.
    pattern = glob.escape(spec) if Path(spec).exists() else os.path.expanduser(Path(spec))  # noqa: PTH111
    # Path.glob takes no absolute pattern, and its wildcards match hidden files.
    matches = glob.glob(pattern, recursive=True)  # noqa: PTH207
    _check_searched_folders(pattern)
    entered: set[Path] = set()
    return [file for match in sorted(matches) for file in _within(Path(match), entered)]


def _check_searched_folders(pattern: str) -> None:
    """Raises if a wildcard has to list a folder that cannot be read. `glob` would skip it without an error."""
    parts = Path(pattern).parts
    for end, part in enumerate(parts):
        if re.search("[*?[]", part):
            above = Path(*parts[: end + (part == "**")])
            for folder in glob.glob(f"{above}/", recursive=True):  # noqa: PTH207
                list(Path(folder).iterdir())


def _within(path: Path, entered: set[Path]) -> Iterator[Path]:
    """The file itself, or the files under a folder. `entered` holds the folders seen so far, so links cannot loop."""
    if not path.is_dir():
        yield path
        return
    if (folder := real_path(path)) in entered:
        return
    entered.add(folder)
    for child in sorted(path.iterdir()):
        # A link to a folder above this one would bring in files that were not named.
        if not child.name.startswith(".") and not folder.is_relative_to(real_path(child)):
            yield from _within(child, entered)


def read_documents(
    path: Path,
    model: Model,
    *,
    field: str | None = None,
    size: int = CHUNK_CHARACTERS,
    others: Iterable[Model] = (),
) -> Iterator[Document]:
    """Yields a file's documents. One of over `size` characters comes in chunks.

    They are cut where the tokens cannot change, under `model` or under the `others` that it is compared with.
    """
    cuts, kind, field = Cuts(model, others), file_kind(path), DEFAULT_FIELD if field is None else field
    with opened(path) as stream:
        if kind == "text":
            _refuse_records_as_text(stream.peek(1), path, field)
            line = 1
            for index, chunk in enumerate(_chunks(text_blocks(stream, path), cuts, size, str(path))):
                yield Document(chunk, path, line, index > 0)
                line += chunk.count("\n")
            return
        for line, text in _RECORDS[kind](stream, path, field):
            chunks = [text] if len(text) <= size else _chunks([text], cuts, size, f"{path}, line {line}")
            yield from (Document(chunk, path, line, index > 0) for index, chunk in enumerate(chunks))


def file_kind(path: Path) -> str:
    """How a file is read, going by its name: "text", "json lines", "json" or "parquet"."""
    return _KINDS.get(_extension(path), "text")


def _extension(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def _refuse_records_as_text(head: bytes, path: Path, field: str) -> None:
    """Raises if a file that is about to be read as text starts as JSON Lines with that field, or as Parquet."""
    if _extension(path) == ".txt":
        return
    if head.startswith(b"PAR1\x15"):
        raise EquivalenceError(f"{path} is a Parquet file. End its name in .parquet.")
    first_line = head.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")[0]
    key = re.escape(json.dumps(field, ensure_ascii=False).encode(errors="replace"))
    if re.match(rb'\{\s*"', first_line) and re.search(key + rb'\s*:\s*"', first_line):
        raise EquivalenceError(
            f"{path} starts like JSON Lines with the field {field!r}, but its name does not say so. End the name "
            "in .jsonl to compare the records, or in .txt to compare the JSON itself as text."
        )


def _chunks(blocks: Iterable[str], cuts: Cuts, size: int, place: str) -> Iterator[str]:
    """Cuts one document into chunks of at least `size` characters. `place` names the document in an error."""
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
