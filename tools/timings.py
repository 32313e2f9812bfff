"""Time whole commands, start-up included, and print two Markdown tables. DATA is the folder of outside data.

The first table has `check`, with an empty cache folder and then again. The second has the other commands on a
model of each kind, each run once. tiktoken's own cache must hold the vocabularies. Two models come from the Hub, and
one from the wheel of mistral-common.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import click

from equivalence.formats import hub
from equivalence.subjects import resolve
from tools.measuring import MIB, print_table

CHECKS = ("check o200k_base --against tiktoken",)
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


def _run(line: str) -> tuple[float, float, float]:
    """Runs a command. Returns its wall seconds, its CPU seconds, and the peak MiB of its largest process."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "equivalence", *shlex.split(line)]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise click.ClickException(f"`{line}` exited with {process.returncode}: {output.read()[-500:]!r}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_bytes / MIB


def _check_cells(line: str) -> list[str]:
    (first, _, _), (again, cpu, mib) = _run(line), _run(line)
    return [f"`{line}`", f"{first:.1f}", f"{again:.1f}", f"{cpu:.1f}", f"{mib:.0f}"]


def _model_cells(row: Row) -> list[str]:
    words = {name: shlex.quote(str(value)) for name, value in row._asdict().items()}
    costs = [_run(line.format(**words)) for line in COMMANDS.values()]
    return [row.label, *(f"{seconds:.1f} ({mib:.0f})" for seconds, _, mib in costs)]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
def main(data: Path) -> None:
    models = list(rows(data))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["EQUIVALENCE_CACHE_DIR"] = str(Path(folder, "cache"))
        heading = ["`equivalence`", "First run, s", "Again, s", "CPU, s", "Largest process, MiB"]
        print_table("With empty caches, and then again:", [heading, *map(_check_cells, CHECKS)])
        heading = ["Model and its entries", *(f"`{name}`" for name in COMMANDS)]
        print_table("Seconds, with the largest process's MiB:", [heading, *map(_model_cells, models)])


if __name__ == "__main__":
    main()
