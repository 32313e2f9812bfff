"""Draws a model's texts from a seed, so that the same seed gives the same texts in every process.

What Hypothesis draws depends on the modules that a process has imported, so it draws in a child process whose
imports are fixed. It draws outlines, which suit every model. So one child serves all the models of a run, and
its output is cached for later runs.
"""

import os
import subprocess
import sys
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import msgspec

from equivalence.cache import Entry
from equivalence.errors import EquivalenceError
from equivalence.model import Model
from equivalence.strategies.filling import Filler
from equivalence.strategies.parts import Outline

_OUTLINES = 1000
# The import stands on a line of its own, where the cache finds it and adds that module's code to the key.
_PROGRAM = """
import sys
from equivalence.strategies.sampling import print_outlines
print_outlines(*map(int, sys.argv[1:]))
"""


def draw_texts(model: Model, seed: int, count: int) -> list[str]:
    """`count` texts of the strategy `texts(model)`. A larger count only adds to them.

    Each text has its own shift of the indexes. That spreads the small numbers that Hypothesis prefers over the
    whole vocabulary, and gives other tokens and classes to an outline that is used again.
    """
    filler = Filler(model)
    numbered = zip(range(count), cycle(_outlines(seed)))
    return [filler.text(outline, shift=crc32(b"%d %d" % (seed, number))) for number, outline in numbered]


@lru_cache(maxsize=4)
def _outlines(seed: int) -> list[Outline]:
    entry = Entry("models", ".outlines", b"%d" % seed, __name__)
    return msgspec.json.decode(entry.content(lambda: _draw_in_child(seed)), type=list[Outline])


def _draw_in_child(seed: int) -> bytes:
    """Runs in a temporary folder, because Hypothesis writes a `.hypothesis` folder where it is run."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HYPOTHESIS_")}
    environment = inherited | {
        "PYTHONPATH": os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path),
        "PYTHONHASHSEED": "0",
        "HYPOTHESIS_NO_PLUGINS": "1",
    }
    command = [sys.executable, "-c", _PROGRAM, str(seed), str(_OUTLINES)]
    with TemporaryDirectory(prefix="equivalence-") as folder:
        child = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    if child.returncode:
        cause = (
            child.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {child.returncode}"
        )
        raise EquivalenceError(
            f"Hypothesis could not draw the texts of the `properties` phase ({cause}). "
            "Reinstall it, or choose the other phases with --phase."
        )
    return child.stdout
