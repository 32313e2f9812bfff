"""`hf:ORG/NAME[/PATH][@REVISION]`: tokenizer files from the Hugging Face Hub, through its cache."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from equivalence.cache import Entry
from equivalence.errors import EquivalenceError, ModelError
from equivalence.formats import vocab_merges
from equivalence.formats.folders import Folder
from equivalence.formats.gguf import remote
from equivalence.formats.registry import format_named

_BY_STATUS = {
    401: "the Hub rejects the token (401). Set HF_TOKEN to a valid one",
    403: "the Hub refuses access (403). A fine-grained HF_TOKEN needs read access to this repository, and "
    "for a gated model the permission to read public gated repositories",
    429: "the Hub limits your requests (429). Wait, or set HF_TOKEN",
}


class Location(NamedTuple):
    """The parts of an `hf:` name. `path` is `.` for the whole repository."""

    repository: str
    path: PurePosixPath
    revision: str | None

    def name_of(self, path: PurePosixPath) -> str:
        """The `hf:` name of another path in the same repository and revision."""
        return f"hf:{self.repository / path}" + (f"@{self.revision}" if self.revision else "")


def parse_name(name: str) -> Location:
    """Splits `hf:ORG/NAME[/PATH][@REVISION]` into its parts. Raises ModelError if it has another form."""
    location, _, revision = name.removeprefix("hf:").partition("@")
    parts = location.rstrip("/").split("/")
    if any(part in ("", ".", "..") or "\\" in part for part in parts):
        raise ModelError(f"Cannot get {name}: that is not a name of the form ORG/NAME[/PATH][@REVISION].")
    return Location("/".join(parts[:2]), PurePosixPath(*parts[2:]), revision or None)


# Inside `asking_once`: each repository that has been asked for files, by its name and revision.
_asked: ContextVar[dict[tuple[str, str | None], "_Repository"]] = ContextVar("repositories")


@contextmanager
def asking_once() -> Iterator[None]:
    """Inside the block, this thread asks the Hub about each file only once, however often a model is loaded."""
    token = _asked.set({})
    try:
        yield
    finally:
        _asked.reset(token)


def locate(name: str) -> Path | Folder:
    """Downloads the file that `name` gives. For a folder, each file is downloaded only when it is asked for."""
    location = parse_name(name)
    key, path = (location.repository, location.revision), location.path
    repository = _asked.get({}).setdefault(key, _Repository(name, location))
    if not (format_named(Path(path)) or ".model" in path.suffixes):
        return Folder(name, lambda file: repository.find(path / file))
    for ends in vocab_merges.PAIRS:
        if end := next((end for end in ends if path.name.endswith(end)), None):
            for other in ends:
                repository.find(path.with_name(path.name.removesuffix(end) + other))
    if file := repository.find(path):
        return file
    raise ModelError(f"Cannot get {name}: the repository has no file {path}.")


class _Repository:
    def __init__(self, name: str, location: Location) -> None:
        self._name, self._location = name, location
        self._repository, self._revision = location.repository, location.revision
        self._found: dict[PurePosixPath, Path | None] = {}
        # The cache's folder for the commit, once a file has come from it.
        self._snapshot: Path | None = None
        self._unreachable = False

    def find(self, path: PurePosixPath) -> Path | None:
        """The local copy of a file, or None if the repository has none. Raises ModelError if the download fails."""
        if path not in self._found:
            self._found[path] = self._download(path)
        return self._found[path]

    def _download(self, path: PurePosixPath) -> Path | None:
        from huggingface_hub import hf_hub_download

        if path.suffix.lower() == ".gguf":
            return self._download_metadata(path)
        if self._snapshot and self._known_absent(path):
            return None
        try:
            file = hf_hub_download(
                self._repository, str(path), revision=self._revision, local_files_only=self._unreachable
            )
        except Exception as error:  # The errors of its HTTP client, which differs by release, come through.
            if _is_absent(error):
                if self._snapshot:
                    self._absence_record(path).keep(b"absent")
                return None
            if _status_of(error) is None:
                self._unreachable = True  # Later files do not wait for the same retries.
                if self._known_absent(path) or (self._snapshot and self._absence_record(path).read()):
                    return None
            raise self._error(path, error) from error
        self._snapshot = Path(file).parents[len(path.parts) - 1]
        return Path(file)

    def _download_metadata(self, path: PurePosixPath) -> Path | None:
        """A GGUF without its tensors. Offline, it is the last one fetched, or the file in the Hub's own cache."""
        from huggingface_hub import errors, try_to_load_from_cache

        place = (self._repository, str(path), self._revision)
        try:
            return remote.fetch_without_tensors(self._name, *place)
        except EquivalenceError:
            raise
        except Exception as error:
            if _is_absent(error):
                return None
            if _status_of(error) is None and not isinstance(error, errors.HFValidationError):
                if copy := remote.cached_without_tensors(*place):
                    return copy
                whole = try_to_load_from_cache(self._repository, str(path), revision=self._revision)
                if isinstance(whole, str):
                    return Path(whole)
            raise self._error(path, error) from error

    def _known_absent(self, path: PurePosixPath) -> bool:
        """Whether huggingface_hub's cache records that the commit has no such file."""
        from huggingface_hub import _CACHED_NO_EXIST, errors, try_to_load_from_cache

        try:
            cached = try_to_load_from_cache(self._repository, str(path), revision=self._revision)
        except errors.HFValidationError:
            return False
        return cached is _CACHED_NO_EXIST

    def _absence_record(self, path: PurePosixPath) -> Entry:
        """The cache entry that says that a file is absent, for offline use.

        huggingface_hub keeps no such record when a mirror answers with a plain 404.
        """
        return Entry("hub", ".absent", os.fsencode(f"{self._snapshot}/{path}"))

    def _error(self, path: PurePosixPath, error: Exception) -> ModelError:
        if self._snapshot is None:
            return ModelError(
                f"Cannot get {self._name}: {_cause(error)}. A local path works without the Hub."
            )
        return ModelError(
            f"Cannot get {path} of {self._name}: {_cause(error)}. That file may change the tokens. To read "
            f"one file alone, name it: {self._location.name_of(path.with_name('tokenizer.json'))}."
        )


