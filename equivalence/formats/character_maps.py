"""Validates a stored character map. The reference assumes that every map has passed these checks."""

from functools import lru_cache

from equivalence.formats.source import MAX_ENTRIES, Source
from equivalence.reference.character_map import CharacterMap, character_map

MAX_MAP_BYTES = 8 << 20
MAX_RULE_BYTES = 256
_BLOCK_BYTES = 1024
# After some first bytes of UTF-8, the second has a narrower range than other continuation bytes.
_CONTINUATION = range(0x80, 0xC0)
_SECOND_BYTES = {
    0xE0: range(0xA0, 0xC0),
    0xED: range(0x80, 0xA0),
    0xF0: range(0x90, 0xC0),
    0xF4: range(0x80, 0x90),
}

# The range of each byte that is still needed to complete a character.
Needed = tuple[range, ...]


def check_character_map(source: Source, stored: bytes, place: str) -> None:
    """Raises ModelError unless `stored` is a trie of finitely many rules, from whole characters to valid text."""
    try:
        _check(stored)
    except ValueError as error:
        raise source.error(f"the character map {error}", place) from None


@lru_cache(maxsize=16)
def _check(stored: bytes) -> None:
    size = int.from_bytes(stored[:4], "little")
    if len(stored) > MAX_MAP_BYTES:
        raise ValueError(f"is over the limit of {MAX_MAP_BYTES >> 20} MiB")
    if not size or size % _BLOCK_BYTES or 4 + size >= len(stored) or stored[-1]:
        raise ValueError("is cut short or damaged. Download or write it again")
    rules = character_map(stored)
    if _count_rules(rules, rules.root, (), MAX_RULE_BYTES, {})[0] > MAX_ENTRIES:
        raise ValueError(f"has more than the limit of {MAX_ENTRIES:,} rules")


def _count_rules(
    rules: CharacterMap, node: int, needed: Needed, room: int, seen: dict[tuple[int, Needed], tuple[int, int]]
) -> tuple[int, int]:
    """The number of rules below a node, and the bytes of the longest. Raises ValueError if one is damaged."""
    if node >= len(rules.units):
        raise ValueError("has a trie that points outside itself")
    if room >= 0 and (node, needed) not in seen:
        count = longest = 0
        for byte, child, ends_a_rule in rules.children.get(node, ()):
            rest = _needed_after(byte, needed)
            below, length = _count_rules(rules, child, rest, room - 1, seen)
            if ends_a_rule:
                _check_rule_end(rules, child, rest)
            elif not below:
                raise ValueError("has a trie with a branch that leads to no rule")
            count, longest = count + below + ends_a_rule, max(longest, length + 1)
        seen[node, needed] = count, longest
    if room < 0 or seen[node, needed][1] > room:
        raise ValueError(f"has a loop, or a rule over the limit of {MAX_RULE_BYTES} bytes")
    return seen[node, needed]


def _needed_after(byte: int, needed: Needed) -> Needed:
    if needed and byte in needed[0]:
        return needed[1:]
    if needed or not (byte < 0x80 or 0xC2 <= byte <= 0xF4):
        raise ValueError("has a rule whose text is not UTF-8")
    if byte < 0x80:
        return ()
    return (_SECOND_BYTES.get(byte, _CONTINUATION), *[_CONTINUATION] * ((byte >= 0xE0) + (byte >= 0xF0)))


def _check_rule_end(rules: CharacterMap, node: int, needed: Needed) -> None:
    if needed:
        raise ValueError("has a rule whose text ends inside a character")
    try:
        replacement = rules.replacement_at(node)
    except ValueError:
        raise ValueError("has a rule whose replacement is missing or is not UTF-8") from None
    if len(replacement) > MAX_RULE_BYTES:
        raise ValueError(f"has a replacement over the limit of {MAX_RULE_BYTES} characters")
