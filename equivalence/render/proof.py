"""Renders the verdicts of `prove`, for a terminal or as JSON."""

import json
from dataclasses import asdict

from rich.text import Text

from equivalence.core.answer import Pieces
from equivalence.diagnose.diff import build_diff
from equivalence.model import Model
from equivalence.proof import Counterexample, Proof, ProofVerdict
from equivalence.reference import Reference
from equivalence.render.finding import diff_lines, input_lines
from equivalence.render.layout import LABEL_WIDTH, Layout
from equivalence.render.terminal import current_layout, print_sections
from equivalence.report.records import Diff

_STYLES = {
    ProofVerdict.EQUAL: "bold green",
    ProofVerdict.DIFFER: "bold red",
    ProofVerdict.UNDECIDED: "bold yellow",
}
_NAMES = ("A", "B")


def proof_json(proof: Proof) -> str:
    """Returns the verdicts and the counterexample as JSON."""
    example = proof.counterexample
    flags = {"special": bool(example and example.special), "wrap": bool(example and example.wrap)}
    return json.dumps(
        {"pieces": proof.pieces, "ids": proof.ids, "text": proof.text, **flags, **asdict(proof)}
    )


def print_proof(proof: Proof, a: Model, b: Model) -> None:
    """Prints what changed between the models, then the counterexample, and the verdicts last."""
    layout = current_layout()
    names = [
        line
        for name, model in zip(_NAMES, (a, b), strict=True)
        for line in layout.paragraph(name, model.name)
    ]
    sections = [names, _list("Changes", proof.changes or ["None"], layout)]
    if example := proof.counterexample:
        sections.append(
            input_lines(example.text, layout, example.mode) + diff_lines(_diff(example, a, b), _NAMES, layout)
        )
    if proof.causes:
        sections.append(_list("Cause", proof.causes, layout))
    if ProofVerdict.EQUAL in (proof.pieces, proof.ordinary_ids):
        sections.append(_list("Assumed", proof.assumptions, layout))
    print_sections([*sections, _verdicts(proof, layout)])


def _list(label: str, items: list[str], layout: Layout) -> list[Text]:
    narrower = Layout(layout.width - LABEL_WIDTH, layout.ascii_only)
    return layout.field(
        label, [line for item in items for line in narrower.wrap(item, indent=2, first=Text("-"))]
    )


def _verdicts(proof: Proof, layout: Layout) -> list[Text]:
    pieces_reason = proof.pieces_reason
    if proof.pieces_counterexample and proof.pieces_counterexample.text != proof.text:
        pieces_reason += f", as on {layout.input(proof.pieces_counterexample.text)}"
    lines = _verdict("Pieces", proof.pieces, pieces_reason, layout)
    if proof.ids:
        lines += _verdict("Ids", proof.ids, proof.ids_reason or "", layout)
    if proof.ordinary_ids is ProofVerdict.EQUAL and proof.ids is not ProofVerdict.EQUAL:
        ordinary = "Without special tokens and prefix and suffix ids, they are equal for every text."
        lines += layout.paragraph("", ordinary)
    if proof.decoding:
        reason = proof.decoding_reason or ""
        if decoded := proof.decoding_counterexample:
            first, second = map(layout.input, decoded.texts)
            mode = ", with special tokens skipped," * decoded.skip_special
            reason += f". The ids {decoded.ids}{mode} give {first} in A and {second} in B"
        lines += _verdict("Decoding", proof.decoding, reason, layout)
    return lines


def _verdict(label: str, verdict: ProofVerdict, reason: str, layout: Layout) -> list[Text]:
    lines = layout.paragraph(label, f"{verdict}: {reason}.")
    lines[0].stylize(_STYLES[verdict], LABEL_WIDTH, LABEL_WIDTH + len(verdict))
    return lines


def _diff(example: Counterexample, a: Model, b: Model) -> Diff:
    """Returns the counterexample's diff. Each side is read with its own model, since an id may differ in meaning."""
    ids = example.ids or ([], [])
    forward, backward = (
        build_diff(
            Reference(model),
            example.text,
            ids[own],
            ids[1 - own],
            special=example.special,
            pieces=(Pieces(list(example.pieces[own])), Pieces(list(example.pieces[1 - own]))),
        )
        for own, model in enumerate((a, b))
    )
    return Diff(expected=forward.expected, actual=backward.expected)
