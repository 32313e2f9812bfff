"""The ways to write a byte as a token: as itself, as `<0xHH>`, in the byte alphabet, and a space as a marker.

The byte alphabet has a printable character, or *stand-in*, for each byte. A byte-level tokenizer.json uses it.
A byte that is printable in Latin-1 stands for itself. The other 68 take U+0100 onward, in order.
"""

import codecs

# What SentencePiece and Metaspace write in place of a space.
MARKER = "\u2581"

BYTES = [bytes([byte]) for byte in range(256)]
# The entry that byte fallback gives for each byte.
BYTE_ENTRIES = [b"<0x%02X>" % byte for byte in range(256)]
# The bytes that can occur in UTF-8.
UTF8_BYTES = bytes([*range(0xC0), *range(0xC2, 0xF5)])

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]

STAND_INS = "".join(chr(byte if byte in _PRINTABLE else 0x100 + _OTHERS.index(byte)) for byte in range(256))
_BYTES = {ord(stand_in): byte for byte, stand_in in enumerate(STAND_INS)}


def to_stand_ins(content: bytes) -> str:
    """Spells bytes in the byte alphabet: `b" a"` gives `"Ġa"`."""
    return codecs.charmap_decode(content, "strict", STAND_INS)[0]


def from_stand_ins(text: str) -> bytes | None:
    """The bytes that a text in the byte alphabet spells: `"Ġa"` gives `b" a"`. None if it has another character."""
    try:
        return codecs.charmap_encode(text, "strict", _BYTES)[0]
    except UnicodeEncodeError:
        return None


def from_mixed_spelling(text: str) -> bytes:
    """The bytes of an entry as tokenizers 1.0 reads it: a stand-in gives its byte, another character its UTF-8."""
    return b"".join(from_stand_ins(character) or character.encode() for character in text)
