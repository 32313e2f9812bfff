"""What `check` and `audit` share: their options for reports and known differences, and writing the reports."""

import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from equivalence.cli.outputs import protect_from_reports
from equivalence.files import refuse_to_overwrite

if TYPE_CHECKING:
    from equivalence.report.records import Report

known_option = click.option(
    "--known", type=click.Path(path_type=Path), metavar="FILE", help="Differences that you accept."
)
update_known_option = click.option(
    "--update-known", is_flag=True, help="Update the --known file to accept what this run finds."
)
report_option = click.option(
    "--report",
    "folder",
    type=click.Path(path_type=Path),
    metavar="DIR",
    default="reports/latest",
    show_default=True,
    help="Where the reports go.",
)


def run_and_report(
    run: "Callable[..., Report]",
    models: Sequence[str],
    folder: Path,
    options: Mapping[str, Any],
    keep: Path | None = None,
) -> NoReturn:
    """Calls `run` with the options, writes its reports to `folder`, prints the result, and exits with its status."""
    from equivalence.commands.check import Interrupted
    from equivalence.commands.keep import keep_as_fixtures
    from equivalence.core.verdict import Topic
    from equivalence.render import REPORT_FILES, clear_reports, write_all
    from equivalence.render.terminal import print_report, progress
    from equivalence.report.store import report_file

    # A CI system cancels a job with SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    inputs = [*models, *options["corpus"], *options.get("fixtures", ())]
    inputs += [report_file(options["digests"])] if options.get("digests") else []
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
            report = run(progress=show, command=words, **options)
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
