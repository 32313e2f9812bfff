"""Renders a benchmark as a table, as JSON, and as a page with a chart."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import msgspec
from rich.text import Text

from equivalence.commands.bench import MIB, Benchmark, Speed, Timing
from equivalence.files import write_atomically
from equivalence.render.html import templates
from equivalence.render.layout import Layout, table
from equivalence.render.terminal import current_layout, print_sections
from equivalence.render.text import counted, last_part

JSON_NAME, HTML_NAME = "bench.json", "bench.html"
_MOST_FILES = 20
_LONGEST_LABEL = 32


@dataclass(frozen=True)
class Row:
    """One line of the table: a speed for each subject that was timed, or None where it does not apply."""

    label: str
    mebibytes: float
    speeds: list[Speed | None]

    @property
    def ratios(self) -> list[str]:
        """Each speed as a multiple of the first subject's. Empty where there is nothing to compare."""
        first = self.speeds[0] if len(self.speeds) > 1 else None
        return [f"{speed.median / first.median:.2f}x" if speed and first else "" for speed in self.speeds]


class _View:
    """The rows and notes that the table, the JSON and the page share."""

    def __init__(self, benchmark: Benchmark) -> None:
        self.timed = timed = [timing for timing in benchmark.subjects if timing.reason is None]
        self.names = [_short(timing.spec) for timing in timed]
        self.untimed = [timing for timing in benchmark.subjects if timing.reason is not None]
        self.files = [
            _row(file.path, file.bytes, [[run[index] for run in timing.seconds] for timing in timed])
            for index, file in enumerate(benchmark.files)
        ]
        size = sum(file.bytes for file in benchmark.files)
        self.total = _row("all files", size, [[*map(sum, timing.seconds)] for timing in timed])
        self.threads = [
            _row(f"batch, {counted(count, 'thread')}", size, [t.batch_seconds.get(count) for t in timed])
            for count in sorted({count for timing in timed for count in timing.batch_seconds})
        ]
        largest = sorted(range(len(self.files)), key=lambda index: -self.files[index].mebibytes)[:_MOST_FILES]
        self.shown = [self.files[index] for index in sorted(largest)] if len(self.files) > 1 else []
        totals = [speed.median for speed in self.total.speeds if speed]
        self.facts = {
            "relative speed": [f"{total / totals[0]:.2f}x" for total in totals],
            "load time": [f"{median(timing.load_seconds):.2f} s" for timing in timed],
            "peak memory": [f"{timing.peak_bytes / MIB:,.0f} MiB" for timing in timed],
            "version": [_short(timing.version) for timing in timed],
        }
        self.headline = _headline(self.names, totals)
        self.notes = _notes(timed, len(self.files)) if timed else []


def _headline(names: Sequence[str], speeds: Sequence[float]) -> str:
    """A sentence that names the fastest subject. Empty if fewer than two were timed."""
    if len(speeds) < 2:
        return ""
    (best, name), (second, runner_up), *_ = sorted(zip(speeds, names, strict=True), reverse=True)
    return f"{name} is the fastest over all files: {best / second:.2f} times as fast as {runner_up}."


def _row(label: str, size: int, seconds: Sequence[Sequence[float] | None]) -> Row:
    return Row(label, size / MIB, [Speed.of(size, rounds) if rounds else None for rounds in seconds])


def _short(label: str) -> str:
    return last_part(label, _LONGEST_LABEL)


def _figure(speed: Speed | None) -> str:
    if speed is None:
        return "-"
    digits = 1 if speed.median >= 1 else 3
    spread = f" ({(speed.high - speed.low) / speed.median:.0%})" if speed.high > speed.low else ""
    return f"{speed.median:,.{digits}f}{spread}"


def _notes(timed: list[Timing], files: int) -> list[str]:
    rounds = len(timed[0].seconds)
    how = (
        f"the median of {rounds} rounds, with the range as a share of it" if rounds > 1 else "from one round"
    )
    notes = [
        f"Speeds are MiB/s, {how}. Ratios are to the first subject. "
        '"All files" is their total size over their total time. Each run is a fresh process with verified ids.',
        "Load time runs from starting the process to its first answer. Peak memory is sampled, and includes the "
        "subject's runtime and its copy of each request.",
    ]
    notes += [
        f"{_short(timing.spec)} lacks the feature `timing`, so its times include the protocol."
        for timing in timed
        if not timing.timed_inside
    ]
    if files > _MOST_FILES:
        notes.append(f"The {_MOST_FILES} largest of {files:,} files are shown. {JSON_NAME} has them all.")
    return notes


def print_benchmark(benchmark: Benchmark) -> None:
    """Prints the table of speeds, and why any subject was not timed."""
    view, layout = _View(benchmark), current_layout()
    sections = [[layout.text(f"{benchmark.model} on {benchmark.machine}", "bold")]]
    if view.timed:
        sections += [
            layout.wrap(view.headline) if view.headline else [],
            _table(view, layout),
            [line for note in view.notes for line in layout.wrap(note, "dim")],
        ]
    sections += [
        layout.wrap(f"{timing.spec} was not timed. {timing.reason}", "red") for timing in view.untimed
    ]
    print_sections(sections)


def _table(view: _View, layout: Layout) -> list[Text]:
    def line(cells: list[str], style: str = "") -> list[Text]:
        return [layout.text(cell, style) for cell in cells]

    rows = [line(["", "MiB", *view.names], "bold")]
    for row in (*view.shown, view.total, *view.threads):
        cells = [_short(row.label), f"{row.mebibytes:,.2f}", *map(_figure, row.speeds)]
        cells[3:] = [f"{cell} {ratio}".strip() for cell, ratio in zip(cells[3:], row.ratios[1:], strict=True)]
        rows.append(line(cells, "bold" if row is view.total else ""))
    rows += [line([label, "", *values]) for label, values in view.facts.items()]
    return table(rows, right=range(1, len(rows[0])))


def write_benchmark(benchmark: Benchmark, folder: Path) -> None:
    """Writes bench.json and bench.html. The JSON has every measured time, and the table's figures under `speeds`."""
    view = _View(benchmark)
    speeds = {
        timing.spec: {
            "all_files": view.total.speeds[index],
            "files": {row.label: row.speeds[index] for row in view.files},
            "threads": {
                count: Speed.of(sum(file.bytes for file in benchmark.files), seconds)
                for count, seconds in timing.batch_seconds.items()
            },
        }
        for index, timing in enumerate(view.timed)
    }
    record = {**msgspec.to_builtins(benchmark), "speeds": msgspec.to_builtins(speeds)}
    write_atomically(folder / JSON_NAME, json.dumps(record, indent=1).encode() + b"\n")
    page = templates().get_template("bench.html").render(benchmark=benchmark, view=view, figure=_figure)
    write_atomically(folder / HTML_NAME, page.encode())
