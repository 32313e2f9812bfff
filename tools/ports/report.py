"""Runs the default check on each published port and writes reports/ports.md.

Every difference in ids is put to the port's engine as well. The exit status is 1 if that does not confirm one, if a
fault that ports.toml expects goes unnamed, or if a port could not be checked. With PORT names, only their
sections of the report are renewed.
"""

import re
from pathlib import Path

import click

from equivalence.commands.check import check
from equivalence.core.verdict import GapKind, Topic
from equivalence.files import write_atomically
from equivalence.formats import load
from equivalence.render.text import printable, visible
from equivalence.report.records import Finding, Report
from equivalence.subjects import resolve
from tools.ports import Port, ports

PAGE = Path(__file__).parents[2] / "reports" / "ports.md"

_INTRODUCTION = """\
# Published ports

What `equivalence check` finds in each port, at the version named. A port of tiktoken gets the default check on OpenAI's
vocabularies. A port that reads a tokenizer.json gets the phases named, on two small embedded models, with special
tokens recognised. `nox -s ports` writes this page. tiktoken 0.14 or tokenizers 1.0 gives the expected ids of every
difference listed. Most of these differences do not arise in ordinary text, and a later release may have none of them.

A cause is named when the reference with that fault [predicts the port's output](../docs/findings.md). It describes
behaviour: the ports' code was not read. Replay commands run from the root of this repository.
"""


def _code(text: str) -> str:
    return "`` " + text.replace("|", r"\|") + " ``"


def _ids(ids: list[int] | None) -> str:
    return "no ids" if ids is None else str(ids) if len(ids) <= 8 else f"{len(ids):,} ids"


def _unconfirmed(port: Port, report: Report) -> list[str]:
    complaints = []
    with resolve(port.engine).open() as engine:
        for finding in report.findings:
            if finding.actual is not None:
                engine.load(load(finding.model))
                if engine.encode([finding.text], special=finding.special or port.reads_json) != [
                    finding.expected
                ]:
                    complaints.append(
                        f"{port.engine} does not confirm {visible(finding.text)} on {finding.model}."
                    )
    return complaints


def _verdict(report: Report) -> str:
    new = [finding for finding in report.findings if not finding.known]
    if any(finding.actual is not None for finding in new):
        return "other ids"
    if new:
        return "same ids, but fails on some text"
    return "same ids" if report.passed else "not fully checked"


def _row(findings: list[Finding]) -> str:
    shown = min(findings, key=lambda finding: len(finding.text))
    cause = shown.cause or f"unnamed ({shown.stage})"
    if shown.known:
        cause += " (as tiktoken does)"
    trigger = f" Trigger: {_code(shown.trigger)}"
    cells = [
        cause,
        shown.explanation.replace("|", r"\|") + trigger,
        shown.model,
        _code(visible(shown.text)),
        _ids(shown.expected),
        _ids(shown.actual),
    ]
    return f"| {' | '.join(cells)} |"


def _section(port: Port, report: Report) -> str:
    by_cause: dict[tuple[str | None, str], list[Finding]] = {}
    for finding in report.findings:
        by_cause.setdefault((finding.cause, finding.stage), []).append(finding)
    lines = [
        f"## {port.name}",
        "",
        f"{port.package} {port.version} ({port.registry}): **{_verdict(report)}**.",
    ]
    ran = " and ".join(cell.model for cell in report.cells if cell.ran) or "no model"
    phases = f", in the phases {', '.join(port.phases)}" * bool(port.phases)
    lines[-1] += f" {report.cases:,} cases on {ran}{phases}. {port.note}".rstrip()
    refusals = {cell.model: printable(cell.reason or "", limit=200) for cell in report.cells if not cell.ran}
    lines += (f"It refuses {model}: {_code(reason)}" for model, reason in refusals.items())
    long_texts = (gap for gap in report.gaps if gap.topic is Topic.LONG_TEXTS and gap.kind is GapKind.LIMIT)
    if stopped := next((gap for gap in long_texts if gap.cases), None):
        lines += ["", f"Long texts were cut short, as here: {stopped.detail}"]
    if by_cause:
        lines += [
            "",
            f"| Cause | What happens | Model | Smallest input | {port.engine} | Port |",
            "|---|---|---|---|---|---|",
        ]
        lines += map(_row, by_cause.values())
        replays = (
            min(findings, key=lambda finding: len(finding.text)).replay for findings in by_cause.values()
        )
        lines += [
            "",
            "```sh",
            *(replay for replay in replays if len(replay) < 300 and "--file" not in replay),
            "```",
        ]
    return "\n".join(lines) + "\n"


def _page(sections: dict[str, str]) -> str:
    rows = []
    for name in (name for name in ports() if name in sections):
        verdict = re.findall(r"\*\*(.*?)\*\*", sections[name])[0]
        causes = re.findall(r"(?m)^\| ([a-z][^|]*?) \|", sections[name])
        port = ports()[name]
        rows.append(f"| [{name}](#{name}) | {port.version} | {verdict} | {', '.join(causes)} |\n")
    table = "| Port | Version | Verdict | Causes |\n|---|---|---|---|\n" + "".join(rows)
    return "\n".join([_INTRODUCTION, table, *(sections[name] for name in ports() if name in sections)])


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(ports())), metavar="[PORT]...")
def main(names: tuple[str, ...]) -> None:
    complaints = []
    for port in (port for port in ports().values() if port.name in names or not names):
        port.install()
        report = check(port.models, port.subject, phases=port.phases or None)
        causes = {finding.cause or f"unnamed {finding.stage}" for finding in report.findings}
        click.echo(f"{port.name}: {_verdict(report)} in {report.seconds:.0f} s; {', '.join(sorted(causes))}")
        missed = [f"{cause} was not named." for cause in port.faults if cause not in causes]
        complaints += [
            f"{port.name}: {line}" for line in (*missed, *report.problems, *_unconfirmed(port, report))
        ]
        earlier = PAGE.read_text(encoding="utf-8") if PAGE.exists() else ""
        sections = {part.split()[1]: part.rstrip() + "\n" for part in re.split(r"(?m)^(?=## )", earlier)[1:]}
        write_atomically(PAGE, _page(sections | {port.name: _section(port, report)}).encode())
    if complaints:
        raise click.ClickException("\n".join(complaints))


if __name__ == "__main__":
    main()
