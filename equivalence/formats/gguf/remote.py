"""Fetches the metadata of a GGUF on the Hugging Face Hub, with range requests. The tensors are never downloaded."""

from pathlib import Path
from urllib.parse import urlsplit

from equivalence.cache import Entry
from equivalence.errors import ModelError
from equivalence.formats.gguf.metadata import parse
from equivalence.formats.source import Source

_TIMEOUT_SECONDS = 30


def fetch_without_tensors(name: str, repository: str, path: str, revision: str | None) -> Path:
    """A cached, vocabulary-only copy of the file. It is fetched again only if the Hub has another version.

    Raises the errors of huggingface_hub and of requests.
    """
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(repository, path, revision=revision)
    found = get_hf_file_metadata(url)
    if not found.etag:
        raise ModelError(f"Cannot get {name}: the server does not answer as the Hub does. Check HF_ENDPOINT.")
    ranges = _Ranges(url, found.location)
    copy = _copy(url, found.etag).file(lambda: parse(Source(name, b""), ranges.read).without_tensors())
    _last_version(url).keep(found.etag.encode())
    return copy


def cached_without_tensors(repository: str, path: str, revision: str | None) -> Path | None:
    """The copy that was last fetched, for use when the Hub cannot be reached. None if there is none."""
    from huggingface_hub import hf_hub_url

    url = hf_hub_url(repository, path, revision=revision)
    copy = _copy(url, (_last_version(url).read() or b"").decode())
    return copy.file(bytes) if copy.read() else None


def _copy(url: str, etag: str) -> Entry:
    return Entry("hub", ".gguf", f"{url} {etag}".encode())


def _last_version(url: str) -> Entry:
    return Entry("hub", ".etag", url.encode())


class _Ranges:
    """Reads a remote file from its start. `location` is where the Hub says that the content of `url` is."""

    def __init__(self, url: str, location: str) -> None:
        self._url, self._location = url, location
        self._offset = 0

    def read(self, size: int) -> bytes:
        """The next `size` bytes, or fewer at the end of the file."""
        import requests
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        start, end = self._offset, self._offset + size
        # The token goes to the Hub alone, and never to the storage that it points to.
        at_the_hub = urlsplit(self._location)[:2] == urlsplit(self._url)[:2]
        headers = build_hf_headers() if at_the_hub else {}
        headers |= {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        with requests.get(self._location, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            if response.status_code == 416:  # The range starts at the end of the file.
                return b""
            response.raise_for_status()
            # A server that ignores ranges sends the whole file. Only its start is taken.
            skipped = 0 if response.status_code == 206 else start
            content = bytearray()
            for block in response.iter_content(1 << 16):
                content += block
                if len(content) >= skipped + size:
                    break
        self._offset = end
        return bytes(content[skipped : skipped + size])
