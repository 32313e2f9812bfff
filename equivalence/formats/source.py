"""A model file on its way in: its bytes, the limits on it, and how a reader says what is wrong with it."""

import codecs
import hashlib
import re
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from equivalence.errors import ModelError
from equivalence.model import Origin, Pattern

MAX_FILE_BYTES = 128 << 20
MAX_ENTRIES = 1 << 21
MAX_TOKEN_BYTES = 1 << 16
MAX_ID = (1 << 32) - 2  # Both engines keep 2^32 - 1 for "none".
MAX_JSON_VALUES = 4 * MAX_ENTRIES

_STRING_OR_NON_FINITE = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)
_IMPOSTORS = {
    rb"\s*\Z": "it is empty. Download or write it again",
    rb"(?i)\s*<(!doctype|html|\?xml)": "it is a web page, not a model. Download the raw file instead",
    rb"version https://git-lfs": "it is a Git LFS pointer, not the file itself. Run `git lfs pull`",
    rb"\x1f\x8b\x08|PK\x03\x04|\x28\xb5\x2f\xfd": "it is compressed. Unpack it first",
    rb"\xff\xfe|\xfe\xff": "it is UTF-16. Save it as UTF-8",
}


@dataclass(frozen=True)
class Damage:
    """Damage that `load` refuses and `inspect` reads past."""

    kind: str
    message: str
    entry: bytes | None = None


@dataclass(frozen=True)
class Supplement:
    """What the user gives beside a file that has no place for it."""

    pattern: Pattern | None = None
    special_tokens: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Source:
    name: str
    content: bytes = field(repr=False)
    path: Path | None = None
    # A list here collects defects; None makes the first one an error.
    defects: list[Damage] | None = None

    @classmethod
    def open(cls, path: Path, name: str, defects: list[Damage] | None = None) -> "Source":
        try:
            with path.open("rb") as file:
                content = file.read(min(path.stat().st_size or MAX_FILE_BYTES, MAX_FILE_BYTES) + 1)
        except OSError as error:
            raise ModelError(f"Cannot read {name}: {error.strerror}.") from error
        source = cls(name, content, path.absolute(), defects)
        if len(content) > MAX_FILE_BYTES:
            raise source.error(f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        body = source.body
        for signature, cause in _IMPOSTORS.items():
            if re.match(signature, body):
                raise source.error(cause)
        return source

    @property
    def body(self) -> bytes:
        """The content after any byte order mark."""
        return self.content.removeprefix(codecs.BOM_UTF8)

    def origin(self, format_name: str, notes: tuple[str, ...] = ()) -> Origin:
        return Origin(self.path, format_name, hashlib.sha256(self.content).hexdigest(), notes=notes)

    def error(self, cause: str, place: str = "") -> ModelError:
        end = "" if cause.endswith((".", "?")) else "."
        return ModelError(f"{self.name}{place and ', '}{place}: {cause}{end}")

    def defect(self, kind: str, place: str, cause: str, entry: bytes | None = None) -> None:
        if self.defects is None:
            raise self.error(f"{cause}. `equivalence lint` lists every such defect", place)
        self.defects.append(Damage(kind, f"{place}: {cause}", entry))

    def check_count(self, count: int, what: str, place: str = "") -> None:
        if count > MAX_ENTRIES:
            raise self.error(f"{count:,} {what} are over the limit of {MAX_ENTRIES:,}", place)

    def lines(self) -> list[bytes]:
        body = self.body
        self.check_count(max(body.count(b"\n"), body.count(b"\r")), "lines")
        return body.splitlines()

    def json(self, *, python_numbers: bool = False) -> Any:
        """With `python_numbers`, the NaN and Infinity that Python's json module writes are read as null."""
        body = self.body
        if python_numbers:
            body = _STRING_OR_NON_FINITE.sub(lambda match: match[1] or b"null", body)
        if body.count(b",") + body.count(b"[") + body.count(b"{") > MAX_JSON_VALUES:
            raise self.error(f"it holds more than the limit of {MAX_JSON_VALUES:,} JSON values")
        try:
            return msgspec.json.decode(body)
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
