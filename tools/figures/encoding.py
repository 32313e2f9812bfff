"""Measures FastEncoder beside each model's own engine, for each size of text.

Every timing is a first pass. Both encoders are new, so neither has seen a piece of the text, and the processor's
caches hold neither's tables. The ids of the two are compared in every cell.
"""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import click
import numpy as np
import sentencepiece
import tiktoken
import tokenizers
from huggingface_hub import hf_hub_download

from equivalence.fast import FastEncoder
from equivalence.formats import load, tokenizer_json
from equivalence.model import Model
from equivalence.model.pattern import O200K
from tools.figures.measuring import MIB, print_table, rotating_order, timed, write_table

# The characters of each call. A batch is one call with texts of 400 characters.
SIZES = {"60": 60, "400": 400, "4,000": 4000, "Whole": 1 << 30, "Batch": 400}
_FILES = ("gpt2", "gpt-neox", "qwen2", "deepseek-v3", "falcon", "clip", "phi3")
# The owner of each model that comes from the hub.
_HUB = {"bert-base-uncased": "google-bert", "t5-small": "google-t5", "xlm-roberta-base": "FacebookAI"}
_LARGER_THAN_THE_CACHES = np.zeros(64 * MIB, np.uint8)

# Encodes texts, and returns the result of each.
Run = Callable[[list[str]], Sequence[Any]]
# Makes a new encoder, and returns its quickest way to encode texts in one column of SIZES.
Maker = Callable[[str], Run]


@dataclass(frozen=True)
class Row:
    """A model, and the engine that it is measured against."""

    name: str
    model: Model
    engine: str
    make_engine: Maker


def rows(data: Path, is_wanted: Callable[[str], bool]) -> Iterator[Row]:
    """The rows of the models that are wanted, by name. Each is loaded when its turn comes."""
    if is_wanted("o200k_base"):
        o200k = load(data / "openai/o200k_base.tiktoken", pattern="o200k")
        yield Row("o200k_base", o200k, "tiktoken", _tiktoken(o200k))
        yield Row("o200k_base", o200k, "tokenizers", _tokenizers(tokenizer_json.write(o200k)))
    for name in filter(is_wanted, [*_FILES, *_HUB]):
        path = (
            Path(hf_hub_download(f"{_HUB[name]}/{name}", "tokenizer.json"))
            if name in _HUB
            else data / f"tokenizers/{name}.json"
        )
        yield Row(name, load(path), "tokenizers", _tokenizers(path.read_bytes()))
    for name in filter(is_wanted, ("t5-small", "llama2")):
        path = data / f"sentencepiece/{name}.model"
        yield Row(name, load(path), "sentencepiece", _sentencepiece(path))


def _tiktoken(model: Model) -> Maker:
    # It keeps nothing from one call to the next, and its batch call is only a loop in a pool of threads.
    ranks = dict(model.vocabulary)
    engine = tiktoken.Encoding("o200k", pat_str=O200K.source, mergeable_ranks=ranks, special_tokens={})

    def make(column: str) -> Run:
        if SIZES[column] < 4000:
            return lambda texts: [engine.encode_ordinary(text) for text in texts]
        return lambda texts: [engine.encode_to_numpy(text, disallowed_special=()) for text in texts]

    return make


def _tokenizers(definition: bytes) -> Maker:
    tokenizers.set_max_threads(1)
    loaded = tokenizers.Tokenizer.from_str(definition.decode())

    def make(column: str) -> Run:
        # The ids stay inside its result objects. Turning them into lists is not timed.
        engine = loaded.compile()
        if column == "Batch":
            return partial(engine.encode_batch, add_special_tokens=False)
        return lambda texts: [engine.encode(text, add_special_tokens=False) for text in texts]

    return make


def _sentencepiece(path: Path) -> Maker:
    engine = sentencepiece.SentencePieceProcessor(str(path), num_threads=1)
    return lambda column: engine.encode if column == "Batch" else lambda texts: [*map(engine.encode, texts)]


def _fast(model: Model, column: str) -> Run:
    encoder = FastEncoder(model)
    if column == "Batch":
        return partial(encoder.encode_batch, special=True)
    return lambda texts: [encoder.encode(text, special=True) for text in texts]


def _seconds(row: Row, column: str, text: str, rounds: int) -> tuple[float, float]:
    """The median CPU seconds of the engine and of FastEncoder in one cell."""
    makers: dict[str, Maker] = {"engine": row.make_engine, "fast": partial(_fast, row.model)}
    times: dict[str, list[float]] = {name: [] for name in makers}
    ids, size = {}, SIZES[column]
    for name in rotating_order(makers, rounds):
        run = makers[name](column)
        run(["Warming up qzxjv"])
        # New strs each time: Python keeps the UTF-8 form of one that an extension has read.
        texts = [text[start : start + size].encode().decode() for start in range(0, len(text), size)]
        _LARGER_THAN_THE_CACHES[::64] += 1
        seconds, results = timed(partial(run, texts))
        times[name].append(seconds)
        if name not in ids:
            ids[name] = b"".join(
                np.asarray(getattr(each, "ids", each), np.uint32).tobytes() for each in results
            )
        del results
    if ids["engine"] != ids["fast"]:
        raise click.ClickException(
            f"FastEncoder and {row.engine} give different ids for {row.name}, {column}."
        )
    return median(times["engine"]), median(times["fast"])


def measure_encoding(data: Path, texts: Mapping[str, str], rounds: int, names: Sequence[str] = ()) -> None:
    """Writes a table for each text: FastEncoder's MiB/s, and how many times the engine's speed that is.

    With `names`, only those models are measured, and the tables are only printed.
    """
    tables = {label: [["Model", "Engine", *SIZES]] for label in texts}
    # A collection that falls within a timing would cost time in proportion to the models that are loaded.
    gc.disable()
    for row in rows(data, lambda name: name in names or not names):
        for label, text in texts.items():
            size, times = len(text.encode()) / MIB, {key: _seconds(row, key, text, rounds) for key in SIZES}
            # An engine's own batch call is used only if it is quicker than a loop.
            times["Batch"] = min(times["Batch"][0], times["400"][0]), times["Batch"][1]
            cells = [f"{theirs / ours:.1f}× ({size / ours:.0f})" for theirs, ours in times.values()]
            tables[label].append([row.name, row.engine, *cells])
        gc.collect()
    gc.enable()
    for label, table in tables.items():
        (print_table if names else write_table)(label, table)
