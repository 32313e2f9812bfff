"""The model that a subject runs in place of MODEL: the PATH of `ENGINE on PATH`, or a path that is a SUBJECT itself."""

import hashlib
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from equivalence.errors import SubjectError
from equivalence.files import file_sha256
from equivalence.formats import inspect, load
from equivalence.formats.gguf.reader import UnknownPreError
from equivalence.formats.registry import FORMATS, format_named
from equivalence.formats.source import MAX_FILE_BYTES
from equivalence.model import Model
from equivalence.subjects.engines import ENGINES, Engine
from equivalence.subjects.paths import exists

# The files of a folder that a tokenizer's loader may read.
_TOKENIZER_SUFFIXES = (".json", ".txt", ".model", ".tiktoken")


class ModelFile:
    """A subject's own model. `load_options` are the keywords of `load`, for a file that holds only a vocabulary.

    An audit gives the `model` itself, and the features that are left `unchecked` because the file has no say in them.

    It is pickled without the model. A cluster's worker reads the file again, and checks that it is the same.
    """

    def __init__(
        self,
        name: str,
        load_options: Mapping[str, Any],
        model: Model | None = None,
        unchecked: Collection[str] = (),
    ) -> None:
        self.name = name
        self.unchecked = frozenset(unchecked)
        self._load_options = dict(load_options)
        model, self._understood = (model, True) if model else self._read()
        self._model: Model | None = model
        # Covers what an engine reads: the file, the options, and the side files of a folder.
        self.sha256 = self._hash_of(model)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_model": None}

    @property
    def model(self) -> Model:
        """The model to load into the engine."""
        if self._model is None:
            model, _ = self._read()
            if self._hash_of(model) != self.sha256:
                raise SubjectError(
                    f"{self.name} is not the same file on every worker. Copy it to them again."
                )
            self._model = model
        return self._model

    @property
    def definition(self) -> Model | None:
        """The tokenizer that the file declares. None for a GGUF whose `pre` only a newer llama.cpp knows."""
        return self.model if self._understood else None

    @property
    def own_engine(self) -> Engine:
        """The engine that people load this kind of file with: the first in `ENGINES` whose first form it is.

        A format that no engine reads, such as `.ttkb`, runs in the reference.
        """
        origin = self.model.origin
        forms = ["folder"] if origin.folder and origin.format != "gguf" else []
        forms += [known.form.field for known in FORMATS if known.form and known.name == origin.format]
        engines = (engine for form in forms for engine in ENGINES.values() if engine.forms[:1] == (form,))
        return next(engines, ENGINES["reference"])

    def _read(self) -> tuple[Model, bool]:
        """The model, and whether it is what the file declares."""
        try:
            return load(self.name, **self._load_options), True
        except UnknownPreError:
            model, damage = inspect(self.name, **self._load_options)
            if len(damage) > 1:
                raise
            return model, False

    def _hash_of(self, model: Model) -> str:
        origin = model.origin
        given = sorted((token.content, token.id) for token in model.added_tokens)
        facts: list[object] = [origin.sha256, origin.loader_settings, model.pre_tokenizers, given]
        if origin.folder and origin.path:
            facts += [
                (file.name, file_sha256(file))
                for file in sorted(origin.path.parent.iterdir())
                if file.suffix in _TOKENIZER_SUFFIXES
                and file.is_file()
                and file.stat().st_size <= MAX_FILE_BYTES
            ]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()


def names_a_model(spec: str) -> bool:
    """Whether a SUBJECT that is no engine's name is meant as a model: it exists, or it is written like a path."""
    if spec.startswith(("hf:", "embedded:")) or exists(spec):
        return True
    written_like_a_path = "/" in spec or os.sep in spec or format_named(Path(spec))
    return bool(written_like_a_path) and "@" not in spec and " on " not in spec
