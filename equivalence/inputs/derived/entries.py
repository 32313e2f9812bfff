"""Texts that hold a vocabulary's entries, including the entries that are not whole characters."""

from collections.abc import Iterator
from itertools import product

from equivalence.model import Model, normalizers, pre_tokenizers
from equivalence.reference import Reference

# How a character may start and go on, from several classes: an entry shows only if its piece stays whole.
_HEADS = (
    b"",
    b"\xe9",
    b"\xe9\xbe",
    b"\xd3",
    b"\xe2",
    b"\xe2\xa1",
    b"\xf0",
    b"\xf0\x9f",
    b"\xf0\x9f\x9c",
    b"\xf1",
)
_TAILS = [b"", *(bytes([byte]) * count for count in (1, 2, 3) for byte in (0xBD, 0xA3, 0x91, 0x87))]


def space_marker(model: Model) -> str | None:
    """What a space has become by the time that the vocabulary sees it, if not a space."""
    for step in (*model.normalizers, *model.pre_tokenizers):
        if isinstance(step, pre_tokenizers.Metaspace):
            return step.marker
        if isinstance(step, normalizers.Replace) and step.pattern.source == " " and step.content:
            return step.content
    return None


def completions(fragment: bytes) -> Iterator[str]:
    """Texts whose UTF-8 holds `fragment`: just one if it is whole characters, none if no text can."""
    heads = _HEADS if b"\x80" <= fragment[:1] < b"\xc0" else (b"",)
    for head, tail in product(heads, _TAILS):
        try:
            yield (head + fragment + tail).decode()
        except UnicodeDecodeError:
            continue
        if not head + tail:
            return


def entry_texts(reference: Reference) -> dict[int, str]:
    """A text for each id, in the order of the ids. For a part of a character, one that yields it if any does."""
    marker = space_marker(reference.model)
    texts = {}
    for token_id in sorted(reference.model.tokens):
        token = reference.token_bytes(token_id) or b""
        try:
            text = token.decode()
        except UnicodeDecodeError:
            showing = (text for text in completions(token) if token_id in reference.encode(text))
            text = next(showing, None) or next(completions(token), "")
        if text:
            texts[token_id] = text.replace(marker, " ") if marker else text
    return texts
