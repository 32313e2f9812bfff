"""Time whole commands, start-up included, and print a Markdown table. DATA is the folder of outside data.

Each command runs once with the cache folder as the commands before it left it, which for the first is empty, and
then again. tiktoken's own cache must hold the vocabularies.
"""

import os
import shlex
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import click

from tools.corpus_figures import cost_of

COMMANDS = (
    "check o200k_base --against tiktoken",
    "--help",
    "convert o200k_base o200k.json",
    "diff o200k_base hello --against tiktoken",
    "diff o200k_base hello",
    "encode o200k_base hello",
    "lint o200k_base",
    "prove regex:gpt2 regex:r50k",
    "prove r50k_base DATA/tokenizers/gpt2.json",
    "prove o200k_base o200k.json",
    "check DATA/tokenizers/gpt2.json",
    "check cl100k --against tiktoken",
)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
def main(data: Path) -> None:
    click.echo(
        "| `equivalence` | First run, s | Again, s | CPU, s | Largest process, MiB |\n|---|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["EQUIVALENCE_CACHE_DIR"] = str(Path(folder, "cache"))
        for line in COMMANDS:
            words = [word.replace("DATA", str(data)) for word in shlex.split(line)]
            first, again = (cost_of([sys.executable, "-m", "equivalence", *words]) for _ in range(2))
            times = " | ".join(f"{seconds:.2f}" for seconds in (first.wall_seconds, *again[:2]))
            click.echo(f"| `{line}` | {times} | {again.largest_mib:.0f} |")


if __name__ == "__main__":
    main()
