"""Builds sequences of ids that exercise a decoder: broken UTF-8, and each kind of token beside each other kind."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import product
from random import Random

from more_itertools import chunked

from equivalence.core.case import Ids
from equivalence.inputs.depth import Depth
from equivalence.model import Scored
from equivalence.reference import Reference

# The first and last byte of each range that UTF-8 treats alike (table 3-7 of the Unicode Standard).
_FOLLOWING = bytes.fromhex("7f 80 8f 90 9f a0 bf c0")
_LEADS = bytes.fromhex("c0 c1 c2 df e0 e1 ec ed ee ef f0 f1 f3 f4 f5 f8 ff")
# The ends of each length of UTF-8, and characters that decoders are known to drop, trim or rewrite.
_CHARACTERS = (
    "\0\t\n\r \x7f\x80\x85\xa0\xe9\u0120\u0301\u07ff\u0800\u2028\u2581\u4e2d\ud7ff\ue000\ufeff\ufffd\uffff"
    "\U00010000\U0001f600\U0010ffff"
)
_TEXTS = (
    "wait , what ? I do not know . It 's fine ! They 've gone , I 'm here , we 're not , ca n't ' x",
    "  two  spaces \n\n\tand a tab\r\n",
    "\ufeff\u4e2d\u6587 \U0001f9d1\u200d\U0001f680 e\u0301 \ufffd caf\xe9 \u0928\u092e\u0938\u094d\u0924\u0947",
    "a <0x41> ##b c</w> \u2581d \u0120e",
)
# How many kinds of token are tried in every pair, and in every triple.
_PAIRED = {Depth.QUICK: 9, Depth.THOROUGH: 12, Depth.EXHAUSTIVE: 40}
_TRIPLED = {Depth.QUICK: 2, Depth.THOROUGH: 3, Depth.EXHAUSTIVE: 6}
# Below the greatest depth, this many tokens stand first and last in a sequence. The rest are decoded in rows.
_AT_THE_ENDS = {Depth.QUICK: 50, Depth.THOROUGH: 200}
_ROW = 64


class IdSequences:
    """The sequences for one model. They do not depend on a seed."""

    def __init__(self, reference: Reference, depth: Depth) -> None:
        self._reference = reference
        self._depth = depth
        model = reference.model
        self._added = {token.id: token for token in model.added_tokens}
        self.ids = sorted({*model.tokens, *self._added})

    def short(self) -> Iterator[Ids]:
        """The sequences that are small enough to stream, and to decode with and without special tokens."""
        yield ()
        yield from self._kinds_side_by_side()
        yield from self._broken_utf8()
        yield from self._interrupted_characters()
        for ids in (tuple(self._reference.encode(text, True)) for text in _TEXTS):
            yield from (ids[start : start + 3] for start in range(len(ids)))
            yield from (ids[:end] for end in range(1, min(len(ids), 12)))
            yield ids

    def long(self) -> Iterator[Ids]:
        """Sequences that pass the usual sizes of a buffer, with a character across every boundary."""
        random = Random(0)
        sizes = (70, 300, 1100, 4200) if self._depth is Depth.EXHAUSTIVE else (70,)
        for size in sizes:
            yield tuple(self._kinds[int(random.random() * len(self._kinds))] for _ in range(size))
            for character in "\u4e2d\U0001f600":
                yield self._plain + self._spelled(character.encode()) * (size // 3)
            yield self._plain * size

    def whole_vocabulary(self) -> Iterator[Ids]:
        """Each token first and last in a sequence. Below the greatest depth a sample is, and the rest come in rows."""
        sample = self.ids[:: 1 + len(self.ids) // _AT_THE_ENDS.get(self._depth, len(self.ids) + 1)]
        ends = dict.fromkeys([*sample, *self._added, *self.ids[-1:]])
        # Bytes are joined whatever is between them, and shorter sequences are quicker.
        between = () if self._reference.model.decodes_bytes else self._plain
        yield from ((token_id, *between, token_id) for token_id in ends)
        yield from map(tuple, chunked((i for i in self.ids if i not in ends), _ROW))

    def with_control_tokens(self) -> Iterator[Ids]:
        """Each token that no text encodes to: alone, first and last, and between ordinary tokens."""
        for token_id, _ in self._reference.model.control_tokens:
            yield from (
                (token_id,),
                (token_id, *self._plain, token_id),
                (*self._plain, token_id, *self._plain),
            )

    def control_token_inside_a_character(self) -> Iterator[Ids]:
        """A character that is spelled in bytes, with a control token at each place."""
        ids = self._spelled("\U0001f600".encode())
        for token_id, _ in self._reference.model.control_tokens[:1]:
            yield from ((*ids[:cut], token_id, *ids[cut:]) for cut in range(len(ids) + 1))

    def _kinds_side_by_side(self) -> Iterator[Ids]:
        kinds = self._kinds
        for token_id in kinds:
            yield from ((token_id,) * times for times in (1, 2, 3))
            yield from (
                (*self._plain, token_id),
                (token_id, *self._plain),
                (*self._plain, token_id, *self._plain),
            )
        yield from product(kinds[: _PAIRED[self._depth]], repeat=2)
        yield from product(kinds[: _TRIPLED[self._depth]], repeat=3)

    def _broken_utf8(self) -> Iterator[Ids]:
        """Each way for UTF-8 to go wrong, and the valid forms beside those: alone, and before other text."""
        exhaustive = self._depth is Depth.EXHAUSTIVE
        contents = [bytes([byte]) for byte in (range(0x80, 0x100) if exhaustive else _FOLLOWING + _LEADS)]
        for lead in _LEADS:
            size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
            # A valid character, if the lead has one. Each later byte is changed in turn, and the rest kept or cut off.
            usual = bytes([lead, 0x80 if lead in b"\xed\xf4" else 0xA0, 0x80, 0x80][:size])
            for place, byte in product(range(1, size), _FOLLOWING):
                start = usual[:place] + bytes([byte])
                contents += (
                    (start + usual[place + 1 :], start) if exhaustive else (start + usual[place + 1 :],)
                )
        contents += (bytes([lead]) + after for lead in _LEADS for after in (b"A", b"\xc3\xa9", b"\xe4"))
        # A surrogate pair written as two characters, and the old forms of five and six bytes.
        contents += map(bytes.fromhex, ("eda0bdedb880", "f888808080", "fc8480808080", "8080808080"))
        for ids in filter(None, map(self._spelled, contents)):
            yield from (ids, (*self._plain, *ids, *self._plain))[not exhaustive :]

    def _interrupted_characters(self) -> Iterator[Ids]:
        """Valid characters spelled in bytes: whole, cut at every place, and with other tokens inside and beside."""
        others = [(token_id,) for token_id in self._kinds[: _TRIPLED[self._depth]]]
        for ids in filter(None, (self._spelled(character.encode()) for character in _CHARACTERS)):
            yield from (
                ids,
                ids * 2,
                ids + ids[-1:],
                ids + self._spelled(b"\xff"),
                self._spelled(b"\xff") + ids,
            )
            for cut in range(1, len(ids)):
                # The second of these follows an unfinished call, and would complete it in a decoder that has state.
                yield from (ids[:cut], ids[cut:], ids + ids[:cut], ids[:cut] + ids)
            for cut, other in product(range(len(ids) + 1), others):
                yield ids[:cut] + other + ids[cut:]
            yield from (ids + self._spelled(b"\xff") + other for other in others[:2])

    def _spelled(self, content: bytes) -> Ids:
        """The bytes with a token for each. Empty if the model lacks one of those."""
        return tuple(self._bytes[byte] for byte in content) if set(content) <= self._bytes.keys() else ()

    @cached_property
    def _contents(self) -> dict[int, bytes]:
        """The bytes of the tokens among which kinds are looked for: all the short ones, and a sample of the rest."""
        tokens, stride = self._reference.model.tokens, 1 + len(self.ids) // 4000
        chosen = (
            token_id
            for number, token_id in enumerate(self.ids)
            if number % stride == 0 or len(token := tokens.get(token_id, b"")) < 2 or token[0] in b"<["
        )
        return {token_id: self._reference.token_bytes(token_id) or b"" for token_id in chosen}

    @cached_property
    def _bytes(self) -> dict[int, int]:
        """The token of each single byte. A byte token is preferred to an ordinary one."""
        singles = [i for i, content in self._contents.items() if len(content) == 1 and i not in self._added]
        return {self._contents[i][0]: i for i in sorted(singles, key=self._reference.is_byte_token)}

    @cached_property
    def _plain(self) -> Ids:
        """An ordinary token, if the model has one."""
        ordinary = (
            i for i in self._contents if i not in self._added and not self._reference.is_byte_token(i)
        )
        return tuple(
            sorted(ordinary, key=lambda i: (self._contents[i] != b"a", not self._contents[i].isalpha()))[:1]
        )

    @cached_property
    def _kinds(self) -> list[int]:
        """One token of each kind. The kinds that matter most to decoders come first."""
        encode = self._reference.encode
        special = [token.id for token in self._added.values() if token.special][:1]
        special = special or [i for i, content in self._contents.items() if content == b"</s>"]
        first = [
            *self._plain,
            *special,
            *encode("a the")[-1:],
            *self._spelled(b"\xe4"),
            *self._spelled(b"\n"),
        ]
        first += [*encode("a  ")[-1:], *self._spelled(b" "), *encode("a.")[-1:]]
        by_kind = {self._kind(token_id): token_id for token_id in reversed(self._contents)}
        added_first = sorted(by_kind.values(), key=lambda token_id: (token_id not in self._added, token_id))
        return list(dict.fromkeys([*first, *added_first]))

    def _kind(self, token_id: int) -> Hashable:
        """What a decoder could tell a token by: its flags and affixes, and the sort of character at each end."""
        text = self._contents[token_id].decode(errors="surrogateescape")
        added = self._added.get(token_id)
        flags = added and (added.special, added.normalized, added.lstrip, added.rstrip)
        written, content = self._reference.model.tokens.get(token_id, b""), self._contents[token_id]
        affixes = (written.startswith(content), written.endswith(content))
        algorithm = self._reference.model.algorithm
        entry_type = isinstance(algorithm, Scored) and written and algorithm.types[token_id]
        return (
            flags,
            entry_type,
            affixes,
            min(len(text), 2),
            _sort_of(text[:1]),
            _sort_of(text[-1:]),
            "\u2581" in text[1:],
        )


def _sort_of(character: str) -> str:
    if character in " \n\u2581\ufffd\ufeff'#":
        return character
    if "\udc80" <= character <= "\udcff":
        return "continuation" if character < "\udcc0" else "lead"
    return "other" if not character.isascii() else "word" if character.isalnum() else "punctuation"
