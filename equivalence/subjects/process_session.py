"""Runs a subject in a separate process."""

import base64
import dataclasses
import pickle
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from equivalence.core.answer import Failure
from equivalence.errors import InexpressibleError, ModelError, SubjectError
from equivalence.formats import load
from equivalence.formats.offer import offer, why_not
from equivalence.model import Algorithm, Bpe, Model
from equivalence.subjects import replies
from equivalence.subjects.definitions import fetch_definition
from equivalence.subjects.engines import Engine
from equivalence.subjects.folder_files import NOT_IN_THE_FILE
from equivalence.subjects.model_file import ModelFile
from equivalence.subjects.probes import Prober
from equivalence.subjects.refusals import load_or_refuse
from equivalence.subjects.results import FailedInput, Identity, Unsupported
from equivalence.subjects.session import Session
from equivalence.subjects.supervisor import Supervisor


class ProcessSession(Session):
    """A session with a built-in engine, a `py:` function or a `cmd:` adapter, through the protocol."""

    def __init__(self, supervisor: Supervisor, engine: Engine | None, file: ModelFile | None = None) -> None:
        super().__init__()
        self._supervisor = supervisor
        self._engine = engine
        self._file = file
        # The model that was last sent to the subject.
        self._model: Model | None = None
        # The one file of a folder that the engine was given, if that is not the whole model.
        self._file_of_folder: str | None = None
        self._prober: Prober | None = None
        # Probes get a process of their own, started on first use, so that the model stays loaded in this one.
        self._probe_supervisor = supervisor.for_another_process()
        supervisor.start()

    @property
    def pid(self) -> int | None:
        return self._supervisor.process.pid if self._supervisor.process else None

    def split(self, texts: Sequence[str]) -> list[list[str] | Failure] | Unsupported:
        return self._prober.split(texts) if self._prober else super().split(texts)

    def has_offsets_of(self, model: Model) -> bool:
        return not self._engine or self._engine.has_offsets_of(model)

    def pickle(self) -> Failure | None:
        refusals = self._lacking({"pickle": True}, 1)
        return refusals[0] if refusals else self._supervisor.perform({"op": "pickle"})

    def definition(self) -> Model | None:
        if (
            "definition" in self.features
            and self._model
            and (built := fetch_definition(self._supervisor, self._model))
        ):
            return built
        return self.model_of_file()

    def model_of_file(self) -> Model | None:
        if self._file_of_folder:
            with suppress(ModelError):
                return load(self._file_of_folder)
        return self._file.definition if self._file else None

    def take_failures(self) -> list[FailedInput]:
        failed, self._supervisor.failed = self._supervisor.failed, []
        return failed

    def restart(self) -> None:
        if self.identity:
            self._supervisor.restart()
        else:
            self._supervisor.close()

    def close(self) -> None:
        try:
            self._supervisor.close()
        finally:
            self._probe_supervisor.close()
            self._drop_prober()

    def _load(self, model: Model) -> Identity | Unsupported:
        if self._file is None:
            return self._load_model(model)
        if not (self._file.definition or (self._engine and self._engine.forms == ("gguf",))):
            raise SubjectError(
                f"Only llama.cpp can run {self._file.name}: its pre-tokenizer is not known here."
            )
        answer = self._load_model(self._file.model)
        if isinstance(answer, Unsupported):
            # The user named this engine for this file, so a run without it must not pass.
            engine = self._engine and self._engine.name
            raise SubjectError(f"{engine} cannot run {self._file.name}: {answer.reason}")
        return dataclasses.replace(answer, features=answer.features - self._file.unchecked)

    def _load_model(self, model: Model) -> Identity | Unsupported:
        self._drop_prober()
        engine, self._model = self._engine, model
        try:
            request = load_request(model, engine)
        except InexpressibleError as error:
            return Unsupported(str(error))
        self._file_of_folder = request.get("file_of_folder")
        if engine and engine.forms and not any(request[form] for form in engine.forms):
            return Unsupported(str(why_not(model, engine.forms[0])))
        answer = load_or_refuse(self._supervisor, request, engine.refusals if engine else None)
        if isinstance(answer, Identity) and self._file_of_folder:
            answer = dataclasses.replace(answer, features=answer.features - NOT_IN_THE_FILE)
        # Only built-in engines are probed. Another adapter may ignore the probe and use its own vocabulary.
        if isinstance(answer, Identity) and engine and engine.prober:
            self._prober = engine.prober(model, request, answer, self._probe_supervisor)
            return dataclasses.replace(answer, features=answer.features | {"split"})
        return answer

    def _run(
        self, request: dict[str, Any], inputs: Sequence[Any], shape: replies.Shape, timeout: float | None
    ) -> list[Any]:
        results = self._supervisor.run(request, inputs, shape, timeout)
        self.busy_seconds, self.timed = self._supervisor.busy_seconds, self._supervisor.timed
        return results

    def _drop_prober(self) -> None:
        if self._prober:
            self._prober.close()
        self._prober = None


def load_request(model: Model, engine: Engine | None) -> dict[str, Any]:
    """Returns the protocol's `load` request for a model.

    `reference` and `fast` get the pickled model instead of files, since they also run models that no format
    can express.
    """
    request = {"op": "load", "protocol": 1}
    if engine and not engine.forms:
        pipeline = _pickled(dataclasses.replace(model, algorithm=Bpe({})))
        return {
            **request,
            "model": model.name,
            "pipeline": pipeline,
            "algorithm": _pickled_algorithm(model.algorithm),
        }
    extra = engine.extra_fields(model) if engine and engine.extra_fields else {}
    return {**request, **offer(model, forms=engine.forms if engine else None), **extra}


def picklable(algorithm: Algorithm) -> Algorithm:
    """A copy that can be pickled, without the tables that were derived from it."""
    if not isinstance(algorithm, Bpe):
        return dataclasses.replace(algorithm)
    return dataclasses.replace(
        algorithm, vocabulary=dict(algorithm.vocabulary), foreign_entries=dict(algorithm.foreign_entries)
    )


@lru_cache(maxsize=2)
def _pickled_algorithm(algorithm: Algorithm) -> str:
    return _pickled(picklable(algorithm))


def _pickled(value: object) -> str:
    return base64.b64encode(pickle.dumps(value)).decode()
