"""The sources of texts: the phases of `check`, and the baselines that they are compared with."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, seed, settings, strategies

from equivalence.formats import load
from equivalence.formats.merge_modes import as_merge_list
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import PHASES
from equivalence.inputs.plan import Batch, Plan, batches
from equivalence.model import Model, Origin, Scored, WordLevel, normalizers
from equivalence.model.normalizers import NormalForm, Normalizer
from tools.power.recording import CorrectTokenizer, Recording, Request

# Cheapest first, which is the order in which they are tried when one finding is enough.
GENERATED = (
    "specials",
    "boundaries",
    "state",
    "sizes",
    "normalizers",
    "vocabulary",
    "characters",
    "decoding",
    "offsets",
)
BASELINES = ("vectors", "Hypothesis", "corpora")
SOURCES = (*PHASES, *BASELINES)

R50K, CL100K, O200K = ENCODINGS = ("r50k_base", "cl100k_base", "o200k_base")
GPT2, CL100K_MERGES = "gpt2.json", "cl100k_base as a merge list"
# The models on which every source is run to its end. They have no normalizer, and one split that compiles.
IN_FULL = (*ENCODINGS, GPT2, CL100K_MERGES)

T5, LLAMA2, MISTRAL = "t5-small.model", "llama2.model", "mistral-v3.model"
T5_JSON, BERT = "hf:google-t5/t5-small/tokenizer.json", "hf:google-bert/bert-base-uncased"
WORD_LEVEL, WITH_T5_MAP = "bert-base-uncased as WordLevel", "mistral-style with t5-small's normalizer"

# A byte-level model with each normalizer. Its ids keep every byte, so any change to the normalized text shows.
WITH_NORMALIZER: dict[str, Normalizer] = {
    **{f"gpt2-style with {form}": normalizers.Normalize(form) for form in NormalForm},
    **{
        f"gpt2-style with {kind.__name__}": kind()
        for kind in (
            normalizers.Lowercase,
            normalizers.Strip,
            normalizers.StripAccents,
            normalizers.Nmt,
            normalizers.Bert,
        )
    },
}

HYPOTHESIS_EXAMPLES = 10_000
# How much of each corpus file the other models get.
EXCERPT = 50_000


def load_model(data: Path, name: str) -> Model:
    """Loads an encoding or a tokenizer.json from the data folder, or else an embedded model."""
    if name == CL100K_MERGES:
        ranks = load_model(data, CL100K)
        return replace(ranks, algorithm=as_merge_list(ranks), origin=Origin())
    if name in WITH_NORMALIZER:
        return replace(load("gpt2-style"), normalizers=(WITH_NORMALIZER[name],), origin=Origin())
    if name == WORD_LEVEL:
        bert = load(BERT)
        return replace(bert, algorithm=WordLevel(bert.vocabulary), origin=Origin())
    if name == WITH_T5_MAP:
        return replace(load("mistral-style"), normalizers=load_model(data, T5).normalizers, origin=Origin())
    if name.endswith(".model"):
        return load(data / "sentencepiece" / name)
    if name in ENCODINGS:
        return load(data / "openai" / f"{name}.tiktoken")
    return load(data / "tokenizers" / name if name.endswith(".json") and "/" not in name else name)


@cache
def _hypothesis_texts(folder: Path) -> list[str]:
    stored = folder / f"hypothesis-{HYPOTHESIS_EXAMPLES}.json"
    if not stored.exists():
        drawn: list[str] = []

        @seed(0)
        @settings(
            max_examples=HYPOTHESIS_EXAMPLES,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(strategies.text())
        def draw(text: str) -> None:
            drawn.append(text)

        draw()
        stored.write_text(json.dumps(drawn), encoding="utf-8")
    return list(json.loads(stored.read_bytes()))


class ModelSources:
    """One model, and the requests that each source makes for it. Each is built when it is first needed."""

    def __init__(self, data: Path, cache_folder: Path, name: str) -> None:
        self.name = name
        self._data = data
        self._cache_folder = cache_folder
        self.model = load_model(data, name)
        self._facts = ModelFacts(self.model)
        self._plans: dict[str, tuple[Recording, str]] = {}

    @cached_property
    def correct(self) -> CorrectTokenizer:
        """The model's correct tokenizer."""
        correct = CorrectTokenizer(self.model, simple=self.name in IN_FULL)
        # Build the tables now, so that they do not count toward a phase's time.
        correct.encoder.encode("a")
        return correct

    def _plan(self, source: str) -> Plan:
        if source in PHASES:
            phase = PHASES[source]
            return phase.plan(self._facts) if phase.applies_to(self.model) else Plan([])
        if source == "Hypothesis":
            return Plan(list(batches(_hypothesis_texts(self._cache_folder))))
        if source == "vectors":
            files = sorted((self._data / "vectors").glob("*.jsonl"))
            lines = (line for file in files for line in file.read_bytes().splitlines())
            return Plan(list(batches(json.loads(line)["text"] for line in lines)))
        end = None if self.name in IN_FULL else EXCERPT
        files = sorted((self._data / "corpora").glob("*.txt"))
        texts = [file.read_bytes().decode()[:end] for file in files]
        # A model with scores may have no split, and a mutant of it would have to search the whole of each file.
        by_line = isinstance(self.model.algorithm, Scored)
        return Plan([Batch(text.splitlines() if by_line else [text]) for text in texts])

    def _planned(self, source: str) -> tuple[Recording, str]:
        if source not in self._plans:
            correct, began = self.correct, time.process_time()
            plan = self._plan(source)
            seconds = time.process_time() - began if source in PHASES else 0.0
            self._plans[source] = Recording(correct, plan, seconds), plan.hash
        return self._plans[source]

    def digest(self, source: str) -> str:
        """Returns a hash of the source's texts."""
        return self._planned(source)[1]

    def requests(self, source: str, features: frozenset[str]) -> Iterator[tuple[float, Request]]:
        """Yields the source's requests to a subject with these features. A baseline compares only ids."""
        return self._planned(source)[0].requests(features if source in PHASES else frozenset())
