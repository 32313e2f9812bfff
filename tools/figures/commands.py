"""Measures whole commands, start-up included."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from equivalence.cache import cache_dir
from equivalence.formats import hub
from equivalence.subjects import resolve
from tools.figures.measuring import Cost, cost_of, median_cost, rotating_order, write_table

GATE = "check o200k_base --against tiktoken"
# Each of these finds a difference.
WITH_OTHER_ENGINES = (
    "audit hf:HuggingFaceTB/SmolLM2-135M-Instruct",
    "audit hf:FacebookAI/xlm-roberta-base",
    "check DATA/tokenizers/qwen2.json --against DATA/gguf/ggml-vocab-qwen2.gguf",
)
# `prove` compares each model with what `convert` made of it.
COMMANDS = {
    "encode": "encode {model} hello",
    "lint": "lint {model}",
    "convert": "convert {model} {converted}",
    "prove": "prove {model} {converted}",
    "diff": "diff {model} hello --against {engine}",
    "export": "export {model} vectors.jsonl",
}


class Row(NamedTuple):
    """A model, the engine that `diff` runs on it, and the file that it is converted to."""

    label: str
    model: str | Path
    engine: str
    converted: str = "converted.json"


def rows(data: Path) -> Iterator[Row]:
    """A small model, and a large one of each kind."""
    python = resolve("mistral-common").command[0]
    package = subprocess.check_output([python, "-B", "-c", "import mistral_common as m; print(*m.__path__)"])
    xlm_r, bert = (
        str(hub.locate(f"hf:{name}/tokenizer.json"))
        for name in ("FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased")
    )
    yield Row("Embedded `cl100k`", "cl100k", "tiktoken")
    yield Row("o200k_base: ranks, 200,000", "o200k_base", "tiktoken")
    yield Row(
        "DeepSeek-V3: merges, 128,000", data / "tokenizers/deepseek-v3.json", "tokenizers", "converted.gguf"
    )
    yield Row("Llama 2: SentencePiece BPE, 32,000", data / "sentencepiece/llama2.model", "sentencepiece")
    yield Row("XLM-R: Unigram, 250,000", xlm_r, "tokenizers")
    yield Row("Multilingual BERT: WordPiece, 120,000", bert, "tokenizers")
    yield Row("Tekken, 131,000", Path(os.fsdecode(package.strip()), "data/tekken_240718.json"), "tiktoken")
    yield Row("Qwen2: GGUF, 152,000", data / "gguf/ggml-vocab-qwen2.gguf", "llama.cpp")


def measure_gate(rounds: int, beside: str | None) -> None:
    """Times the gate with an empty cache folder, and then again. `beside` is the Python of another release."""
    pythons = {"This one": sys.executable}
    if beside:
        pythons[
            subprocess.check_output([beside, "-P", "-m", "equivalence", "--version"], text=True).split()[-1]
        ] = beside
    cold, warm = defaultdict(list), defaultdict(list)
    for name in rotating_order(pythons, rounds):
        with _empty_cache():
            cold[name].append(_run(GATE, python=pythons[name]))
            warm[name].append(_run(GATE, python=pythons[name]))
    table = [["Release", "Cold, s", "Warm, s", "CPU when warm, s", "Largest process, MiB"]]
    for name in pythons:
        first, (wall, cpu, mib) = median_cost(cold[name]), median_cost(warm[name])
        table.append([name, f"{first.wall_seconds:.1f}", f"{wall:.1f}", f"{cpu:.1f}", f"{mib:.0f}"])
    write_table("gate", table)


def measure_commands(data: Path) -> None:
    """Times each of `COMMANDS` once on each model. The cache folder starts empty, and is shared by them all."""
    table = [["Model and its entries", *(f"`{name}`" for name in COMMANDS)]]
    models = list(rows(data))
    with _empty_cache():
        for row in models:
            words = {name: shlex.quote(str(value)) for name, value in row._asdict().items()}
            costs = [_run(line.format(**words)) for line in COMMANDS.values()]
            table.append([row.label, *(f"{seconds:.1f} ({mib:.0f})" for seconds, _, mib in costs)])
    write_table("commands", table)


def measure_other_engines(data: Path) -> None:
    """Times each of `WITH_OTHER_ENGINES` once, with a cache folder that has only the usual one's environments."""
    table = [["`equivalence`", "Wall, s", "CPU, s", "Largest process, MiB"]]
    environments = cache_dir("environments")
    for line in WITH_OTHER_ENGINES:
        with _empty_cache():
            Path("cache").mkdir()
            Path("cache", "environments").symlink_to(environments)
            cost = _run(line.replace("DATA", shlex.quote(str(data))), statuses=(1,))
            table.append([f"`{line}`", *(f"{figure:.0f}" for figure in cost)])
    write_table("engines", table)


@contextmanager
def _empty_cache() -> Iterator[None]:
    """Works in an empty folder, with an empty cache folder."""
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        patch.dict(os.environ, EQUIVALENCE_CACHE_DIR=str(Path(folder, "cache"))),
    ):
        yield


def _run(line: str, python: str = sys.executable, statuses: Collection[int] = (0,)) -> Cost:
    return cost_of([python, "-m", "equivalence", *shlex.split(line)], statuses)
