"""`equivalence report`: renders, merges or compares stored reports."""

from pathlib import Path

import click

from equivalence.cli.outputs import protect_from_reports
from equivalence.files import same_file


@click.command("report")
@click.argument("paths", nargs=-1, required=True, metavar="REPORT...", type=click.Path(path_type=Path))
@click.option("--merge", is_flag=True, help="Join the shards of one run.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request or a job summary.")
@click.option(
    "--report",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write report.json, report.html, report.md and junit.xml here.",
)
def command(paths: tuple[Path, ...], merge: bool, markdown: bool, folder: Path | None) -> None:
    """Render, merge or compare stored reports. A REPORT is a report.json, or its folder.

    \b
    equivalence report RUN               show it again; exits as that run did
    equivalence report OLD NEW           what changed; exits 1 on a regression
    equivalence report --merge SHARD...  join the shards of one run
    """
    from equivalence.render import REPORT_FILES, write_all, write_pages
    from equivalence.render.markdown import report_markdown
    from equivalence.render.regression import print_regression, regression_markdown
    from equivalence.render.terminal import print_report
    from equivalence.report.regression import compare
    from equivalence.report.shards import merge_reports
    from equivalence.report.store import read_report, report_file

    if not merge and len(paths) > 2:
        raise click.UsageError("Name one report, or OLD and NEW, or add --merge.")
    if not merge and len(paths) == 2 and folder:
        raise click.UsageError(
            "--report writes one run. To keep a comparison, redirect --markdown to a file."
        )
    reports = [read_report(path) for path in paths]
    if not merge and len(reports) == 2:
        regression = compare(*reports)
        if markdown:
            click.echo(regression_markdown(regression).encode(), nl=False)
        else:
            print_regression(regression)
        raise SystemExit(regression.exit_status)
    report = merge_reports(reports) if merge else reports[0]
    if folder:
        sources = [report_file(path) for path in paths]
        if not merge and same_file(sources[0], report_file(folder)):
            # The run is rendered in its own folder, so its report.json stays as it is.
            write_pages(report, folder)
        else:
            protect_from_reports(folder, REPORT_FILES, sources)
            report = write_all(report, folder)
    if markdown:
        click.echo(report_markdown(report).encode(), nl=False)
    else:
        print_report(report)
    raise SystemExit(report.exit_status)
