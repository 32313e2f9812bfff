"""`equivalence diff`: compares subjects on one text."""

from pathlib import Path
from typing import Any

import click

from equivalence.cli.options import against_option, model_options, timeout_option
from equivalence.cli.reading import exact_text, read_ids
from equivalence.errors import EquivalenceError


@click.command("diff")
@click.argument("model")
@click.argument("text", required=False)
@against_option
@click.option(
    "--oracle", default="reference", show_default=True, metavar="SUBJECT", help="What to compare with."
)
@click.option("--special", is_flag=True, help="Recognise special tokens in the text.")
@click.option("--wrap", is_flag=True, help="Add the post-processor's prefix and suffix tokens.")
@click.option("--escaped", is_flag=True, help=r"""Read TEXT as reports print it: '"x\n" + "a" * 500'.""")
@click.option(
    "--file", type=click.Path(dir_okay=False, path_type=Path), help="Take the text from a UTF-8 file."
)
@click.option("--ids", metavar="1,2,3", help="Decode these ids, in place of a text.")
@click.option("--skip-special", is_flag=True, help="With --ids: leave special tokens out.")
@click.option("--stream", metavar="1,2/3", help="Stream these ids, with / between the steps.")
@timeout_option
@model_options
def command(
    model: str,
    text: str | None,
    against: tuple[str, ...],
    oracle: str,
    special: bool,
    wrap: bool,
    escaped: bool,
    file: Path | None,
    ids: str | None,
    skip_special: bool,
    stream: str | None,
    timeout: float | None,
    **load_options: Any,
) -> None:
    """Compare the pieces, tokens and merges of one text, or the decoding of ids.

    TEXT is taken verbatim; put -- before one that starts with a dash. Exit status: 0 the same, 1 different,
    2 a subject that you named could not run.
    """
    from equivalence import formats
    from equivalence.commands.diff import compare_case
    from equivalence.core.case import Case, Encode, sequence_case
    from equivalence.inputs.spelling.escapes import read_spelling
    from equivalence.render.comparison import print_comparison

    if [text, file, ids, stream].count(None) != 3:
        raise click.UsageError("Give either TEXT, --file, --ids or --stream.")
    if skip_special and ids is None:
        raise click.UsageError("--skip-special goes with --ids.")
    steps = None if stream is None else [read_ids(step) for step in stream.split("/")]
    case = sequence_case(None if ids is None else read_ids(ids), steps, skip_special=skip_special)
    if case is None:
        text = _read(file) if file else exact_text(text or "")
        case = Case(read_spelling(text) if escaped else text, Encode(special, wrap))
    elif special or wrap or escaped:
        raise click.UsageError("--special, --wrap and --escaped go with a text, and not with ids.")
    comparison = compare_case(
        lambda: formats.load(model, **load_options),
        case,
        against,
        oracle=oracle,
        timeout=timeout,
        load_options=load_options,
    )
    print_comparison(comparison)
    raise SystemExit(comparison.exit_status)


def _read(file: Path) -> str:
    from equivalence.report.replay import from_file

    try:
        return from_file(file.read_bytes())
    except OSError as error:
        raise EquivalenceError(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise EquivalenceError(f"{file} is not UTF-8 at byte {error.start}. Save it as UTF-8.") from error
