"""Opens a corpus file as a stream of uncompressed bytes. Refuses archives, and pointers such as those of Git LFS."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from equivalence.errors import EquivalenceError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_BYTES = 1 << 20
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")

# zstd's default refuses windows over 128 MiB, and The Pile and Reddit's dumps are written with 2 GiB.
_WINDOW = zstd.DecompressionParameter.window_log_max
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    ".bz2": bz2.BZ2Decompressor,
    ".xz": lzma.LZMADecompressor,
    ".zst": partial(zstd.ZstdDecompressor, options={_WINDOW: _WINDOW.bounds()[1]}),
}
_UNPACK = "Unpack it, and name the files in it"
_NOT_A_CORPUS = {
    rb"(\xef\xbb\xbf)?version https://git-lfs\S+\r?\n(ext-.*\n)*oid ": (
        "a Git LFS pointer, not the file itself. Run `git lfs pull`"
    ),
    rb"/annex/objects/\S+\s*\Z": "a git-annex pointer, not the file itself. Run `git annex get`",
    rb"(?s).{257}ustar(\x00| {2}\x00)": f"a tar archive. {_UNPACK}",
    rb"PK\x03\x04|7z\xbc\xaf\x27\x1c|Rar!\x1a\x07": f"a zip, 7z or rar archive. {_UNPACK}",
    rb"\x04\x22\x4d\x18": "compressed with lz4, which is not implemented. Decompress it",
    rb"\x1f\x8b\x08": "compressed with gzip. Add .gz to its name",
    rb"BZh[1-9]1AY&SY": "compressed with bzip2. Add .bz2 to its name",
    rb"\xfd7zXZ\x00": "compressed with xz. Add .xz to its name",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd. Add .zst to its name",
}


@contextmanager
def opened(path: Path) -> Iterator["io.BufferedReader[Any]"]:
    """Opens a file and decompresses it according to its extension. Any failure to read it is an EquivalenceError."""
    suffix = path.suffix.lower()
    try:
        with io.BufferedReader(path.open("rb", 0), BLOCK_BYTES) as file:
            stream = file
            if suffix in COMPRESSIONS:
                if not file.peek(1):
                    raise EOFError("it is empty")
                _refuse_other_formats(file, path, compressed=True)
                stream = io.BufferedReader(_decompressed(file, suffix), BLOCK_BYTES)
            _refuse_other_formats(stream, path, compressed=False)
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or not what its name says ({error})"
        raise EquivalenceError(f"Cannot read {path}: {cause}.") from error


def text_blocks(stream: IO[bytes], path: Path) -> Iterator[str]:
    """Decodes a stream as UTF-8, one block at a time."""
    decoder, read = codecs.getincrementaldecoder("utf-8")(), 0
    try:
        while block := stream.read(BLOCK_BYTES):
            read += len(block)
            yield decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise undecodable(str(path), read, error) from None


def undecodable(place: str, read: int, error: UnicodeDecodeError) -> EquivalenceError:
    """The error for invalid UTF-8, with its offset. `read` is the offset at which the failed bytes end."""
    offset = read - len(error.object) + error.start
    return EquivalenceError(
        f"{place} is not UTF-8: byte 0x{error.object[error.start]:02X} at offset {offset} ({error.reason}). "
        "Convert the file to UTF-8, or leave it out of the corpus."
    )


def _refuse_other_formats(stream: "io.BufferedReader[Any]", path: Path, *, compressed: bool) -> None:
    """Raises if the stream starts like a file that is no corpus. If it is still `compressed`, only pointers count."""
    head = stream.peek(1)[:1024]
    for signature, what in _NOT_A_CORPUS.items():
        if (not compressed or "pointer" in what) and re.match(signature, head):
            raise EquivalenceError(f"Cannot read {path}: it is {what}.")


def _decompressed(file: IO[bytes], suffix: str) -> Any:
    return gzip.GzipFile(fileobj=file) if suffix == ".gz" else _Concatenated(file, _DECOMPRESSORS[suffix])


class _Concatenated(io.RawIOBase):
    """Reads every compressed stream of a file, one after another.

    `bz2.open` and `lzma.open` stop without an error at a later stream that is damaged or follows padding.
    """

    def __init__(self, file: IO[bytes], start: Callable[[], Any]) -> None:
        self._file, self._start, self._decompressor = file, start, start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            compressed = b""
            if self._decompressor.eof:
                if not (compressed := self._next_stream()):
                    return 0
                self._decompressor = self._start()
            elif self._decompressor.needs_input and not (compressed := self._file.read(1 << 16)):
                raise EOFError("it ends too early")
            if content := self._decompressor.decompress(compressed, len(buffer)):
                buffer[: len(content)] = content
                return len(content)

    def _next_stream(self) -> bytes:
        """The first bytes of the next stream, after any padding. Empty at the end of the file."""
        rest: bytes = self._decompressor.unused_data.lstrip(b"\0")
        while not rest and (block := self._file.read(1 << 16)):
            rest = block.lstrip(b"\0")
        return rest
