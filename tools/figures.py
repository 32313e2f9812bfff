"""Measure the encoder, the trainer and .ttkb loading beside their alternatives, and print Markdown tables.

Times are the CPU time of the process that does the work, summed over its threads, so that a busy machine
distorts them less. Rounds alternate between the implementations, and each figure is the median. DATA is the folder of
outside data, with corpora/, openai/, sentencepiece/ and tokenizers/. Three more models come from the Hugging Face hub.
"""

import json
import os
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import click
import numpy as np

from equivalence.formats import load, save
from equivalence.inputs.derived.cuts import Cuts
from equivalence.model import Bpe, Model
from equivalence.model.pre_tokenizers import ByteLevel
from equivalence.subjects.environments import Requirement
from equivalence.train import train
from tools.encoder_figures import measure_encoding
from tools.measuring import MIB, print_table, rotating_order, timed

PARTS = ("encode", "train", "load")
TEMPLATE = Model("trained", Bpe({}), (ByteLevel(use_regex=True),))
TRAINED_ENTRIES = 32_768

# Runs in tokenizers 0.23.3's own environment. Prints its CPU time, its wall time and the size of the
# vocabulary.
_THEIR_TRAINER = """
import json, sys, time
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
texts, size = json.load(sys.stdin)
tokenizer = Tokenizer(models.BPE())
tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
trainer = trainers.BpeTrainer(
    vocab_size=size, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
)
cpu, wall = time.process_time(), time.perf_counter()
tokenizer.train_from_iterator(texts, trainer)
print(time.process_time() - cpu, time.perf_counter() - wall, tokenizer.get_vocab_size())
"""


def corpora(data: Path) -> dict[str, str]:
    """Returns the texts to measure on, by name."""

    def read(path: Path) -> str:
        return path.read_bytes().decode()

    return {
        "English": read(data / "corpora/en_moby_dick.txt"),
        "code": "".join(map(read, sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))),
        "Chinese": read(data / "corpora/zh_hongloumeng.txt"),
        "multilingual": read(data / "corpora/udhr_all.txt"),
    }


def mixed(texts: Mapping[str, str]) -> str:
    """Returns about 1.5 MiB of code, Chinese and many languages. A stretch of the last is about one translation."""
    languages = texts["multilingual"]
    stretches = [languages[start : start + 10_000] for start in range(70_000, len(languages), 110_000)]
    return "".join([texts["code"][-500_000:], texts["Chinese"][-130_000:], *stretches])


def measure_training(texts: Mapping[str, str], rounds: int) -> None:
    """Prints the time of `train` beside that of the trainer in tokenizers 0.23.3."""
    python = str(Requirement("tokenizers", version="0.23.3").interpreter())
    train(["Warming up"], TEMPLATE, 300)
    rows = [["Text", "MiB", "Entries", "tokenizers 0.23.3", "train", "Ratio", "Ratio of wall times"]]
    for label, text in {**texts, "all": "".join(texts.values())}.items():
        # Short documents, so that tokenizers can spread them over its threads.
        documents = [stretch for stretch, _ in Cuts(TEMPLATE).chunks([text], 1 << 14)]
        command, request = [python, "-I", "-c", _THEIR_TRAINER], json.dumps([documents, TRAINED_ENTRIES])
        runs = []
        for _ in range(rounds):
            began = time.perf_counter()
            seconds, model = timed(partial(train, documents, TEMPLATE, TRAINED_ENTRIES))
            ours = (seconds, time.perf_counter() - began, len(model.vocabulary))
            runs.append(
                [ours, [*map(float, subprocess.check_output(command, input=request, text=True).split())]]
            )
        (cpu, wall, entries), (their_cpu, their_wall, their_entries) = np.median(np.array(runs), axis=0)
        if abs(entries - their_entries) > entries / 100:
            raise click.ClickException(f"On {label} the trainers did not learn equally many entries.")
        times = [f"{their_cpu:.2f}", f"{cpu:.2f}", f"{their_cpu / cpu:.1f}x", f"{their_wall / wall:.1f}x"]
        rows.append([label, f"{len(text.encode()) / MIB:.1f}", f"{entries:,.0f}", *times])
    cores = f"tokenizers on {os.cpu_count()} cores, train on one"
    print_table(f"Training with GPT-2's pattern, seconds of CPU ({cores})", rows)


def measure_large_training(texts: Mapping[str, str]) -> None:
    """Prints the time to train once on 64 MiB: these texts, topped up with installed Python source."""
    documents = list(texts.values())
    size = sum(len(text.encode()) for text in documents)
    folders = [Path(sysconfig.get_path(name)) for name in ("purelib", "stdlib")]
    for path in (path for folder in folders for path in sorted(folder.glob("*/**/*.py"))):
        if size < 64 * MIB:
            documents.append(path.read_text(encoding="utf-8", errors="replace"))
            size += len(documents[-1].encode())
    seconds, model = timed(partial(train, documents, TEMPLATE, 131_072))
    row = [f"{size / MIB:.0f}", f"{len(model.vocabulary):,}", f"{seconds:.1f}"]
    print_table("Training once, on those texts and more code", [["MiB", "Entries", "Seconds"], row])


def measure_loading(data: Path, rounds: int) -> None:
    """Prints the time to load each vocabulary as .tiktoken and as .ttkb."""
    rows = [
        ["Vocabulary", ".tiktoken", ".ttkb", "Ratio", "With every entry read: .tiktoken", ".ttkb", "Ratio"]
    ]
    for name in ("r50k", "cl100k", "o200k"):
        with tempfile.TemporaryDirectory() as folder:
            paths = {"text": data / f"openai/{name}_base.tiktoken", "binary": Path(folder, "model.ttkb")}
            save(load(paths["text"], pattern=name), paths["binary"])
            times: dict[str, list[tuple[float, float]]] = {form: [] for form in paths}
            for form in rotating_order(paths, rounds):
                loading, model = timed(partial(load, paths[form], pattern=name))
                reading, _ = timed(partial(lambda bpe: list(bpe.vocabulary.values()), model.as_bpe()))
                times[form].append((loading, loading + reading))
        text, binary = (np.median(taken, axis=0) * 1000 for taken in times.values())
        pairs = zip(text, binary, strict=True)
        rows.append(
            [f"{name}_base", *(cell for a, b in pairs for cell in (f"{a:.1f}", f"{b:.1f}", f"{a / b:.1f}x"))]
        )
    print_table("Loading, milliseconds", rows)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="Measure only these.")
@click.option("--model", "models", multiple=True, help="Measure encoding with only these models.")
@click.option("--rounds", type=click.IntRange(min=1), default=3, show_default=True)
def main(data: Path, only: tuple[str, ...], models: tuple[str, ...], rounds: int) -> None:
    parts, texts = only or PARTS, corpora(data)
    if "encode" in parts:
        measure_encoding(data, {"English": texts["English"], "Mixed": mixed(texts)}, rounds, models)
    if "train" in parts:
        measure_training({label: texts[label] for label in ("English", "code", "Chinese")}, min(rounds, 3))
        measure_large_training(texts)
    if "load" in parts:
        measure_loading(data, rounds)


if __name__ == "__main__":
    main()
