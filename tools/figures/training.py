"""Measures `train` beside the trainer of tokenizers, in CPU time summed over threads."""

import json
import subprocess
import sysconfig
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import click
import numpy as np

from equivalence.inputs.derived.cuts import Cuts
from equivalence.model import Bpe, Model
from equivalence.model.pre_tokenizers import ByteLevel
from equivalence.subjects.environments import Requirement
from equivalence.train import train
from tools.figures.measuring import MIB, timed, write_table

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


def measure_training(texts: Mapping[str, str], rounds: int) -> None:
    """Measures the time of `train` beside that of the trainer in tokenizers 0.23.3."""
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
        times = [f"{their_cpu:.2f}", f"{cpu:.2f}", f"{their_cpu / cpu:.1f}×", f"{their_wall / wall:.1f}×"]
        rows.append([label, f"{len(text.encode()) / MIB:.1f}", f"{entries:,.0f}", *times])
    write_table("training", rows)


def measure_large_training(texts: Mapping[str, str]) -> None:
    """Measures the time to train once on 64 MiB: these texts, topped up with installed Python source."""
    documents = list(texts.values())
    size = sum(len(text.encode()) for text in documents)
    folders = [Path(sysconfig.get_path(name)) for name in ("purelib", "stdlib")]
    for path in (path for folder in folders for path in sorted(folder.glob("*/**/*.py"))):
        if size < 64 * MIB:
            documents.append(path.read_text(encoding="utf-8", errors="replace"))
            size += len(documents[-1].encode())
    seconds, model = timed(partial(train, documents, TEMPLATE, 131_072))
    row = [f"{size / MIB:.0f}", f"{len(model.vocabulary):,}", f"{seconds:.1f}"]
    write_table("large training", [["MiB", "Entries", "Seconds"], row])
