"""Measures `check --corpus` against tiktoken beside the obvious script.

The obvious script encodes every document with two engines and compares hashes. It is timed with tiktoken
against tokenizers, and against tiktoken again, as when checking a fork. The floor is a script that only has tiktoken
encode each document once, on every core.
"""

import json
import sys
import tempfile
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import click

from equivalence.formats import load
from equivalence.formats.offer import offer
from tools.figures.measuring import MIB, cost_of, median_cost, print_table, rotating_order, write_table

USUAL_MIB = 240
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
_FLOOR = """
import itertools, json, os, sys, tiktoken
model, corpus = sys.argv[1:]
encode, cores = tiktoken.get_encoding(model).encode_ordinary, os.cpu_count()
for core in range(cores):
    if not os.fork():
        for line in itertools.islice(open(corpus, "rb"), core, None, cores):
            encode(json.loads(line)["text"])
        os._exit(0)
sys.exit(any([os.wait()[1] for _ in range(cores)]))
"""
_CHECK = "`check --corpus`"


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


def measure_corpus(data: Path, size: int, rounds: int) -> None:
    """Times the check and the scripts on `size` MiB. At another size than the usual one, only prints the check's."""
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder) / "corpus.jsonl"
        check = [sys.executable, "-m", "equivalence", "check", MODEL, "--against=tiktoken", "--phase=corpus"]
        commands = {_CHECK: [*check, f"--corpus={corpus}", f"--report={folder}/report"]}
        if size == USUAL_MIB:
            script = [sys.executable, "-c", _OBVIOUS, MODEL, str(corpus)]
            commands["Script: tiktoken and tokenizers"] = [*script, offer(load(MODEL))["tokenizer_json"]]
            commands["Script: tiktoken twice"] = script
            commands["Floor: tiktoken once, on every core"] = [
                sys.executable,
                "-c",
                _FLOOR,
                MODEL,
                str(corpus),
            ]
        # Fills the caches of compiled code and tables.
        write_corpus(data, corpus, 1)
        cost_of(commands[_CHECK])
        write_corpus(data, corpus, size * MIB)
        measured = defaultdict(list)
        for name in rotating_order(commands, rounds):
            measured[name].append(cost_of(commands[name]))
    table = [["", "Wall, s", "CPU, s", "Largest process, MiB", "Its time over the check's"]]
    for name in commands:
        wall, cpu, mib = median_cost(measured[name])
        ratio = wall / median_cost(measured[_CHECK]).wall_seconds
        table.append([name, f"{wall:.1f}", f"{cpu:.1f}", f"{mib:.0f}", f"{ratio:.2f}×"])
    (write_table if size == USUAL_MIB else print_table)("corpus", table)
