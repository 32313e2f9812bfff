"""Describes one finding, in the words that every report format shares."""

import json

from equivalence.core.stage import Stage
from equivalence.core.verdict import Topic
from equivalence.render.text import counted, listed, share
from equivalence.report.records import Diff, Finding, Report

_UNEXPLAINED = {
    Stage.SPECIAL: "added tokens are matched differently",
    Stage.NORMALIZE: "the text is normalized differently",
    Stage.SPLIT: "the text is split differently",
    Stage.MERGE: "a piece is merged differently",
    Stage.DECODE: "ids are decoded differently",
    Stage.STREAM: "ids are streamed differently",
    Stage.OFFSETS: "tokens have other offsets",
    Stage.LOST_TEXT: "text is lost",
    Stage.STATE: "the answer depends on how it is asked",
    Stage.ERROR: "the subject gives an error",
    Stage.CRASH: "the subject crashes",
    Stage.TIMEOUT: "the subject does not answer in time",
    Stage.UNKNOWN: "the tokens differ, for an unknown reason",
}


def title(finding: Finding) -> str:
    """Returns the name of the cause, or a few words about the stage if no fault explains the finding."""
    return finding.cause or _UNEXPLAINED[finding.stage]


def settings(finding: Finding) -> str:
    """Returns the parameters of the cause, such as `most=4`. Long values and hashes are left out."""
    shown = {name: json.dumps(value) for name, value in finding.parameters.items() if name != "hashes"}
    return ", ".join(f"{name}={value}" for name, value in shown.items() if len(value) <= 80)


def trial_sentence(finding: Finding) -> str:
    """Returns how the trigger did on fresh texts. Empty if it was not tried."""
    if not (trial := finding.trigger_trial):
        return ""
    wrong = f"wrong on {trial.wrong:,} of {counted(trial.instances, 'text')} with it"
    right = f"right on {trial.right:,} of {counted(trial.near_misses, 'near miss', 'near misses')}"
    return f"Tried: {'; '.join([wrong] * bool(trial.instances) + [right] * bool(trial.near_misses))}."


def affected_characters(finding: Finding, most: int) -> str:
    """Returns up to `most` ranges of the characters that a finding affects, and whether they are all of them."""
    if not finding.code_points:
        return ""
    extent = "and no others" if finding.code_points_complete else "as far as seen; there may be others"
    return f"{listed(finding.code_points, most)} ({extent})"


def ordinary_sentence(finding: Finding) -> str:
    """Returns how much ordinary text a finding touches. Empty if that was not measured."""
    if not (sample := finding.ordinary_text):
        return ""
    lines = f"{sample.lines:,} sample lines of prose and code"
    if not sample.touched:
        return f"none of {lines}"
    scripts = listed([f"{count:,} {script}" for script, count in sample.by_script.items()], 3)
    return f"{sample.touched:,} of {lines} ({share(sample.touched, sample.lines)}): {scripts}"


def oracle_fault_sentence(finding: Finding, oracle: str) -> str:
    """Returns the words that blame the oracle, or nothing if the fault is the subject's."""
    return (
        f"{oracle}, the oracle: it is the side that departs from the reference." if finding.in_oracle else ""
    )


def flags(special: bool, wrap: bool) -> str:
    """Returns the options of a case in words and in brackets, or nothing if neither is set."""
    modes = ["special tokens recognised"] * special + ["prefix and suffix added"] * wrap
    return f"({', '.join(modes)})" if modes else ""


def corpus_sentence(finding: Finding, report: Report | None = None) -> str:
    """Returns how much of the corpus a finding affects, and where first. Empty if no corpus was compared."""
    if not (touched := finding.corpus):
        cells = (
            [c for c in report.cells if (c.model, c.subject) == (finding.model, finding.subject)]
            if report
            else []
        )
        # A run that stopped early has not matched its findings with the corpus.
        whole = report and report.complete and all(gap.topic is not Topic.STOPPED for gap in report.gaps)
        compared = any(cell.corpus_change for cell in cells)
        return "not in your corpus" if whole and compared else ""
    amount = f"{counted(touched.documents, 'document')} and {counted(touched.tokens, 'token')}"
    return f"{amount}; first at {touched.file}:{touched.line}"


def shows_pieces(diff: Diff, finding: Finding | None) -> bool:
    """Whether to show a diff's pieces.

    Inferred pieces are left out of a finding if they equal the expected ones, or if the cause is known to be
    in merging.
    """
    if finding and diff.actual.pieces_inferred:
        alike = (diff.expected.pieces, diff.expected.piece_sizes) == (
            diff.actual.pieces,
            diff.actual.piece_sizes,
        )
        if alike or (finding.cause and finding.stage == Stage.MERGE):
            return False
    return bool(diff.actual.pieces or (diff.expected.pieces and not diff.actual.pieces_inferred))


def shows_merges(diff: Diff, finding: Finding | None) -> bool:
    """Whether to show a diff's merges. A finding mentions a whole-piece lookup only if its stage is `merge`."""
    if finding is None:
        return bool(diff.trace or diff.looked_up)
    wanted = diff.trace or (diff.looked_up and finding.stage == Stage.MERGE)
    # The trace is compared with the subject's tokens, so it says nothing about a fault of the oracle.
    return bool(wanted) and not finding.in_oracle and diff.expected.tokens != diff.actual.tokens
