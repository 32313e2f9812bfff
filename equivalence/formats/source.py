"""A model file that is being read: its bytes, the limits on its size, and the errors about it."""

import codecs
import hashlib
import io
import re
import reprlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from equivalence.errors import ModelError
from equivalence.model import Origin, Pattern

MAX_FILE_BYTES = 128 << 20
HEAD_BYTES = 2 << 16  # Enough for the first line of a rank file, whatever its token.
MAX_ENTRIES = 1 << 21
MAX_TOKEN_BYTES = 1 << 16
MAX_ID = (1 << 32) - 2  # Both engines keep 2^32 - 1 for "none".
MAX_JSON_VALUES = 4 * MAX_ENTRIES

_STRING_OR_NON_FINITE = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)
# How files start that are often given by mistake, and what to tell the user.
_NOT_MODELS = {
    rb"\s*\Z": "it is empty. Download or write it again",
    rb"(?i)\s*<(!doctype|html|\?xml)": "it is a web page, not a model. Download the raw file instead",
    rb"version https://git-lfs": "it is a Git LFS pointer, not the file itself. Run `git lfs pull`",
    rb"\x1f\x8b\x08|PK\x03\x04|\x28\xb5\x2f\xfd": "it is compressed. Unpack it first",
    rb"\xff\xfe|\xfe\xff": "it is UTF-16. Save it as UTF-8",
}


@dataclass(frozen=True)
class Damage:
    """A defect in a file. `load` refuses the file because of it; `inspect` lists it and reads on."""

    kind: str
    message: str
    entry: bytes | None = None


@dataclass(frozen=True)
class Supplement:
    """The pattern and special tokens that the user gives for a file that holds only a vocabulary."""

    pattern: Pattern | None = None
    special_tokens: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Source:
    """A file's name and bytes. `Source(name, content)` holds bytes that are in memory already.

    `Source.open` reads only the start of a file. A reader then takes the whole of it from `content`, up to
    MAX_FILE_BYTES, or reads just the parts that it needs from `stream`, whatever the file's size.
    """

    name: str
    # The bytes read so far: all of them if `complete`, and otherwise the first HEAD_BYTES.
    head: bytes = field(repr=False)
    path: Path | None = None
    # A list here collects defects; None makes the first one an error.
    defects: list[Damage] | None = None
    complete: bool = True

    @classmethod
    def open(cls, path: Path, name: str, defects: list[Damage] | None = None) -> "Source":
        """Reads the start of a file. Raises ModelError if it is empty, a web page, an archive or the like."""
        source = cls(name, b"", path.absolute(), defects, complete=False)
        if path.is_file():
            with source.stream() as file:
                source = replace(source, head=file.read(HEAD_BYTES), complete=not file.read(1))
        if (
            not source.start.strip()
        ):  # Read all of a pipe now, and of a file that starts with only white space.
            source = replace(source, head=source.content, complete=True)
        for signature, cause in _NOT_MODELS.items():
            if re.match(signature, source.start):
                raise source.error(cause)
        return source

    @contextmanager
    def stream(self) -> Iterator[BinaryIO]:
        """The file, open at its start and seekable. A failure to read it becomes a ModelError."""
        try:
            with io.BytesIO(self.head) if self.complete or not self.path else self.path.open("rb") as file:
                if file.seekable():
                    file.seek(0)  # On macOS, /dev/stdin opens where it was last read.
                yield file
        except OSError as error:
            raise ModelError(f"Cannot read {self.name}: {error.strerror}.") from error

    @cached_property
    def content(self) -> bytes:
        """The whole file. Raises ModelError if it is over MAX_FILE_BYTES."""
        content = self.head
        if self.path and not self.complete:
            with self.stream() as file:
                # A pipe has the size 0.
                content = file.read(min(self.path.stat().st_size or MAX_FILE_BYTES, MAX_FILE_BYTES) + 1)
        if self.path and len(content) > MAX_FILE_BYTES:
            raise self.error(f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        return content

    @property
    def start(self) -> bytes:
        """`head` without any byte order mark."""
        return self.head.removeprefix(codecs.BOM_UTF8)

    @property
    def body(self) -> bytes:
        """`content` without any byte order mark."""
        return self.content.removeprefix(codecs.BOM_UTF8)

    def origin(self, format_name: str, notes: tuple[str, ...] = (), *, part: bytes | None = None) -> Origin:
        """The origin of a model read from this file. Its hash is that of `part`, or else of the whole file."""
        hashed = self.content if part is None else part
        return Origin(self.path, format_name, hashlib.sha256(hashed).hexdigest(), notes=notes)

    def error(self, cause: str, place: str = "") -> ModelError:
        """An error that names this file, and the place in it if one is given."""
        end = "" if cause.endswith((".", "?")) else "."
        return ModelError(f"{self.name}{place and ', '}{place}: {cause}{end}")

    def defect(self, kind: str, place: str, cause: str, entry: bytes | None = None) -> None:
        """Records damage that a reader can skip. Raises ModelError unless defects are being collected."""
        if self.defects is None:
            raise self.error(f"{cause}. `equivalence lint` lists every such defect", place)
        self.defects.append(Damage(kind, f"{place}: {cause}", entry))

    def check_count(self, count: int, what: str, place: str = "") -> None:
        """Raises ModelError if there are more than MAX_ENTRIES of something."""
        if count > MAX_ENTRIES:
            raise self.error(f"{count:,} {what} are over the limit of {MAX_ENTRIES:,}", place)

    def lines(self) -> list[bytes]:
        """The lines of the file, with any kind of line end removed."""
        body = self.body
        self.check_count(max(body.count(b"\n"), body.count(b"\r")), "lines")
        return body.splitlines()

    def json(self, *, python_numbers: bool = False, read_float: Callable[[str], float] | None = None) -> Any:
        """The file as JSON.

        With `python_numbers`, the NaN and Infinity that Python's json writes are read as null. `read_float` reads each
        number that has a fraction or an exponent.
        """
        body = self.body
        if python_numbers:
            body = _STRING_OR_NON_FINITE.sub(lambda match: match[1] or b"null", body)
        if len(body) > MAX_JSON_VALUES and sum(map(body.count, (b",", b"[", b"{"))) > MAX_JSON_VALUES:
            raise self.error(f"it holds more than the limit of {MAX_JSON_VALUES:,} JSON values")
        try:
            return msgspec.json.Decoder(float_hook=read_float).decode(body)
        except RecursionError:
            raise self.error("its JSON is nested too deeply") from None
        except UnicodeDecodeError:
            raise self.error("it is not UTF-8") from None
        except msgspec.DecodeError as error:
            found = re.search(r"\(byte (\d+)\)", str(error))
            end = int(found[1]) if found else len(body) if "truncated" in str(error) else None
            place = "" if end is None else "line " + str(body.count(b"\n", 0, end) + 1)
            raise self.error(f"{error}. Download or write it again", place) from None


def quoted(value: object) -> str:
    """A value from a file, short enough for a message: `b"ab"` is `'ab'`."""
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            value = value.decode()
    if isinstance(value, str | bytes):
        return repr(value[:60]).removeprefix("b") + "..." * (len(value) > 60)
    return reprlib.repr(value)
