"""A corpus as a stream of tasks of about equal size. A task carries its text, so a worker reads no file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from equivalence.errors import EquivalenceError
from equivalence.files import file_sha256
from equivalence.inputs.corpus import CHUNK_CHARACTERS, corpus_files, file_kind, read_documents
from equivalence.model import Model
from equivalence.run.options import Options

# A task is never cut short, so under a budget they are small.
_BUDGET_CHARACTERS = 1 << 15
# What an empty text or an empty file adds to the size of a task.
_OVERHEAD_CHARACTERS = 64


class Chunk(NamedTuple):
    text: str
    line: int
    # Its number within the file.
    document: int
    continued: bool
    # False if another shard compares it, and this one needs it only for the file's digest.
    compared: bool


@dataclass
class Part:
    """Consecutive chunks of one file."""

    file: int
    sha256: str
    # A record is one line, whatever its text holds.
    has_lines: bool
    digested: bool
    chunks: list[Chunk] = field(default_factory=list)
    # How many chunks of the file have been read when this part ends.
    read: int = 0
    last: bool = False


def readable_files(options: Options) -> list[Path]:
    files = corpus_files(options.corpus, options.field)
    for path in files:
        if not path.is_file():
            raise EquivalenceError(
                f"{path} is not a regular file. A corpus is read twice: save it to a file."
            )
        if not os.access(path, os.R_OK):
            raise EquivalenceError(f"Cannot read {path}: Permission denied.")
    return files


def task_characters(options: Options) -> int:
    return _BUDGET_CHARACTERS if options.budget else CHUNK_CHARACTERS


def read_tasks(
    files: Sequence[Path], models: Sequence[Model], options: Options, first_file: int, skipped: int
) -> Iterator[list[Part]]:
    """Yields the tasks, starting after the first `skipped` chunks of the file numbered `first_file`.

    Shards take documents in turn, and the shard that has a file's first document records the file's digest.
    Stored digests are of whole files, so with `--digests` that shard takes the whole file.
    """
    shard, shards = options.shard or (1, 1)
    limit, task, size = task_characters(options), list[Part](), 0
    for number, path in enumerate(files[first_file:], first_file):
        sha256, has_lines = file_sha256(path), file_kind(path) == "text"
        stamp, owned = _stamp(path), number % shards == shard - 1
        whole = has_lines or options.digests
        documents = (
            read_documents(path, models[0], field=options.field, size=limit, others=models[1:])
            if owned or not whole
            else ()
        )
        task.append(part := Part(number, sha256, has_lines, owned))
        document = -1
        for read, chunk in enumerate(documents):
            document += not chunk.continued
            compared = bool(whole) or (number + document) % shards == shard - 1
            if (number == first_file and read < skipped) or not (compared or owned):
                continue
            if size >= limit:
                part.read = read
                yield task
                task, size = [part := Part(number, sha256, has_lines, owned)], 0
            part.chunks.append(Chunk(chunk.text, chunk.line, document, chunk.continued, compared))
            size += len(chunk.text) + _OVERHEAD_CHARACTERS
        if _stamp(path) != stamp:
            raise EquivalenceError(
                f"{path} changed while it was being read. Check a copy that stays as it is."
            )
        part.last, size = True, size + _OVERHEAD_CHARACTERS
        if size >= limit:
            yield task
            task, size = [], 0
    if task:
        yield task


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None
