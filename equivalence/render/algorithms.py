"""Renders what explains a Unigram or a WordPiece result. The terminal and the HTML page share the wording."""

from collections.abc import Sequence
from math import fsum

from rich.text import Text

from equivalence.render.align import DiffItem
from equivalence.render.layout import LABEL_WIDTH, SIDE_STYLES, Layout, filled, hang, table
from equivalence.render.text import counted
from equivalence.report.records import Diff, Finding, MergeStep, Paths, ScoredToken, WordMatch


def label(content: str, *, ascii_only: bool = False, isolated: bool = False) -> str:
    """Returns the quoted text of bytes that are given in hex."""
    part = bytes.fromhex(content)
    return DiffItem(part, len(part)).label(ascii_only=ascii_only, isolated=isolated)


def number(score: float) -> str:
    """Returns a score with as many digits as a 32-bit float has."""
    return f"{score:.7g}"


def total(path: Sequence[ScoredToken]) -> str:
    """Returns the sum of a path's scores."""
    return number(fsum(token.score for token in path))


def merge_order(step: MergeStep) -> str:
    """Returns a merge's score or rank, and its place in the piece."""
    order = f"rank {step.rank}" if step.score is None else f"score {number(step.score)}"
    return f"{order} at byte {step.byte_start}"


def shows_word(diff: Diff, finding: Finding | None) -> bool:
    """Whether to show how a word was matched. A finding shows that only if the tokens differ."""
    return diff.word is not None and (finding is None or diff.expected.tokens != diff.actual.tokens)


def shows_paths(diff: Diff, finding: Finding | None) -> bool:
    """Whether to show the paths. A finding shows them only if there are two."""
    return diff.paths is not None and (finding is None or bool(diff.paths.actual))


def paths_sentence(paths: Paths, names: tuple[str, str]) -> str:
    """Returns which path scores more, and whether rounding can account for the other. Empty if there is one path."""
    if not paths.actual:
        return ""
    if not paths.lead:
        return "The two paths score exactly the same, so rounding or the rule for ties decides."
    higher = f"The path of {names[paths.lead < 0]} scores {abs(paths.lead):.3g} more."
    if abs(paths.lead) <= paths.rounding:
        return f"{higher} That is within the error of 32-bit sums, which is up to {paths.rounding:.2g} here."
    return f"{higher} Rounding cannot account for that."


def word_sentence(word: WordMatch, *, ascii_only: bool = False) -> str:
    """Returns why the word is unknown. Empty if it is not."""
    if word.over_limit is not None:
        size = counted(word.characters, "character")
        return f"The word has {size} and the limit is {word.over_limit:,}, so it is unknown."
    if word.failed_at is None:
        return ""
    character = label(word.failed_on, ascii_only=ascii_only)
    verb = "continues the word" if word.failed_at else "starts the word"
    return f"No entry {verb} at character {word.failed_at + 1:,}, {character}, so the whole word is unknown."


def algorithm_blocks(
    diff: Diff, names: tuple[str, str], layout: Layout, finding: Finding | None
) -> list[list[Text]]:
    """Returns the terminal's block for a diff's paths, or for its word."""
    if diff.paths and shows_paths(diff, finding):
        return [
            layout.field("Paths", _path_lines(diff.paths, names, layout))
            + layout.paragraph("", paths_sentence(diff.paths, names))
        ]
    if diff.word and shows_word(diff, finding):
        return [_word_lines(diff.word, layout)]
    return []


def _path_lines(paths: Paths, names: tuple[str, str], layout: Layout) -> list[Text]:
    """Returns each side's sum, and its tokens with their scores, wrapped between tokens."""
    sides = [side for side in zip(names, (paths.expected, paths.actual), SIDE_STYLES, strict=True) if side[1]]
    heads = table([[layout.text(name), Text(f"{total(path)} = ")] for name, path, _ in sides], right=[1])
    lines = []
    for head, (_, path, style) in zip(heads, sides, strict=True):
        terms = [
            Text.assemble(
                (label(token.hex, ascii_only=layout.ascii_only), style), (f" {number(token.score)}", "dim")
            )
            for token in path
        ]
        lines += hang(filled(terms, layout.width - LABEL_WIDTH - head.cell_len), head.cell_len, head)
    return lines


def _word_lines(word: WordMatch, layout: Layout) -> list[Text]:
    ascii_only = layout.ascii_only
    cut = "..." * (len(bytes.fromhex(word.word).decode()) < word.characters)
    lines = [Text(f"of the reference, in {label(word.word, ascii_only=ascii_only)}{cut}", style="dim")]
    entries = [Text(label(entry, ascii_only=ascii_only)) for entry in word.entries]
    lines += filled(entries, layout.width - LABEL_WIDTH)
    return layout.field("Matches", lines) + layout.paragraph("", word_sentence(word, ascii_only=ascii_only))
