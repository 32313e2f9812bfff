"""Lines of ordinary text, on which an audit measures how much a difference matters, and the script of each."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from random import Random

from equivalence.core.case import has_surrogates
from equivalence.files import File
from equivalence.inputs.corpus import corpus_files, read_documents
from equivalence.inputs.fixtures.samples import sample_texts
from equivalence.model import Model
from equivalence.unicode import tables

MOST_LINES = 10_000
# Of a longer line, only the start is taken.
_LONGEST = 2000
_NO_SCRIPT = "Symbols"


def sample_lines() -> list[str]:
    """The lines of the sample prose and code that are not blank."""
    texts = (text for name, text in sample_texts().items() if not name.startswith("recipes/"))
    return list(_not_blank(line for text in texts for line in text.split("\n")))


def corpus_lines(paths: Sequence[File], field: str | None, model: Model) -> list[str]:
    """The lines of a corpus that are not blank. Of more than `MOST_LINES`, a random sample that is always the same."""
    random = Random(0)
    return heapq.nsmallest(MOST_LINES, _not_blank(_lines(paths, field, model)), key=lambda _: random.random())


def by_script(lines: Iterable[str]) -> dict[str, int]:
    """How many of the lines are in each script, the commonest first. A line has the script of most of its letters."""
    return dict(Counter(map(_script_of_line, lines)).most_common())


def _lines(paths: Sequence[File], field: str | None, model: Model) -> Iterator[str]:
    unfinished = ""
    for path in corpus_files(paths, field):
        for chunk in read_documents(path, model, field=field):
            if not chunk.continued:
                yield unfinished
            *whole, unfinished = (unfinished * chunk.continued + chunk.text).split("\n")
            unfinished = unfinished[:_LONGEST]
            yield from whole
    yield unfinished


def _not_blank(lines: Iterable[str]) -> Iterator[str]:
    return (line.removesuffix("\r")[:_LONGEST] for line in lines if line.strip() and not has_surrogates(line))


def _script_of_line(line: str) -> str:
    scripts = Counter(filter(None, map(_script_of, line)))
    return max(scripts, key=scripts.__getitem__, default=_NO_SCRIPT)


@cache
def _script_of(character: str) -> str | None:
    scripts = tables.scripts(tables.VERSIONS[-1])
    name = next((name for name, members in scripts.items() if character in members), "Unknown")
    return None if name in ("Common", "Inherited", "Unknown") else name.replace("_", " ")
