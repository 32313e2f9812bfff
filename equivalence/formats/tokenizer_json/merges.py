"""The merges of a tokenizer.json, each a list of two tokens or one string with a space between them."""

from collections.abc import Iterator, Sequence

from equivalence.formats.source import quoted
from equivalence.formats.tokenizer_json.json_object import JsonObject


def written_merges(merges: Sequence[tuple[str, str]]) -> list[str] | list[list[str]]:
    """The merges as strings, which every release reads. If one would be misread, all are pairs, which need 0.20."""
    lines = [f"{left} {right}" for left, right in merges]
    exact = all(line.count(" ") == 1 and not line.startswith("#version") for line in lines)
    return lines if exact else [list(merge) for merge in merges]


def merges_in(part: JsonObject) -> Iterator[tuple[int, str, str]]:
    """The index and the two tokens of each merge of a `model` object."""
    merges = part.get("merges", list)
    part.source.check_count(len(merges), "merges", "model.merges")
    for index, merge in enumerate(merges):
        sides = merge
        if type(merge) is str:
            if merge.startswith("#version"):
                continue
            sides = merge.split(" ", 2)
        if type(sides) is not list or len(sides) != 2 or not (type(sides[0]) is type(sides[1]) is str):
            cause = f"expected two tokens, in a list or with one space between, and found {quoted(merge)}"
            part.source.defect("damaged-merge", f"model.merges[{index}]", cause)
        else:
            yield index, sides[0], sides[1]
