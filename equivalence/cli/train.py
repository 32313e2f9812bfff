"""`equivalence train`: learns a vocabulary from a corpus."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from equivalence.cli.convert import write_model
from equivalence.cli.options import dialect_option, field_option
from equivalence.cli.outputs import OTHER_OUT, model_files, protect_data
from equivalence.errors import EquivalenceError
from equivalence.files import refuse_to_overwrite, same_file
from equivalence.model import AddedToken, Bpe, Model, decoders
from equivalence.model.pre_tokenizers import SplitBytes, matches_of


@click.command("train")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("corpus", nargs=-1, required=True)
@click.option(
    "--size", required=True, type=click.IntRange(min=1), metavar="N", help="Entries, besides special tokens."
)
@click.option("--pattern", metavar="NAME_OR_REGEX", help="Split by this pattern, and merge bytes.")
@click.option(
    "--split-bytes", metavar="BYTES", help="Start a piece before each of these bytes, as bpe.cpp does."
)
@click.option("--like", metavar="MODEL", help="Take the pipeline and the merge mode of this BPE model.")
@dialect_option("--pattern")
@click.option(
    "--special",
    multiple=True,
    metavar="TEXT",
    help="A special token; repeatable. Their ids follow the entries.",
)
@click.option(
    "--alphabet",
    type=click.IntRange(min=0),
    metavar="N",
    help="For a character-level model: start from the N commonest characters.",
)
@field_option
def command(
    out: Path,
    corpus: tuple[str, ...],
    size: int,
    pattern: str | None,
    split_bytes: str | None,
    like: str | None,
    dialect: str,
    special: tuple[str, ...],
    alphabet: int | None,
    field: str | None,
) -> None:
    """Learn a vocabulary from CORPUS (files, folders and globs) and write it as OUT: a .tiktoken, .ttkb, .json
    (tokenizer.json), tekken.json or .bpe file, or vocab.json with merges.txt.

    Training joins the commonest pair of neighbours, and repeats. Ties go to the lowest ids, so the same text
    always gives the same file.
    """
    if [pattern, split_bytes, like].count(None) != 2:
        raise click.UsageError("Give exactly one of --pattern (such as o200k), --split-bytes and --like.")
    if "" in special:
        raise click.UsageError("A special token cannot be empty.")
    from equivalence.formats import load
    from equivalence.formats.saving import serialize
    from equivalence.inputs.corpus import corpus_files, read_documents
    from equivalence.render.terminal import progress
    from equivalence.train import train

    template = load(like) if like is not None else _byte_level(pattern, split_bytes, dialect)
    if alphabet is not None and template.byte_level:
        raise click.UsageError("--alphabet is for a model that merges characters. This one merges bytes.")
    template = _with_special(replace(template, name="the trained model"), special)
    # Serialize an empty model first, to refuse a format that cannot hold the pipeline before training.
    outputs = list(serialize(train([], template, 1 << 16), out)[0])
    refuse_to_overwrite(outputs, [*corpus, *model_files(template)], OTHER_OUT)
    found = corpus_files(corpus, field)
    # An earlier run's model may lie in a folder of the corpus. It is replaced, and is not learnt from.
    files = [file for file in found if not any(same_file(file, output) for output in outputs)]
    if not files:
        refuse_to_overwrite(outputs, found, OTHER_OUT)
    # If OUT is forgotten, as in `train data/*.json`, the first data file takes its place.
    if len(files) < len(found) or out.suffix.lower() not in (".tiktoken", ".ttkb"):
        protect_data(out, outputs)

    def texts() -> Iterator[str]:
        characters = 0
        for done, file in enumerate(files):
            show(str(file), done, len(files))
            for document in read_documents(file, template, field=field):
                characters += len(document.text)
                yield document.text
        if not characters:
            raise EquivalenceError(f"There is no text to learn from in {', '.join(corpus)}.")

    with progress() as show:
        model = train(texts(), template, size, alphabet=alphabet)
    if len(model.vocabulary) < size:
        click.echo(f"Note: the text ran out of pairs at {len(model.vocabulary):,} entries.", err=True)
    write_model(out, *serialize(model, out))


def _byte_level(pattern: str | None, split_bytes: str | None, dialect: str) -> Model:
    """Returns an empty byte-level model that splits by the pattern, or else by the split bytes."""
    from equivalence.formats.named_patterns import resolve_pattern

    steps = (
        (SplitBytes(os.fsencode(split_bytes or "")),)
        if pattern is None
        else matches_of(resolve_pattern(pattern, dialect))
    )
    return Model("", Bpe({}), steps, decoders=(decoders.ByteLevel(),))


def _with_special(model: Model, contents: tuple[str, ...]) -> Model:
    """Returns the model with these special tokens added, unless it already has them."""
    known = {token.content for token in model.added_tokens}
    new = [content for content in dict.fromkeys(contents) if content not in known]
    first = max((token.id + 1 for token in model.added_tokens), default=0)
    added = (AddedToken(content, token_id) for token_id, content in enumerate(new, first))
    return replace(model, added_tokens=(*model.added_tokens, *added))
