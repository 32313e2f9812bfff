"""Writes reports/power.md. Exits with 1 if a target is missed."""

import argparse
import gc
import sys
import time
from pathlib import Path

from equivalence.reference.forming import collector_paused
from tools.power import confirm, report
from tools.power.measure import Result, chosen_subjects, measure, subjects_of
from tools.power.sources import IN_FULL, Bench
from tools.power.store import Store

_ROOT = Path(__file__).parents[2]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.power", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of outside data")
    data = parser.parse_args().data
    for folder in ("openai", "tokenizers", "vectors", "corpora"):
        if not (data / folder).is_dir():
            parser.error(f"{data} has no folder {folder}")
    kept = _ROOT / ".nox" / "power"
    kept.mkdir(parents=True, exist_ok=True)
    store = Store(kept / "results.jsonl")
    results: list[Result] = []
    correct, sample = [], []
    for name in dict.fromkeys([*IN_FULL, *(subject.model for subject in chosen_subjects())]):
        bench = Bench(data, kept, name)
        # The recorded texts and pieces are millions of objects, and none is garbage.
        with collector_paused():
            measured = [measure(bench, store, subject) for subject in subjects_of(bench)]
        gc.freeze()
        results += measured
        sample += confirm.check_sample(bench, store, measured)
        if name in confirm.CORRECT:
            correct.append(confirm.check_correct(bench, store))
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
