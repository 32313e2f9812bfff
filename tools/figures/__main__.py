"""Measure speed beside the alternatives, and write the tables of docs/figures.md.

DATA is the folder of outside data. tiktoken's own cache must hold the encodings, llama.cpp must be on this machine, and
some models come from the Hugging Face Hub. Run it with nothing else running.
"""

from pathlib import Path

import click

from tools.figures import commands, corpus, encoding, loading, texts, training

PARTS = ("gate", "commands", "engines", "corpus", "encode", "train", "load")


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="Measure only these.")
@click.option("--rounds", type=click.IntRange(min=1), default=3, show_default=True)
@click.option(
    "--beside",
    type=click.Path(exists=True, dir_okay=False),
    help="The Python of an environment with another release, whose gate is timed too.",
)
@click.option(
    "--model", "models", multiple=True, help="Measure encoding with only these models, and only print it."
)
@click.option(
    "--size", type=click.IntRange(min=1), default=corpus.USUAL_MIB, help="MiB of text for the corpus."
)
def main(
    data: Path, only: tuple[str, ...], rounds: int, beside: str | None, models: tuple[str, ...], size: int
) -> None:
    parts, named = only or PARTS, texts.corpora(data)
    if "gate" in parts:
        commands.measure_gate(rounds, beside and str(Path(beside).absolute()))
    if "commands" in parts:
        commands.measure_commands(data)
    if "engines" in parts:
        commands.measure_other_engines(data)
    if "corpus" in parts:
        corpus.measure_corpus(data, size, rounds)
    if "encode" in parts:
        encoding.measure_encoding(
            data, {"English": named["English"], "Mixed": texts.mixed(named)}, rounds, models
        )
    if "train" in parts:
        training.measure_training({label: named[label] for label in ("English", "code", "Chinese")}, rounds)
        training.measure_large_training(named)
    if "load" in parts:
        loading.measure_loading(data, rounds)


if __name__ == "__main__":
    main()
