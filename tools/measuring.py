"""What the tools that print figures share."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

MIB = 1 << 20


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Calls `work`, and returns its CPU seconds and its result."""
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def rotating_order(names: Iterable[str], rounds: int) -> list[str]:
    """Returns each name once per round, with another name first in each round."""
    order = list(names)
    return [order[(turn + index) % len(order)] for turn in range(rounds) for index in range(len(order))]


def print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    """Prints a Markdown table whose first row is its header."""
    lines = [rows[0], ["---", *["---:"] * (len(rows[0]) - 1)], *rows[1:]]
    click.echo(f"\n{title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines))
