"""Writes reports/power.md and reports/explanation.md. Exits with 1 if a target is missed.

With --group or --model it measures only those subjects, prints their rows, and leaves the report as it is.
"""

import argparse
import gc
import sys
import time
from pathlib import Path

from equivalence.collector import collector_paused
from tools.power import confirm, report
from tools.power.explanation import measure_explanation
from tools.power.groups import models_of, subjects_of
from tools.power.measure import Measurement, measure
from tools.power.sources import ModelSources
from tools.power.store import ResultStore
from tools.power.subject import Group

_ROOT = Path(__file__).parents[2]


def main() -> int:
    """Measures every model, writes the report, and returns the exit status."""
    parser = argparse.ArgumentParser(prog="python -m tools.power", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of outside data")
    names = [group.name.lower() for group in Group]
    parser.add_argument("--group", action="append", choices=names, help="a group to measure; may be repeated")
    parser.add_argument("--model", action="append", help="a model to measure; may be repeated")
    options = parser.parse_args()
    data, whole = options.data, not (options.group or options.model)
    groups = [Group[name.upper()] for name in options.group or names]
    if unknown := set(options.model or ()) - set(models_of(groups)):
        parser.error(f"{min(unknown)!r} is not one of these groups' models: {', '.join(models_of(groups))}")
    for folder in ("openai", "tokenizers", "sentencepiece", "vectors", "corpora"):
        if not (data / folder).is_dir():
            parser.error(f"{data} has no folder {folder}")
    kept = _ROOT / ".nox" / "power"
    kept.mkdir(parents=True, exist_ok=True)
    store = ResultStore(kept / "results.jsonl")
    results: list[Measurement] = []
    correct: list[confirm.CheckSummary] = []
    sample: list[confirm.CheckSummary] = []
    for name in options.model or models_of(groups):
        sources = ModelSources(data, kept, name)
        # The recorded texts and pieces are millions of objects, and none is garbage.
        with collector_paused():
            measured = [measure(sources, store, one) for one in subjects_of(name, sources.model, groups)]
        gc.freeze()
        results += measured
        sample += confirm.check_sample(sources, store, measured) if whole else ()
        if whole and name in confirm.CORRECT:
            correct.append(confirm.check_correct(sources, store))
        gc.unfreeze()
        print(f"{name}: {len(measured):,} subjects; {time.process_time():.0f} s of CPU so far", flush=True)
    shortfalls = report.shortfalls(results, correct, sample)
    if whole:
        text = report.markdown(results, correct, sample)
        (_ROOT / "reports" / "power.md").write_text(text, encoding="utf-8", newline="\n")
        shortfalls += measure_explanation(store)
    print("Wrote the reports." if whole else report.excerpt(results), *shortfalls)
    return 1 if shortfalls else 0


if __name__ == "__main__":
    sys.exit(main())
