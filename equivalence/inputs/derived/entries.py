"""Makes a text for each entry of a vocabulary, including the entries that are not whole characters."""

from collections.abc import Iterable, Iterator
from itertools import product

from equivalence.model import Model, normalizers, pre_tokenizers
from equivalence.reference import Reference

# Bytes that may complete a character before and after an entry. They give characters of several classes, because
# the entry appears in the ids only if the split does not cut through it.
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
    """The character that the model puts in place of a space before merging, or None if it keeps spaces."""
    for step in (*model.normalizers, *model.pre_tokenizers):
        if isinstance(step, pre_tokenizers.Metaspace | normalizers.SentencePiece):
            return step.marker
        if isinstance(step, normalizers.Replace) and step.pattern.source == " " and step.content:
            return step.content
    return None


def completions(fragment: bytes) -> Iterator[str]:
    """Texts whose UTF-8 holds `fragment`. There is one if it is whole characters, and none if no text can hold it."""
    heads = _HEADS if b"\x80" <= fragment[:1] < b"\xc0" else (b"",)
    for head, tail in product(heads, _TAILS):
        try:
            yield (head + fragment + tail).decode()
        except UnicodeDecodeError:
            continue
        if not head + tail:
            return


def entry_texts(reference: Reference, ids: Iterable[int] | None = None) -> dict[int, str]:
    """A text for each of these ids, or else for each of the model's, in the order of the ids.

    An entry with part of a character is completed, if possible so that encoding the text gives that id.
    """
    marker = space_marker(reference.model)
    texts = {}
    for token_id in sorted(reference.model.tokens if ids is None else ids):
        token = reference.token_bytes(token_id) or b""
        try:
            text = token.decode()
        except UnicodeDecodeError:
            showing = (text for text in completions(token) if token_id in reference.encode(text))
            text = next(showing, None) or next(completions(token), "")
        if text:
            texts[token_id] = text.replace(marker, " ") if marker else text
    return texts
