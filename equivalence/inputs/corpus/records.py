"""Reads the records of JSON Lines, JSON and Parquet files. Each reader yields a record's line number and its text."""

import json
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from equivalence.errors import EquivalenceError, suggestion
from equivalence.inputs.corpus.streams import BLOCK_BYTES, COMPRESSIONS, text_blocks, undecodable

# The size limit of one record: in bytes for JSON Lines, and in characters for JSON.
MAX_RECORD = 1 << 26

_AS_TEXT = " To compare the JSON itself as text, end the file's name in .txt."
_BLANKS = re.compile("[ \t\r\n\ufeff]*")
_DECODER = json.JSONDecoder()
# A value that is cut short fails within this many characters of the cut, as `\ud83d\ude0` does.
_LONGEST_LEXEME = 16


def json_lines(stream: IO[bytes], path: Path, field: str) -> Iterator[tuple[int, str]]:
    """Reads a file with one object on each line. Blank lines are skipped."""
    read = 0
    for line, content in enumerate(iter(partial(stream.readline, MAX_RECORD + 1), b""), 1):
        place, read = f"{path}, line {line}", read + len(content)
        if len(content) > MAX_RECORD:
            raise EquivalenceError(f"{place} is longer than {MAX_RECORD:,} bytes. Divide that document.")
        try:
            source = content.decode("utf-8-sig")
            if not source or source.isspace():
                continue
            record = json.loads(source)
        except UnicodeDecodeError as error:
            raise undecodable(place, read, error) from None
        except (ValueError, RecursionError) as error:
            cause = (
                f"{error.msg} at column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
            )
            raise EquivalenceError(
                f"{place} is not JSON ({cause}). Each line must hold one whole object."
            ) from None
        yield line, _field_of(record, field, place)


def json_values(stream: IO[bytes], path: Path, field: str) -> Iterator[tuple[int, str]]:
    """Reads one array of objects or strings, or a sequence of objects, however it is broken into lines."""
    scanner = _Scanner(text_blocks(stream, path), path)
    if not scanner.takes("["):
        while scanner.peek():
            line, record = scanner.value()
            yield line, _field_of(record, field, f"{path}, line {line}", _AS_TEXT)
        return
    count = 0
    while not scanner.takes("]"):
        if count and not scanner.takes(","):
            raise scanner.error("Expecting ',' or ']'")
        count += 1
        line, item = scanner.value()
        place = f"{path}, line {line}, item {count}"
        yield line, item if isinstance(item, str) else _field_of(item, field, place, _AS_TEXT)
    if scanner.peek():
        raise scanner.error("More follows the array")


class _Scanner:
    """Reads JSON values one after another, keeping little more than one of them in memory."""

    def __init__(self, blocks: Iterator[str], path: Path) -> None:
        self._blocks, self._path = blocks, path
        self._held, self._at, self._line = "", 0, 1

    def peek(self) -> str:
        """Skips whitespace and returns the next character, or the empty string at the end of the file."""
        while True:
            if blanks := _BLANKS.match(self._held, self._at):
                self._move_to(blanks.end())
            if self._at < len(self._held) or not self._read_more():
                return self._held[self._at : self._at + 1]

    def takes(self, character: str) -> bool:
        """Consumes the next character if it is this one, and says whether it was."""
        found = self.peek() == character
        self._at += found
        return found

    def value(self) -> tuple[int, object]:
        """Consumes the next value. Returns the line on which it starts, and the value."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._held, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or len(self._held) - error.pos < _LONGEST_LEXEME
                if not (is_cut and self._read_more()):
                    self._move_to(error.pos)
                    raise self.error(error.msg.removesuffix(" at").removesuffix(" starting")) from None
            except (ValueError, RecursionError) as error:
                raise self.error(str(error)) from None
            else:
                line = self._line
                self._move_to(end)
                return line, value

    def error(self, cause: str) -> EquivalenceError:
        """The error for invalid JSON at the current line."""
        return EquivalenceError(f"{self._path}, line {self._line} is not JSON ({cause}).{_AS_TEXT}")

    def _move_to(self, position: int) -> None:
        self._line += self._held.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        """Reads more text, and says whether there was any.

        It at least doubles the unparsed text, so that a long value is parsed only a few times.
        """
        parts = [self._held[self._at :]]
        before = size = len(parts[0])
        if before > MAX_RECORD:
            raise EquivalenceError(
                f"{self._path}, line {self._line} starts a value of more than {MAX_RECORD:,} characters. "
                "Divide it into records."
            )
        for block in self._blocks:
            parts.append(block)
            size += len(block)
            if size > min(2 * before, MAX_RECORD):
                break
        if size > before:
            self._held, self._at = "".join(parts), 0
        return size > before


def parquet_rows(stream: IO[bytes], path: Path, field: str) -> Iterator[tuple[int, str]]:
    """Reads one column of a Parquet file. A row's number serves as its line."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise EquivalenceError(
            f"Reading {path} needs pyarrow: pip install 'tokenizer-equivalence[parquet]'."
        ) from None
    with ExitStack() as stack:
        if path.suffix.lower() in COMPRESSIONS:
            # Parquet is read by seeking, and each seek in a compressed file would decompress it from the start.
            compressed, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(compressed, stream)
        row = 0
        try:
            table = pyarrow.parquet.ParquetFile(stream, buffer_size=BLOCK_BYTES, pre_buffer=False)
            _require(field, table.schema_arrow.names, str(path))
            for batch in table.iter_batches(256, columns=[field], use_threads=False):
                for value in batch.column(0):
                    row += 1
                    yield row, _text(value.as_py(), field, f"{path}, row {row}")
        except UnicodeDecodeError as error:
            raise undecodable(f"{path}, row {row}", len(error.object), error) from None
        except pyarrow.ArrowException as error:
            raise EquivalenceError(f"Cannot read {path} as Parquet: {error}") from error


def _field_of(record: object, field: str, place: str, advice: str = "") -> str:
    if not isinstance(record, dict):
        raise EquivalenceError(f"{place} is not a JSON object, such as {json.dumps({field: '...'})}.{advice}")
    _require(field, record, place, advice)
    return _text(record[field], field, place)


def _require(field: str, fields: Collection[str], place: str, advice: str = "") -> None:
    if field not in fields:
        raise EquivalenceError(
            f"{place} has no field {field!r}.{suggestion(field, fields)} "
            f"Pass --field with one of: {', '.join(map(repr, list(fields)[:20])) or 'none'}.{advice}"
        )


def _text(value: object, field: str, place: str) -> str:
    if not isinstance(value, str):
        found = "null" if value is None else f"of type {type(value).__name__}"
        raise EquivalenceError(
            f"{place}: the field {field!r} is {found}. It must be a string in every record."
        )
    return value
