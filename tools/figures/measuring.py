"""What the measurements share: timing, and writing their tables."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import click

MIB = 1 << 20
PAGE = Path(__file__).parents[2] / "docs" / "figures.md"


class Cost(NamedTuple):
    """The time of one command, and the peak resident memory of its largest process."""

    wall_seconds: float
    cpu_seconds: float
    largest_mib: float


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Calls `work`, and returns its CPU seconds and its result."""
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def rotating_order(names: Iterable[str], rounds: int) -> list[str]:
    """Returns each name once per round, with another name first in each round."""
    order = list(names)
    return [order[(turn + index) % len(order)] for turn in range(rounds) for index in range(len(order))]


def cost_of(command: Sequence[str], statuses: Collection[int] = (0,)) -> Cost:
    """Runs a command, which must exit with one of `statuses`. Returns what it and its child processes cost."""
    started = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            output.seek(0)
            raise click.ClickException(
                f"{command} exited with {process.returncode}: {output.read()[-500:]!r}"
            )
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_bytes / MIB)


def median_cost(costs: Iterable[Cost]) -> Cost:
    """The median of each figure."""
    return Cost(*map(median, zip(*costs, strict=True)))


def print_table(name: str, rows: Sequence[Sequence[str]]) -> str:
    """Prints and returns a Markdown table whose first row is its header."""
    lines = [rows[0], ["---", *["--:"] * (len(rows[0]) - 1)], *rows[1:]]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    click.echo(f"{name}:\n{table}")
    return table


def write_table(name: str, rows: Sequence[Sequence[str]]) -> None:
    """Prints a table, and puts it in docs/figures.md in place of the one after the comment with its name."""
    marker, table = f"<!-- {name} -->\n\n", print_table(name, rows)
    before, rest = PAGE.read_text(encoding="utf-8").split(marker)
    PAGE.write_text(before + marker + table + re.sub(r"\A(\|.*\n)*", "", rest), encoding="utf-8")
