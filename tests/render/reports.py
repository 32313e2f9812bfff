"""A small model, and reports about it, for tests that need no subject."""

from functools import cache

from msgspec.structs import replace

from equivalence.core.answer import Failure, FailureKind, Pieces
from equivalence.core.stage import Stage
from equivalence.diagnose.diff import build_diff
from equivalence.model import AddedToken, Bpe, Model
from equivalence.model.pattern import CL100K
from equivalence.model.pre_tokenizers import ByteLevel, Split
from equivalence.reference import Reference
from equivalence.report.migration import with_gaps
from equivalence.report.records import (
    Cell,
    Example,
    Finding,
    ModelInfo,
    PhaseRun,
    Report,
    Stale,
    SubjectInfo,
    Touched,
    Verdict,
)
from equivalence.report.replay import replay_command

ENTRIES = [bytes([byte]) for byte in range(256)]
ENTRIES += [
    entry.encode() for entry in ("aa", "12", "34", "123", "45", "he", " t", " the", "é", "ש", "ל", "של")
]

HOSTILE = (
    "</script><img src=x onerror=document.title='run'>]]> ``` | @someone #12 [x](y) [/INST] [red]"
    "\x1b[2J\x1b]0;title\x07\x00\r\u202e\u2066\ud800\uffff\x9b\n::error::forged"
)
FORBIDDEN = "\x1b\x07\x00\r\u202e\u2066\ud800\uffff\x9b"


@cache
def reference():
    bpe = Bpe({entry: rank for rank, entry in enumerate(ENTRIES)}, whole_piece_lookup=True)
    steps = (Split(CL100K), ByteLevel(use_regex=False))
    return Reference(Model("small", bpe, steps, added_tokens=(AddedToken("<s>", 500),)))


def ids(*tokens):
    return [ENTRIES.index(token.encode() if isinstance(token, str) else token) for token in tokens]


def finding(text="12345", actual=None, *, expected=None, pieces=None, **fields):
    expected = reference().encode(text) if expected is None else expected
    actual = ids("12", "34", "5") if actual is None else actual
    defaults = {
        "model": "small",
        "subject": "port",
        "stage": Stage.SPLIT,
        "cause": "digit-cap",
        "count": 7,
        "phases": ["fixtures"],
        "diff": build_diff(reference(), text, expected, actual, pieces=(None, pieces and Pieces(pieces))),
        "replay": replay_command(["small"], "port", text),
    }
    actual = None if isinstance(actual, Failure) else actual
    return Finding(text=text, expected=expected, actual=actual, **defaults | fields)


def tie_break(**fields):
    return finding("aaa", ids("a", "aa"), **{"stage": Stage.MERGE, "cause": "ties-rightmost"} | fields)


def cell(
    model="small", subject="port", *, cases=100, phases=("fixtures",), left_out=(), inputs=None, **fields
):
    runs = [PhaseRun(phase=phase, cases=cases, left_out=list(left_out), inputs=inputs) for phase in phases]
    defaults = {"ids": Verdict.SAME, "pieces": Verdict.SAME, "cases": cases * len(runs), "phases": runs}
    return Cell(model=model, subject=subject, **defaults | fields)


def refused(model="small", subject="port", reason="it has no such vocabulary"):
    return Cell(model=model, subject=subject, ids=Verdict.NOT_RUN, reason=reason)


def report(*findings, cells=None, **fields):
    if cells is None:
        cells = [cell(ids=Verdict.DIFFERENT if any(not f.known for f in findings) else Verdict.SAME)]
    defaults = {
        "version": "0.1.0",
        "seed": 0,
        "oracle": SubjectInfo(spec="reference", name="reference", version="0.1.0"),
        "cases": sum(cell.cases for cell in cells),
        "models": [
            ModelInfo(name=name, sha256="ab" * 32, entries=268)
            for name in dict.fromkeys(c.model for c in cells)
        ],
        "subjects": [
            SubjectInfo(spec=spec, name="port", version="1.0")
            for spec in dict.fromkeys(c.subject for c in cells)
        ],
    }
    made = Report(cells=cells, findings=list(findings), **defaults | fields)
    return made if made.gaps else with_gaps(made)


def hostile_report():
    """Every field that a user or a subject can fill holds markup, escapes and control characters."""
    prose = dict.fromkeys(("model", "subject", "cause", "explanation", "fix", "replay"), HOSTILE)
    crashed = finding(
        HOSTILE,
        Failure(FailureKind.CRASH, HOSTILE),
        link="javascript:document.title='run'",
        phases=[HOSTILE],
        after=[HOSTILE],
        parameters={HOSTILE: "x"},
        code_points=[HOSTILE],
        examples=[Example(text=HOSTILE)],
        corpus=Touched(documents=1, tokens=1, file=HOSTILE, line=1),
        **prose,
    )
    wrong = finding(
        HOSTILE, reference().encode(HOSTILE[1:]), pieces=[HOSTILE], model=HOSTILE, subject=HOSTILE
    )
    known = replace(crashed, known=True, reason=HOSTILE)
    return report(
        crashed,
        wrong,
        known,
        cells=[
            cell(HOSTILE, HOSTILE, phases=[HOSTILE], left_out=[HOSTILE], ids=Verdict.DIFFERENT),
            refused("other", HOSTILE, HOSTILE),
        ],
        subjects=[SubjectInfo(spec=HOSTILE, name=HOSTILE, version=HOSTILE, features=[HOSTILE])],
        stale=[Stale(model=HOSTILE, subject=HOSTILE, cause=HOSTILE, text=HOSTILE, what=HOSTILE)],
        problems=[HOSTILE],
        update_command=HOSTILE,
        shard=HOSTILE,
    )


@cache
def huge_finding():
    """Ties break the other way at the very end of a million characters."""
    start = ids("aa") * 499_999
    return finding(
        "a" * 1_000_001,
        start + ids("a", "aa"),
        expected=start + ids("aa", "a"),
        stage=Stage.MERGE,
        cause=None,
    )