def _status_of(error: BaseException) -> int | None:
    """The HTTP status of an error or of its cause. huggingface_hub wraps most HTTP errors in a cache miss."""
    for each in (error, error.__cause__):
        if (response := getattr(each, "response", None)) is not None:
            return int(response.status_code)
    return None


def _is_absent(error: Exception) -> bool:
    from huggingface_hub import errors

    about_more = errors.RepositoryNotFoundError | errors.RevisionNotFoundError
    return _status_of(error) == 404 and not isinstance(error, about_more)


def _cause(error: Exception) -> str:
    from huggingface_hub import errors

    causes = {
        errors.HFValidationError: "that is not a name of the form ORG/NAME",
        errors.GatedRepoError: "the model is gated. Accept its terms on the Hub and set HF_TOKEN",
        errors.DisabledRepoError: "the Hub has disabled the repository",
        errors.RepositoryNotFoundError: "there is no such model, or it is private and needs HF_TOKEN",
        errors.RevisionNotFoundError: "there is no such revision",
        errors.OfflineModeIsEnabled: "it is not in the cache, and HF_HUB_OFFLINE is set",
        errors.FileMetadataError: "the server does not answer as the Hub does. Check HF_ENDPOINT and any proxy",
    }
    for kind, cause in causes.items():
        if isinstance(error, kind) or isinstance(error.__cause__, kind):
            return cause
    if (status := _status_of(error)) is not None:
        return _BY_STATUS.get(status, f"the Hub answers with the error {status}. Try again later")
    if isinstance(error, errors.LocalEntryNotFoundError):
        return "it is not in the cache, and the Hub cannot be reached"
    return f"{type(error).__name__}: {str(error)[:200]}"
