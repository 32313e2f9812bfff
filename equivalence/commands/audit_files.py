"""The files of an audit: finds them, lints each, and proves each against the main one."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from more_itertools import map_reduce

from equivalence.analysis.numbering import numbered_like
from equivalence.core.verdict import Gap, GapKind, Topic, problem
from equivalence.errors import EquivalenceError, ModelError
from equivalence.formats import load
from equivalence.formats.folders import OTHER_FILE_NOTE
from equivalence.formats.listing import tokenizer_files
from equivalence.formats.registry import FORMATS, Format
from equivalence.formats.whole_folder import folder_of
from equivalence.model import Model, Origin
from equivalence.proof import Proof, prove
from equivalence.proof.lint import lint
from equivalence.report.records import DefectCount

# The formats that can hold a whole tokenizer. A file of any other is completed from the main model.
_WHOLE = ("tokenizer.json", "gguf")


@dataclass(frozen=True)
class AuditedFile:
    """One tokenizer file. Files with the same tokenizer share a record."""

    # Their paths within the folder, and the MODEL argument that names the first.
    names: list[str]
    spec: str
    # What the file declares, completed from the main model. None if it does not load, and `remark` then says why.
    model: Model | None
    format: Format | None = None
    # None if it is the model itself, or has exactly the main file's entries.
    proof: Proof | None = None
    defects: list[DefectCount] = field(default_factory=list)
    remark: str = ""
    # What the file declares by itself, if `model` had to be completed.
    partial: Model | None = None


@dataclass(frozen=True)
class AuditedFiles:
    """A model with its files, the main one first."""

    # The MODEL argument that gave `model`.
    spec: str
    model: Model
    files: list[AuditedFile]
    gaps: list[Gap]


def audit_files(spec: str, options: Mapping[str, Any], step: Callable[[str], object]) -> AuditedFiles:
    """Loads a MODEL, and lints and proves its files. `options` are `load`'s, and `step` is told of each file."""
    spec, model, listed, gaps = _load_and_list(spec, options)
    origin = model.origin
    name = next((name for name, each in listed.items() if each == spec), None)
    name = name or (origin.path.name if origin.path and not origin.embedded and origin.folder else spec)
    step(name)
    main = AuditedFile(
        [name],
        listed.pop(name, spec),
        model,
        _format_of(model),
        None,
        _defects(spec, options),
        "The main file.",
    )
    if origin.combined and origin.format in _WHOLE:
        # The side files change it, so those who load the file alone get another tokenizer.
        alone = load(main.spec)
        main = replace(main, model=alone, proof=prove(model, alone), remark="")
    files = {(main.model or model).origin.sha256: main}
    for name, file_spec in listed.items():
        step(name)
        try:
            _add_file(files, name, file_spec, model)
        except EquivalenceError as error:
            files[name] = AuditedFile([name], file_spec, None, remark=str(error))
            gaps.append(problem(f"{name} was not compared. {error}", Topic.MODEL))
    return AuditedFiles(spec, model, list(files.values()), gaps)


def _load_and_list(spec: str, options: Mapping[str, Any]) -> tuple[str, Model, dict[str, str], list[Gap]]:
    """The main model with the argument that names it, the folder's files, and a gap if those cannot be listed."""
    try:
        model = load(spec, **options)
    except ModelError:
        # A folder of several GGUF files has no main file. The first is taken for it.
        with suppress(ModelError):
            listed = tokenizer_files(spec)
            if listed and all(name.lower().endswith(".gguf") for name in listed):
                first = next(iter(listed.values()))
                return first, load(first, **options), listed, []
        raise
    if not model.origin.folder:
        return spec, model, {}, []
    # This raises the error of a download that fails, which later would look like a file that is not there.
    folder_of(model)
    try:
        return spec, model, tokenizer_files(spec), []
    except ModelError as error:
        local = tokenizer_files(str(folder_of(model)))
        return (
            spec,
            model,
            local,
            [Gap(GapKind.LIMIT, Topic.OTHER, f"{error}. Only its cached files were compared.")],
        )


def _add_file(files: dict[str | None, AuditedFile], name: str, spec: str, main: Model) -> None:
    """Lints and proves one file, and adds it to `files` under its hash."""
    origin = main.origin
    if (
        name == "vocab.json"
        and origin.format == "tokenizer.json"
        and name not in dict(origin.loader_settings)
    ):
        # Loading the folder has compared them already.
        remark = "With merges.txt, it has the main file's entries and merges."
        files[name] = AuditedFile([name], spec, main, remark=remark)
        return
    # Any pattern will do for a file that has none, since the main model's replaces it.
    own = load(spec, pattern="gpt2")
    if same := files.get(own.origin.sha256):
        same.names.append(name)
        return
    known = _format_of(own)
    model = own if own.origin.format in _WHOLE else _completed(own, known, main)
    defects = _defects(model if _holds_only_a_vocabulary(known) else spec, {})
    partial = None if model is own else own
    files[own.origin.sha256] = AuditedFile(
        [name], spec, model, known, prove(main, model), defects, partial=partial
    )


def _format_of(model: Model) -> Format | None:
    return next((known for known in FORMATS if known.name == model.origin.format), None)


def _holds_only_a_vocabulary(known: Format | None) -> bool:
    return known is not None and (known.takes_pattern or known.name == "vocab.txt")


def _completed(own: Model, known: Format | None, main: Model) -> Model:
    """A file's model, with the parts that its format has no place for taken from the main model.

    Loaders take those from the side files, so lacking them is no difference.
    """
    origin, main = Origin(sha256=own.origin.sha256), numbered_like(own, main)
    if _holds_only_a_vocabulary(known):
        return replace(main, name=own.name, algorithm=own.algorithm, origin=origin)
    own_tokens = {token.content: token for token in own.added_tokens}
    tokens = {t.content: replace(t, id=own_tokens.get(t.content, t).id) for t in main.added_tokens}
    return replace(
        own,
        added_tokens=tuple((own_tokens | tokens).values()),
        prefix_ids=main.prefix_ids,
        suffix_ids=main.suffix_ids,
        origin=origin,
    )


def _defects(spec: str | Model, options: Mapping[str, Any]) -> list[DefectCount]:
    # The audit itself answers the note that another file may hold another tokenizer.
    found = (each for each in lint(spec, **options).defects if OTHER_FILE_NOTE not in each.message)
    by_kind = map_reduce(found, lambda defect: (defect.level, defect.kind))
    return [
        DefectCount(level=level, kind=kind, count=len(defects), first=defects[0].message)
        for (level, kind), defects in by_kind.items()
    ]
