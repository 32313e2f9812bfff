"""`equivalence check`: compares subjects with an oracle, and writes the reports."""

import os
import signal
import sys
from pathlib import Path
from typing import Any

import click

from equivalence.cli.options import POSITIVE, field_option, model_options, timeout_option
from equivalence.cli.outputs import protect_from_reports
from equivalence.files import refuse_to_overwrite


def _shard(_ctx: click.Context, _param: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    index, _, count = value.partition("/")
    if not (index.isdecimal() and count.isdecimal()):
        raise click.BadParameter(f"{value!r} is not I/N, as in 2/4.")
    return int(index), int(count)


@click.command()
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@click.option(
    "--against",
    multiple=True,
    metavar="SUBJECT",
    help="What to check; repeatable.  [default: tiktoken and tokenizers]",
)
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
@click.option("--known", type=click.Path(path_type=Path), metavar="FILE", help="Differences that you accept.")
@click.option("--update-known", is_flag=True, help="Update the --known file to accept what this run finds.")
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
@click.option(
    "--report",
    "folder",
    type=click.Path(path_type=Path),
    metavar="DIR",
    default="reports/latest",
    show_default=True,
    help="Where the reports go.",
)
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
    SUBJECT  a built-in one such as tiktoken, tokenizers, reference or fast;
             NAME==VERSION, NAME@PATH_OR_URL, py:MODULE:FUNCTION or cmd:COMMAND
    Phases   fixtures, properties, characters, boundaries, normalizers,
             vocabulary, specials, sizes, state; corpus with --corpus

    Exits with 0 if there is no difference beyond the known ones, 1 if there is, and 2 if something that you
    named went unchecked.
    """
    from equivalence.commands.check import Interrupted, check
    from equivalence.commands.keep import keep_as_fixtures
    from equivalence.core.verdict import Topic
    from equivalence.render import REPORT_FILES, clear_reports, write_all
    from equivalence.render.terminal import print_early_finding, print_report, progress
    from equivalence.report.store import report_file

    # A CI system cancels a job with SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    inputs = [*models, *options["corpus"], *options["fixtures"]]
    inputs += [report_file(options["digests"])] if options["digests"] else []
    known, kept = [options["known"]] if options["known"] else [], [keep] if keep else []
    # --keep may name one of the --fixtures files: that is its usual use.
    refuse_to_overwrite(kept, [*models, *options["corpus"], *known], "Give another --keep.")
    refuse_to_overwrite(known if options["update_known"] else [], inputs, "Give another --known.")
    protect_from_reports(folder, REPORT_FILES, [*inputs, *known, *kept])
    # Remove the old reports first, so that a run that dies does not leave an earlier pass behind.
    clear_reports(folder, inputs)
    words = ["equivalence", *(word for word in sys.argv[1:] if word != "--update-known")]
    try:
        with progress() as show:
            report = check(
                models,
                against,
                phases=phases or None,
                memory=memory and memory << 20,
                progress=show,
                on_finding=None if options["fail_fast"] else print_early_finding,
                command=words,
                **options,
            )
    except Interrupted as interrupted:
        report = interrupted.report
    report = write_all(report, folder)
    if keep:
        click.echo(f"Added {keep_as_fixtures(report, keep)} case(s) to {keep}.", err=True)
    click.echo(f"Reports are in {folder}.", err=True)
    print_report(report)
    if not report.complete or any(gap.topic is Topic.STOPPED for gap in report.gaps):
        # Exit without waiting for the worker threads, whose subjects have been killed.
        sys.stdout.flush()
        os._exit(report.exit_status)
    sys.exit(report.exit_status)
