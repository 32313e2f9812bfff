"""Measures loading a vocabulary as .ttkb beside loading it as .tiktoken, in CPU time."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from equivalence.formats import load, save
from tools.figures.measuring import rotating_order, timed, write_table


def measure_loading(data: Path, rounds: int) -> None:
    """Measures the time to load each vocabulary as .tiktoken and as .ttkb."""
    rows = [
        ["Vocabulary", ".tiktoken", ".ttkb", "Ratio", "With every entry read: .tiktoken", ".ttkb", "Ratio"]
    ]
    for name in ("r50k", "cl100k", "o200k"):
        with tempfile.TemporaryDirectory() as folder:
            paths = {"text": data / f"openai/{name}_base.tiktoken", "binary": Path(folder, "model.ttkb")}
            save(load(paths["text"], pattern=name), paths["binary"])
            times: dict[str, list[tuple[float, float]]] = {form: [] for form in paths}
            for form in rotating_order(paths, rounds):
                loading, model = timed(partial(load, paths[form], pattern=name))
                reading, _ = timed(partial(lambda bpe: list(bpe.vocabulary.values()), model.as_bpe()))
                times[form].append((loading, loading + reading))
        text, binary = (np.median(taken, axis=0) * 1000 for taken in times.values())
        pairs = zip(text, binary, strict=True)
        rows.append(
            [f"{name}_base", *(cell for a, b in pairs for cell in (f"{a:.1f}", f"{b:.1f}", f"{a / b:.1f}×"))]
        )
    write_table("loading", rows)
