"""Prints what `equivalence diff` found."""

from rich.text import Text

from equivalence.commands.diff import SubjectDiff, TextDiff
from equivalence.render import describe, summary
from equivalence.render.finding import diff_lines, input_lines
from equivalence.render.layout import Layout
from equivalence.render.outputs import sequence_lines
from equivalence.render.overview import STATUS_STYLES
from equivalence.render.terminal import current_layout, print_sections
from equivalence.render.text import listed, message_lines

_BADGE_WIDTH = 9


def print_comparison(comparison: TextDiff) -> None:
    """Prints a diff for each subject that differs, or the tokens once if none does, and then each subject's verdict."""
    layout = current_layout()
    oracle = summary.name_or_role(comparison.oracle, "oracle")
    case = comparison.case
    if case.is_text:
        lines = input_lines(case.text, layout, describe.flags(case.special, case.wrap))
    else:
        lines = sequence_lines(comparison.alone, layout, skip_special=case.skip_special)
    differing = [outcome for outcome in comparison.outcomes if outcome.differing]
    for outcome in differing:
        if outcome.diff:
            heading = [Text(), layout.text(f"{oracle} against {outcome.subject}", "bold")] * (
                len(differing) > 1
            )
            lines += heading + diff_lines(
                outcome.diff, (oracle, summary.name_or_role(outcome.subject, "subject")), layout
            )
    if not differing:
        lines += diff_lines(comparison.alone, (oracle, oracle), layout, alone=True)
    print_sections([lines, [line for outcome in comparison.outcomes for line in _verdict(outcome, layout)]])


def _verdict(outcome: SubjectDiff, layout: Layout) -> list[Text]:
    name = outcome.subject if outcome.version in outcome.subject else f"{outcome.subject} ({outcome.version})"
    if outcome.gap:
        word, status, sentence = "NOT RUN", 2, " ".join(message_lines(outcome.gap.detail))
    elif outcome.differing:
        same = [what for what in outcome.compared if what not in outcome.differing]
        word, status = "DIFFERS", 1
        sentence = f"different {listed(outcome.differing)}" + f"; same {listed(same)}" * bool(same)
        if outcome.failure:
            sentence += f". {' '.join(message_lines(outcome.failure))}"
    else:
        word, status, sentence = "SAME", 0, f"same {listed(outcome.compared)}"
    return layout.wrap(
        f"{name}: {sentence}", indent=_BADGE_WIDTH, first=Text(word, style=STATUS_STYLES[status])
    )
