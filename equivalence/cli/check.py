"""`equivalence check`: compares subjects with an oracle, and writes the reports."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from equivalence.cli.options import POSITIVE, against_option, field_option, model_options, timeout_option
from equivalence.cli.reporting import known_option, report_option, run_and_report, update_known_option


def _shard(_ctx: click.Context, _param: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    index, _, count = value.partition("/")
    if not (index.isdecimal() and count.isdecimal()):
        raise click.BadParameter(f"{value!r} is not I/N, as in 2/4.")
    return int(index), int(count)


@click.command()
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@against_option
@click.option("--oracle", metavar="SUBJECT", help="What to compare with.  [default: reference]")
@click.option("--phase", "phases", multiple=True, metavar="NAME", help="Run only this phase; repeatable.")
@click.option(
    "--corpus", multiple=True, metavar="PATH", help="Also compare this text: a file, folder or glob."
)
@field_option
@click.option(
    "--digests",
    type=click.Path(path_type=Path),
    metavar="REPORT",
    help="Compare the corpus with the digests in an earlier report.",
)
@click.option(
    "--resume",
    is_flag=True,
    help="Resume an interrupted corpus run of a cmd: or py: subject that is unchanged.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the corpus on this Dask cluster.")
@known_option
@update_known_option
@click.option(
    "--fixtures", multiple=True, type=click.Path(path_type=Path), help="Your own cases: a file or a folder."
)
@click.option(
    "--keep",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Add each new finding to this fixture file.",
)
@click.option(
    "--seed", type=int, default=0, show_default=True, help="Chooses the texts of the properties phase."
)
@report_option
@click.option(
    "--shard", metavar="I/N", callback=_shard, help="Run one part; `report --merge` joins the parts."
)
@click.option(
    "--budget",
    type=POSITIVE,
    metavar="SECONDS",
    help="Run what fits in this time, and say what was left out.",
)
@click.option("--fail-fast", is_flag=True, help="Stop at the first new finding.")
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many tasks run at once.",
)
@timeout_option
@click.option(
    "--memory", type=click.IntRange(min=1), metavar="MIB", help="How much memory a subject may use."
)
@model_options
def command(
    models: tuple[str, ...],
    against: tuple[str, ...],
    phases: tuple[str, ...],
    keep: Path | None,
    folder: Path,
    memory: int | None,
    **options: Any,
) -> None:
    """Compare tokenizers with the reference, or with each other.

    \b
    MODEL    an embedded model, a tiktoken encoding, hf:ORG/NAME, a file or
             folder, or regex:PATTERN.  [default: every embedded model]
    SUBJECT  a built-in one such as tiktoken, tokenizers or sentencepiece;
             NAME==VERSION, NAME@PATH_OR_URL, py:MODULE:FUNCTION or cmd:COMMAND
    Phases   fixtures, properties, characters, boundaries, normalizers,
             vocabulary, specials, decoding, offsets, sizes, state;
             corpus with --corpus

    Exits with 0 if there is no difference beyond the known ones, 1 if there is, and 2 if something that you
    named went unchecked.
    """
    from equivalence.commands.check import check
    from equivalence.render.terminal import print_early_finding

    on_finding = None if options["fail_fast"] else print_early_finding
    run = partial(
        check, models, against, phases=phases or None, memory=memory and memory << 20, on_finding=on_finding
    )
    run_and_report(run, models, folder, options, keep)
