"""Renders the defects of a model: a few of each kind for a terminal, or all of them as JSON."""

import json

from more_itertools import map_reduce
from rich.text import Text

from equivalence.proof.lint import Defect, Level, Lint
from equivalence.render.layout import Layout
from equivalence.render.terminal import current_layout, print_sections
from equivalence.render.text import counted

SHOWN_OF_A_KIND = 4
_IDS_SHOWN = 8
_STYLES = {Level.ERROR: "bold red", Level.WARNING: "bold yellow"}


def lint_json(lint: Lint) -> str:
    """Returns every defect as JSON."""
    return json.dumps(
        {
            "model": lint.model,
            "errors": lint.count(Level.ERROR),
            "warnings": lint.count(Level.WARNING),
            "complete": lint.complete,
            "defects": [_record(defect) for defect in lint.defects],
            "meanings": lint.meanings,
        }
    )


def _record(defect: Defect) -> dict[str, object]:
    entry = defect.entry
    return {
        "kind": defect.kind,
        "level": defect.level,
        "message": defect.message,
        "entry": None if entry is None else entry.decode(errors="backslashreplace"),
        "entry_hex": None if entry is None else entry.hex(),
        "id": defect.id,
        "example": defect.example,
        "example_ids": defect.example_ids,
        "special": defect.special,
    }


def print_lint(lint: Lint) -> None:
    """Prints a few defects of each kind, and then the totals."""
    layout = current_layout()
    groups = map_reduce(lint.defects, lambda defect: (defect.level, defect.kind))
    sections = [_group(defects, lint.meanings[kind], layout) for (_, kind), defects in groups.items()]
    totals = ", ".join(counted(lint.count(level), level) for level in Level) if groups else "no defects"
    incomplete = " Some errors could not be ruled out." * (not lint.complete)
    print_sections([*sections, [layout.text(f"{lint.model}: {totals}.{incomplete}", "bold")]])


def _group(defects: list[Defect], meaning: str, layout: Layout) -> list[Text]:
    level, kind = defects[0].level, defects[0].kind
    lines = [Text.assemble((level, _STYLES[level]), f": {kind} ({len(defects):,})")]
    lines += layout.wrap(meaning, "dim", indent=2)
    for defect in sorted(defects, key=lambda defect: defect.example is None)[:SHOWN_OF_A_KIND]:
        lines += layout.wrap(defect.message, indent=4, first=Text("  -"))
        if defect.example is not None:
            lines.append(Text(f"    example: {layout.input(defect.example, 60)}{_outcome(defect)}", "dim"))
    if len(defects) > SHOWN_OF_A_KIND:
        lines.append(Text(f"  ... and {len(defects) - SHOWN_OF_A_KIND:,} more, which --json lists", "dim"))
    return lines


def _outcome(defect: Defect) -> str:
    ids = defect.example_ids
    if ids is None:
        return ""
    shown = " ".join(map(str, ids[:_IDS_SHOWN])) + " ..." * (len(ids) > _IDS_SHOWN)
    return " with special tokens recognised" * defect.special + f" gives {shown or 'no ids'}"
