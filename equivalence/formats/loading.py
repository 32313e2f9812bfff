"""Finds the model that a MODEL argument names: an embedded one, an encoding, `hf:`, `regex:`, a file or a folder."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from equivalence.collector import collector_paused
from equivalence.errors import ModelError, suggestion
from equivalence.formats import embedded, encodings, hub
from equivalence.formats.folders import Folder, read_folder
from equivalence.formats.named_patterns import resolve_pattern
from equivalence.formats.registry import format_named, format_to_read
from equivalence.formats.source import MAX_ID, Damage, Source, Supplement
from equivalence.model import Bpe, Dialect, Model, Origin, Pattern
from equivalence.model.pre_tokenizers import matches_of

Spec = str | os.PathLike[str] | Model


def load(
    spec: Spec,
    *,
    pattern: str | Pattern | None = None,
    dialect: str = Dialect.TIKTOKEN,
    special_tokens: Mapping[str, int] | None = None,
) -> Model:
    """The model that `spec` names.

    `pattern` (a name, or a regex in `dialect`) and `special_tokens` are for files that have no place for
    them. Any other model keeps its own, and says so in `origin.notes`.
    """
    return _load(spec, _supplement(pattern, dialect, special_tokens), dialect, None)


def inspect(
    spec: Spec,
    *,
    pattern: str | Pattern | None = None,
    dialect: str = Dialect.TIKTOKEN,
    special_tokens: Mapping[str, int] | None = None,
) -> tuple[Model, list[Damage]]:
    """Like `load`, but leaves out each damaged entry or merge and lists it."""
    defects: list[Damage] = []
    return _load(spec, _supplement(pattern, dialect, special_tokens), dialect, defects), defects


def _supplement(pattern: str | Pattern | None, dialect: str, tokens: Mapping[str, int] | None) -> Supplement:
    for text, token_id in (tokens or {}).items():
        if not text or text != text.encode(errors="replace").decode() or not 0 <= token_id <= MAX_ID:
            raise ModelError(
                f"The special token {text!r}={token_id} needs valid text and an id up to {MAX_ID:,}."
            )
    return Supplement(
        resolve_pattern(pattern, dialect) if isinstance(pattern, str) else pattern, tokens or {}
    )


def _load(spec: Spec, given: Supplement, dialect: str, defects: list[Damage] | None) -> Model:
    if isinstance(spec, Model):
        return spec
    name = os.fspath(spec)
    if isinstance(spec, str):
        if name.startswith("regex:"):
            pattern = resolve_pattern(name.removeprefix("regex:"), dialect, plain_words=True)
            return Model(
                name, Bpe({}, whole_piece_lookup=True), matches_of(pattern), origin=Origin(format="regex")
            )
        if name.startswith("hf:"):
            return _read_located(hub.locate(name), name, given, defects)
        if name.startswith("embedded:") and name.removeprefix("embedded:") in embedded.names():
            return _noting(_embedded(name.removeprefix("embedded:"), defects), _unused(given))
        if model := _named(name, defects):
            if model.origin.embedded and Path(name).exists():
                # Otherwise the embedded model could pass, and the user would think that their own had.
                raise ModelError(
                    f"{name!r} is both an embedded model and a path here. Write ./{name} for yours, or "
                    f"embedded:{name} for the embedded one."
                )
            shadowed = [f"This is the named model, not ./{name}."] if Path(name).exists() else []
            return _noting(model, shadowed + _unused(given))
    path = Path(name)
    try:
        if name and path.is_dir():
            return _read_located(Folder.on_disk(path), name, given, defects)
        if name and path.exists():
            return _read(path, name, given, defects)
        raise _not_found(name)
    except OSError as error:
        raise ModelError(f"Cannot read {name[:200]}: {error.strerror}.") from error


def _embedded(name: str, defects: list[Damage] | None) -> Model:
    path, given = embedded.locate(name)
    model = _read(path, name, given, defects)
    return replace(model, origin=replace(model.origin, embedded=True))


def _named(name: str, defects: list[Damage] | None) -> Model | None:
    if name in embedded.names():
        return _embedded(name, defects)
    if name in encodings.ENCODINGS:
        return encodings.load(name)
    # `encodings.names` imports tiktoken, which is slow. Skip that for what is clearly a path.
    return encodings.load(name) if Path(name).stem == name and name in encodings.names() else None


def _read_located(found: Path | Folder, name: str, given: Supplement, defects: list[Damage] | None) -> Model:
    if isinstance(found, Path):
        return _read(found, name, given, defects)
    with collector_paused():
        return read_folder(found, given, lambda path, supplement: _read(path, name, supplement, defects))


def _read(path: Path, name: str, given: Supplement, defects: list[Damage] | None) -> Model:
    source = Source.open(path, name if name.startswith("hf:") else str(path), defects)
    found = format_to_read(source, path)
    unused = Supplement(
        None if found.takes_pattern else given.pattern,
        {} if found.takes_special_tokens else given.special_tokens,
    )
    with collector_paused():
        return _noting(replace(found.read(source, given), name=name), _unused(unused))


def _unused(given: Supplement) -> list[str]:
    """A note for each option that was given and does not apply."""
    return [
        f"{option} does not apply to this model, which has its own."
        for option, value in (("--pattern", given.pattern), ("--special-token", given.special_tokens))
        if value
    ]


def _noting(model: Model, notes: list[str]) -> Model:
    return replace(model, origin=replace(model.origin, notes=(*model.origin.notes, *notes)))


def _not_found(name: str) -> ModelError:
    path = Path(name)
    known = [*encodings.names(), *embedded.names()]
    beside = [str(path.parent / other.name) for other in path.parent.glob("*") if format_named(other)]
    extended = [other for other in known if name and other.startswith(f"{name.lower()}_")]
    hint = suggestion(name, extended[:1]) or suggestion(name, known + beside)
    if not hint and name.count("/") == 1 and not path.parent.exists():
        hint = f" For the Hugging Face Hub, write hf:{name}."
    return ModelError(
        f"There is no model or file named {name!r}.{hint} A model is a file, a folder, an encoding such as "
        "cl100k_base, hf:ORG/NAME, regex:PATTERN, or a name from `equivalence list`."
    )
