"""A file's ids as one SHA-256, and the digests of an earlier report.

The ids of each document follow the mark FFFFFFFF, all as little-endian uint32. Starting from 32 zero bytes,
the digest is replaced by the SHA-256 of itself and the next 4,096 numbers, and lastly of itself and what is
left. Unlike the state of one long hash, that can be saved when a run is interrupted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np

from equivalence.core.answer import Failure
from equivalence.corpus.tasks import Chunk
from equivalence.errors import EquivalenceError
from equivalence.fast.jit import Array
from equivalence.files import file_sha256
from equivalence.formats.fingerprint import fingerprint
from equivalence.inputs.corpus import DEFAULT_FIELD, file_kind
from equivalence.model import Model
from equivalence.report.records import CorpusDigest
from equivalence.report.store import read_report

_MARK = np.array([0xFFFFFFFF], np.uint32)
_BLOCK_BYTES = 4 * 4096


def id_stream(chunks: Sequence[Chunk], outputs: Sequence[Array | Failure]) -> Array | None:
    """The chunks' ids end to end, with the mark before each document. None if some chunk has no ids."""
    arrays = [_MARK[:0]]
    for chunk, ids in zip(chunks, outputs, strict=True):
        if isinstance(ids, Failure):
            return None
        arrays += (ids,) if chunk.continued else (_MARK, ids)
    return np.concatenate(arrays)


@dataclass
class IdsDigest:
    """The digest of one file, as far as it has been read."""

    # How many ids and marks it has taken.
    numbers: int = 0
    # False once some chunk had no ids.
    whole: bool = True
    _chain: bytes = bytes(32)
    _rest: bytes = b""

    def update(self, stream: Array | None) -> None:
        if stream is None:
            self.whole = False
            return
        self.numbers += len(stream)
        data = self._rest + stream.astype("<u4", copy=False).data
        end = len(data) - len(data) % _BLOCK_BYTES
        for start in range(0, end, _BLOCK_BYTES):
            self._chain = sha256(self._chain + data[start : start + _BLOCK_BYTES]).digest()
        self._rest = data[end:]

    def hex(self) -> str | None:
        return sha256(self._chain + self._rest).hexdigest() if self.whole else None


def text_key(sha256: str, kind: str) -> tuple[str, bool]:
    """Equal for two files that give the same documents. The same bytes give others as text than as records."""
    return sha256, kind == "text"


def text_keys(digest: CorpusDigest) -> set[tuple[str, bool]]:
    """The `text_key` of each file that a digest is of. Release 0.1.0 did not say how it read a file."""
    kinds = [digest.read_as] if digest.read_as else ["text", "json lines"]
    return {text_key(digest.file_sha256, kind) for kind in kinds}


class StoredDigests:
    """The digests of an earlier report."""

    def __init__(self, path: Path, field: str | None, files: Sequence[Path]) -> None:
        self.path = path
        self._report = read_report(path)
        if not self._report.digests:
            raise EquivalenceError(f"{path} holds no digests. Name the report of a run that had --corpus.")
        self.always_special = "always_special" in self._report.oracle.features
        earlier = self._report.settings.get("field")
        if (earlier or DEFAULT_FIELD) != (field or DEFAULT_FIELD):
            raise EquivalenceError(
                f"The digests in {path} are of the field {earlier or DEFAULT_FIELD!r}. Pass that as --field."
            )
        if earlier is None:
            self._refuse_json_read_as_text(files)

    def _refuse_json_read_as_text(self, files: Sequence[Path]) -> None:
        """Release 0.1.0 read a `.json` file as text unless a field was named, so its ids are of other text."""
        as_text = {
            digest.file_sha256
            for digest in self._report.digests
            if digest.read_as is None and file_kind(Path(digest.file)) == "json"
        }
        for path in files if as_text else ():
            if file_kind(path) != "text" and file_sha256(path) in as_text:
                raise EquivalenceError(
                    f"The digest of {path} in {self.path} is of the JSON itself as text, not of its records. "
                    "To use that digest, end the file's name in .txt. To compare the records, make new digests."
                )

    def of(self, model: Model) -> list[CorpusDigest]:
        """The digests of the model of that name, or else of that definition."""
        names = [
            model.name,
            *(info.name for info in self._report.models if info.sha256 == fingerprint(model)),
        ]
        for name in names:
            if digests := [digest for digest in self._report.digests if digest.model == name]:
                return digests
        held = ", ".join(dict.fromkeys(digest.model for digest in self._report.digests))
        raise EquivalenceError(f"{self.path} holds no digests for {model.name}. It has some for: {held}.")
