"""The engines of an audit: each release of each engine that can read one of the model's files."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from equivalence.commands.audit_files import AuditedFile, AuditedFiles
from equivalence.errors import InexpressibleError, SubjectError
from equivalence.formats.offer import why_not
from equivalence.formats.whole_folder import FOLDER, VOCABULARY_FILES, folder_of
from equivalence.subjects.engines import ENGINES, Engine

# These engines are tried on a conversion if the model has no file of theirs. For the others, that would test our own
# converter and not what was published.
_CONVERTED_FOR = ("tiktoken", "tokenizers")


class Loader(NamedTuple):
    """One way to load the model with an engine."""

    # For the reader: "sentencepiece 0.2.3 on tokenizer.model".
    way: str
    spec: str
    # Why it cannot be tried. None if it can.
    obstacle: str | None = None
    # Whether the obstacle is that the engine is not installed, rather than that there is no file for it.
    missing: bool = False
    # The file that it loads, if that is not the main one.
    file: AuditedFile | None = None


def loaders(audited: AuditedFiles) -> list[Loader]:
    """The loaders of every built-in engine that reads files, including those that cannot be tried."""
    return [loader for engine in ENGINES.values() if engine.forms for loader in _of_engine(engine, audited)]


def _of_engine(engine: Engine, audited: AuditedFiles) -> Iterator[Loader]:
    try:
        targets = _targets(engine, audited)
        if engine.find_library:
            engine.find_library(None)
    except (InexpressibleError, SubjectError) as error:
        reason = str(error).rstrip(".")
        yield Loader(
            engine.name, engine.name, f"{reason[0].upper()}{reason[1:]}.", isinstance(error, SubjectError)
        )
        return
    package = engine.package
    for release in (package.current, *package.also_in_use) if package else (None,):
        way, spec = (f"{engine.name}{joint}{release}" if release else engine.name for joint in (" ", "=="))
        for label, file in targets:
            yield Loader(way + label, f"{spec} on {file.spec}" if file else spec, file=file)


def _targets(engine: Engine, audited: AuditedFiles) -> list[tuple[str, AuditedFile | None]]:
    """What the engine would load, each as the end of a label, with the file if that is not the main one.

    Raises InexpressibleError if there is nothing.
    """
    model = audited.model
    main = model.origin.path and model.origin.path.name
    with suppress(InexpressibleError):
        if FOLDER.field in engine.forms and main in VOCABULARY_FILES and folder_of(model):
            return [("", None)]
    targets: list[tuple[str, AuditedFile | None]] = [
        (f" on {file.names[0]}", file) if place else ("", None)
        for place, file in enumerate(audited.files)
        if _reads(engine, file, is_main=not place)
    ]
    if targets:
        return targets
    if engine.name not in _CONVERTED_FOR:
        raise InexpressibleError("the model has no file that it reads")
    if reason := why_not(model, engine.forms[0]):
        raise InexpressibleError(f"no file that it reads can hold this model: {reason}")
    return [(", converted", None)]


def _reads(engine: Engine, file: AuditedFile, *, is_main: bool) -> bool:
    """Whether people load this file, as it is, with this engine."""
    if not (file.format and file.format.form) or (file.format.takes_pattern and not is_main):
        return False
    # Any SentencePiece model would load in mistral-common, but only those named like tokenizer.model.v3 are meant to.
    if file.format.form.field == "sentencepiece" and ".model.v" not in file.names[0]:
        return engine.forms[0] == "sentencepiece"
    return file.format.form.field in engine.forms
