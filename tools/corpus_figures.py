"""Time `check --corpus` against tiktoken beside the obvious script, and print a Markdown table.

The obvious script encodes every document with two engines and compares hashes. It is timed with tiktoken
against tokenizers, and against tiktoken again, as when checking a fork. Every figure is of a whole command,
start-up included, and is the median of alternating rounds. DATA is the folder of outside data, with corpora/.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click
import psutil

from equivalence.formats import load
from equivalence.formats.offer import offer

MIB = 1 << 20
MODEL = "o200k_base"
DOCUMENT_CHARACTERS = 16_000

_OBVIOUS = """
import array, hashlib, json, sys, tiktoken
model, corpus, *definition = sys.argv[1:]
one = other = tiktoken.get_encoding(model).encode_ordinary
if definition:
    import tokenizers
    encode = tokenizers.Tokenizer.from_file(definition[0]).compile().encode
    other = lambda text: encode(text, add_special_tokens=False, encode_special_tokens=True).ids
for line in open(corpus, encoding="utf-8"):
    text = json.loads(line)["text"]
    assert len({hashlib.sha256(array.array("I", engine(text))).digest() for engine in (one, other)}) == 1
"""


class Cost(NamedTuple):
    """The time and peak memory of one command. Memory is that of its largest process, and of all together."""

    wall_seconds: float
    cpu_seconds: float
    largest_mib: float
    total_mib: float


def write_corpus(data: Path, path: Path, size: int) -> None:
    """Writes the outside texts as JSON Lines, repeated until there are `size` bytes of text."""
    texts = [file.read_bytes().decode() for file in sorted((data / "corpora").glob("*.txt"))]
    if not texts:
        raise click.ClickException(f"{data / 'corpora'} holds no .txt file.")
    step = DOCUMENT_CHARACTERS
    documents = cycle([text[start : start + step] for text in texts for start in range(0, len(text), step)])
    with path.open("w", encoding="utf-8") as stream:
        while size > 0:
            text = next(documents)
            stream.write(json.dumps({"text": text}, ensure_ascii=False) + "\n")
            size -= len(text.encode())


def cost_of(command: Sequence[str]) -> Cost:
    """Runs a command, and returns what it and its child processes cost. Memory is resident, and sampled."""

    def cpu() -> float:
        times = psutil.Process().cpu_times()
        return times.children_user + times.children_system

    started, cpu_before, largest, total = time.perf_counter(), cpu(), 0, 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.returncode is None:
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                sizes = [member.memory_info().rss for member in (root, *root.children(recursive=True))]
                largest, total = max(largest, *sizes), max(total, sum(sizes))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
    if process.returncode:
        raise click.ClickException(f"A timed command exited with {process.returncode}: {command}")
    return Cost(time.perf_counter() - started, cpu() - cpu_before, largest / MIB, total / MIB)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--size", type=click.IntRange(min=1), default=240, show_default=True, help="MiB of text.")
@click.option("--rounds", type=click.IntRange(min=1), default=3, show_default=True)
@click.option("--alone", is_flag=True, help="Leave the script out, as when measuring memory at a large size.")
def main(data: Path, size: int, rounds: int, alone: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder) / "corpus.jsonl"
        check = [sys.executable, "-m", "equivalence", "check", MODEL, "--against=tiktoken", "--phase=corpus"]
        commands = {"`check --corpus`": [*check, f"--corpus={corpus}", f"--report={folder}/report"]}
        if not alone:
            script = [sys.executable, "-c", _OBVIOUS, MODEL, str(corpus)]
            commands["script: tiktoken and tokenizers"] = [*script, offer(load(MODEL))["tokenizer_json"]]
            commands["script: tiktoken twice"] = script
        # Fills the caches of compiled code and tables.
        write_corpus(data, corpus, 1)
        cost_of(commands["`check --corpus`"])
        write_corpus(data, corpus, size * MIB)
        measured = [[cost_of(command) for command in commands.values()] for _ in range(rounds)]
    costs = [Cost(*map(median, zip(*samples, strict=True))) for samples in zip(*measured, strict=True)]
    click.echo(f"{MODEL}, {size:,} MiB, {psutil.cpu_count()} cores\n")
    click.echo(
        "| | Wall s | CPU s | Largest process, MiB | All processes, MiB | Our share of its wall time |"
    )
    click.echo("|---|--:|--:|--:|--:|--:|")
    for name, (wall, cpu, largest, total) in zip(commands, costs, strict=True):
        share = costs[0].wall_seconds / wall
        click.echo(f"| {name} | {wall:.1f} | {cpu:.1f} | {largest:.0f} | {total:.0f} | {share:.2f} |")


if __name__ == "__main__":
    main()
