"""Small corpora, and subjects that are wrong in known ways."""

import json
from functools import cache

from equivalence import check, load
from equivalence.core.case import Case
from equivalence.faults.catalogue import applied
from equivalence.faults.simulation import Simulation
from equivalence.model import Bpe, Model
from equivalence.model.pre_tokenizers import ByteLevel

MODEL = "cl100k"
PROSE = "The quick brown fox, who didn't care, paid 1234 coins for the lazy dog.\n"
# JavaScript takes U+FEFF for whitespace, and the model does not.
BOM_LINE = "a mark \ufeffthe stray one\n"
BYTES = Model("bytes", Bpe({bytes([byte]): byte for byte in range(256)}), (ByteLevel(use_regex=True),))


@cache
def model():
    return load(MODEL)


def subject(*faults):
    faulty = Simulation(model(), [applied(name, {}) for name in faults], fast=False)
    return lambda text: faulty.answer(Case(text))


def write_records(path, texts, field="text"):
    path.write_text("".join(json.dumps({field: text}) + "\n" for text in texts), encoding="utf-8")
    return path


def run(against, corpus, **options):
    return check(model(), against, corpus=corpus, **{"phases": ["corpus"], **options})


def phase_of(report):
    return report.cells[0].phases[-1]


def essence(report):
    """What must not depend on how the work was divided."""
    findings = [(f.cause, f.stage, f.text, f.known, f.count, f.corpus) for f in report.findings]
    return findings, report.digests, report.cases, phase_of(report).coverage, report.problems
