"""`specials`: added tokens and reserved entries, alone, adjacent, repeated, truncated, nested and beside whitespace."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from equivalence.analysis.reserved_entries import reserved_entries
from equivalence.inputs.depth import Depth
from equivalence.inputs.derived.entries import space_marker
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.plan import Plan, batches
from equivalence.model import EntryType

# An implementation may have these built in, even though the model does not list them.
_FAMILIAR = ("<|endoftext|>", "<|im_start|>", "<|fim_prefix|>", "<|endofprompt|>", "<s>", "</s>", "<unk>")
_NEIGHBOURS = (
    "",
    "a",
    "the",
    "1",
    "_",
    ".",
    "'s",
    "\xe9",
    " ",
    "  ",
    "a  ",
    "  a",
    "\n",
    "\n\n",
    " \n ",
    "\t",
    "\xa0",
)
_IN_DEPTH = 6
_FULL_WIDTH = {point: point + 0xFEE0 for point in range(0x21, 0x7F)}


def _briefly(content: str) -> Iterator[str]:
    """A few texts for an added token: alone, doubled, between letters, between spaces, and truncated."""
    yield from (content, content * 2, f"a{content}b", f"a {content} b", content[:-1], content[1:])


def _at_each_end(content: str) -> Iterator[str]:
    """An added token alone, and at the start and the end of a text."""
    yield from (content, f"{content}a", f"{content} a", f"a{content}", f"a {content}")


def _in_depth(content: str, others: Sequence[str], neighbours: Sequence[str]) -> Iterator[str]:
    """Many texts for an added token: between any two neighbours, beside `others`, cut in two, recased, repeated."""
    for before, after in product(neighbours, repeat=2):
        yield before + content + after
    for other, between in product(others, ("", " ", "  ", "\n", "a")):
        yield content + between + other
    for cut in range(1, min(len(content), 40)):
        head, tail = content[:cut], content[cut:]
        yield from (head, head + content, content + tail, head + content + tail, f"{head} {tail}")
    yield from (content.upper(), content.lower(), content * 3, content * 40)


def plan(facts: ModelFacts) -> Plan:
    """The same texts with special tokens recognised and not, and a few with the prefix and suffix tokens added."""
    added = facts.model.added_tokens
    contents = list(dict.fromkeys(token.content for token in added))
    # Every token gets a few texts. One for each combination of flags, and the first few, get many more.
    by_flags = {replace(token, content="", id=0): token.content for token in added}
    chosen = list(
        dict.fromkeys([*by_flags.values(), *contents[: _IN_DEPTH if facts.depth >= Depth.THOROUGH else 1]])
    )
    # So does every reserved entry, and one of each type. The marker in an entry is written as a space too.
    marker = space_marker(facts.model)
    reserved = {
        spelling: kind
        for entry, kind in reserved_entries(facts.model).items()
        for spelling in (entry, entry.replace(marker or " ", " "))
    }
    chosen = list(dict.fromkeys([*chosen, *{kind: entry for entry, kind in reserved.items()}.values()]))
    user_defined = [entry for entry, kind in reserved.items() if kind is EntryType.USER_DEFINED]
    neighbours = [*_NEIGHBOURS, marker] if marker and reserved else _NEIGHBOURS
    stripping = [content for flags, content in by_flags.items() if flags.lstrip or flags.rstrip]
    overlaps = [
        first + second[size:]
        for first, second in product([*contents[:100], *user_defined[:100]], repeat=2)
        for size in range(2, min(len(first), len(second)))
        if first.endswith(second[:size])
    ]
    texts = [
        "",
        *(text for content in (*contents, *reserved, *_FAMILIAR) for text in _briefly(content)),
        *(text for content in chosen for text in _in_depth(content, chosen, neighbours)),
        # A normalizer may turn these into reserved entries, after the search for them.
        *(content.translate(_FULL_WIDTH) for content in chosen if facts.model.normalizers),
        # Languages disagree on which of these are whitespace.
        *(f"{space}{content}{space}" for content in stripping for space in "\x85\ufeff\x1c\x0b\u180e\u3000"),
        *overlaps[:2000],
    ]
    # An implementation may leave out a prefix or suffix token if the text already has it.
    template = {*facts.model.prefix_ids, *facts.model.suffix_ids}
    around = [token.content for token in added if token.id in template]
    wrapped = [*texts[:50], *_NEIGHBOURS, *(text for each in around for text in _at_each_end(each))]
    items = [
        *batches(texts),
        *batches(texts, special=True),
        *batches((f"a{content}b" for content in chosen), special=True, observe=True),
        *batches(wrapped, wrap=True),
        *batches(wrapped, special=True, wrap=True),
    ]
    return Plan(items, {"added tokens": len(contents)})
