"""Writes reports/power.md. Exits with 1 if a target is missed."""

import argparse
import gc
import sys
import time
from pathlib import Path

from equivalence.collector import collector_paused
from tools.power import confirm, report
from tools.power.measure import Measurement, chosen_subjects, measure, subjects_of
from tools.power.sources import IN_FULL, ModelSources
from tools.power.store import ResultStore

_ROOT = Path(__file__).parents[2]


def main() -> int:
    """Measures every model, writes the report, and returns the exit status."""
    parser = argparse.ArgumentParser(prog="python -m tools.power", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of outside data")
    data = parser.parse_args().data
    for folder in ("openai", "tokenizers", "vectors", "corpora"):
        if not (data / folder).is_dir():
            parser.error(f"{data} has no folder {folder}")
    kept = _ROOT / ".nox" / "power"
    kept.mkdir(parents=True, exist_ok=True)
    store = ResultStore(kept / "results.jsonl")
    results: list[Measurement] = []
    correct, sample = [], []
    for name in dict.fromkeys([*IN_FULL, *(subject.model for subject in chosen_subjects())]):
        sources = ModelSources(data, kept, name)
        # The recorded texts and pieces are millions of objects, and none is garbage.
        with collector_paused():
            measured = [measure(sources, store, subject) for subject in subjects_of(sources)]
        gc.freeze()
        results += measured
        sample += confirm.check_sample(sources, store, measured)
        if name in confirm.CORRECT:
            correct.append(confirm.check_correct(sources, store))
        gc.unfreeze()
        print(f"{name}: {len(measured):,} subjects; {time.process_time():.0f} s of CPU so far", flush=True)
    (_ROOT / "reports" / "power.md").write_text(
        report.markdown(results, correct, sample), encoding="utf-8", newline="\n"
    )
    shortfalls = report.shortfalls(results, correct, sample)
    print("Wrote reports/power.md.", *shortfalls)
    return 1 if shortfalls else 0


if __name__ == "__main__":
    sys.exit(main())
