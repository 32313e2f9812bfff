"""Writes and reads `report.json`.

The standard library's codec does the work, because msgspec's refuses the lone surrogates that inputs hold.
"""

import json
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from equivalence.errors import EquivalenceError
from equivalence.files import write_atomically
from equivalence.report.migration import with_gaps
from equivalence.report.records import Finding, Report
from equivalence.report.replay import input_file, to_file
from equivalence.shell import command_line

FORMAT = 1
FILE_NAME = "report.json"


def write_report(report: Report, folder: str | PathLike[str]) -> Report:
    """Writes report.json, and the inputs too long for a command line. Returns the report as it was written."""
    report = replace(report, findings=[_save_input(finding, Path(folder)) for finding in report.findings])
    fields = (f'"{name}": {_by_line(value)}' for name, value in msgspec.to_builtins(report).items())
    write_atomically(Path(folder) / FILE_NAME, ("{\n" + ",\n".join(fields) + "\n}\n").encode("ascii"))
    return report


def report_file(path: str | PathLike[str]) -> Path:
    """The report that a path names: the file itself, or the one in that folder."""
    return Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)


def read_report(path: str | PathLike[str]) -> Report:
    """Reads a report, or the one in a folder."""
    file = report_file(path)
    advice = f"Name the {FILE_NAME} that `equivalence check` wrote, or its folder."
    try:
        fields = json.loads(file.read_bytes())
        if not isinstance(fields, dict) or not {"format", "findings"} <= fields.keys():
            raise ValueError('it lacks "format" or "findings"')
        if isinstance(fields["format"], int) and fields["format"] != FORMAT:
            raise EquivalenceError(
                f"{file} has format {fields['format']!r}, and this release reads format {FORMAT}. "
                "Upgrade tokenizer-equivalence."
            )
        report = msgspec.convert(fields, Report)
        for value in _hex_fields(report):
            bytes.fromhex(value)  # Raises ValueError here, and not in a renderer.
        if "gaps" not in fields:
            report = with_gaps(report)
    except OSError as error:
        raise EquivalenceError(f"Cannot read {file}: {error.strerror}. {advice}") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise EquivalenceError(f"{file} is not a report: {error}. {advice}") from error
    return report


def schema() -> dict[str, Any]:
    """The JSON Schema of `report.json`."""
    generated = msgspec.json.schema(Report)
    generated["$defs"]["Report"]["required"] += ["format", "findings"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **generated}


def _by_line(value: object) -> str:
    """Returns JSON with each item of a list on one line. Indenting would put every id on a line of its own."""
    if isinstance(value, list) and value:
        return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n]"
    return json.dumps(value)


def _save_input(finding: Finding, folder: Path) -> Finding:
    """If the replay command reads its text from a file, saves that in `folder` and points the command to it."""
    name = input_file(finding.text)
    if not finding.replay.rstrip("'\"").endswith(Path(name).name):
        return finding
    write_atomically(folder / name, to_file(finding.text))
    command = finding.replay.rpartition(" --file ")[0]
    return replace(finding, replay=f"{command} --file {command_line([(folder / name).as_posix()])}")


def _hex_fields(report: Report) -> Iterator[str]:
    """Yields the value of every field that holds bytes."""
    for change in (cell.corpus_change for cell in report.cells if cell.corpus_change):
        yield from (each.token.hex for each in (*change.gained, *change.lost))
    for diff in (finding.diff for finding in report.findings if finding.diff):
        yield from (diff.traced, *diff.expected.pieces, *diff.actual.pieces)
        yield from (side for step in diff.trace for side in (step.left, step.right))
        for tokens in (diff.expected.tokens, diff.actual.tokens, diff.spanned, *diff.steps):
            yield from (token.hex for token in tokens)
        if diff.paths:
            yield from (token.hex for token in (*diff.paths.expected, *diff.paths.actual))
        if diff.word:
            yield from (diff.word.word, diff.word.failed_on, *diff.word.entries)
