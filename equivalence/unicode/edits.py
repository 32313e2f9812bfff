"""Changes to a text, each given by its place."""

from collections.abc import Iterable

# A start, an end, and the text that replaces the characters between them.
Edit = tuple[int, int, str]


def with_edits(text: str, edits: Iterable[Edit]) -> str:
    """The text after edits that are in order and do not overlap."""
    parts: list[str] = []
    position = 0
    for start, end, replacement in edits:
        parts += (text[position:start], replacement)
        position = end
    return "".join(parts) + text[position:]
