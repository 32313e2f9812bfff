"""`equivalence diff`: compares subjects on one text."""

from pathlib import Path
from typing import Any

import click

from equivalence.cli.options import model_options, timeout_option
from equivalence.cli.reading import exact_text
from equivalence.errors import EquivalenceError


@click.command("diff")
@click.argument("model")
@click.argument("text", required=False)
@click.option(
    "--against",
    multiple=True,
    metavar="SUBJECT",
    help="What to check; repeatable.  [default: tiktoken, tokenizers]",
)
@click.option(
    "--oracle", default="reference", show_default=True, metavar="SUBJECT", help="What to compare with."
)
@click.option("--special", is_flag=True, help="Recognise special tokens in the text.")
@click.option("--wrap", is_flag=True, help="Add the post-processor's prefix and suffix tokens.")
@click.option("--escaped", is_flag=True, help=r"""Read TEXT as reports print it: '"x\n" + "a" * 500'.""")
@click.option(
    "--file", type=click.Path(dir_okay=False, path_type=Path), help="Take the text from a UTF-8 file."
)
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
    timeout: float | None,
    **load_options: Any,
) -> None:
    """Compare the pieces, tokens and merges of one text.

    TEXT is taken verbatim; put -- before one that starts with a dash. Exit status: 0 the same, 1 different,
    2 a subject that you named could not run.
    """
    from equivalence import formats
    from equivalence.commands.diff import compare_text
    from equivalence.inputs.spelling.escapes import read_spelling
    from equivalence.render.comparison import print_comparison

    if file is not None and text is None:
        text = _read(file)
    elif file is not None or text is None:
        raise click.UsageError("Give either TEXT or --file.")
    else:
        text = exact_text(text)
    comparison = compare_text(
        lambda: formats.load(model, **load_options),
        read_spelling(text) if escaped else text,
        against,
        oracle=oracle,
        special=special,
        wrap=wrap,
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
