"""The rule about the decoder: short texts are encoded, and then decoded by the steps that the model declares.

A text need not come back as it was, since a normalizer may fold case and a split may drop spaces. The decoder
has undone the encoding if its result encodes to the same ids and shows no marker, such as `▁`, `##` or `</w>`.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from equivalence.formats.source import quoted
from equivalence.model import Quirk, decoders
from equivalence.proof import search
from equivalence.proof.lint.rules import Defect, Inspected, Level, rule
from equivalence.reference.decode import Decoder

_TEXTS = ("hello", "hello world", "caf\xe9", " a", "a\nb", "zzzz", "\u0f00\u0f00", "\U0001f9ff")
_OWN_WORDS = 4


@rule("decoder")
def _decoder(inspected: Inspected) -> Iterator[Defect]:
    """The decoder does not turn this model's ids back into their text. Declare one that undoes the encoding."""
    model = inspected.model
    if model.split_only:
        return
    declared = Decoder(replace(model, quirks=model.quirks | {Quirk.DECLARED_DECODERS}))
    is_like_clip = model.byte_level and model.end_of_word_suffix and model.decoders == (decoders.ByteLevel(),)
    encode, markers = inspected.reference.encode, _markers(inspected)
    defects = []
    for text in _texts(inspected, markers):
        decoded = declared.decode(encode(text))
        # With no decoder, tokens are joined by spaces, which a model that drops spaces would not notice.
        breaks_words = model.decoders is None and len(decoded.split()) > len(text.split())
        is_equivalent = markers.isdisjoint(decoded) and encode(decoded) == encode(text)
        if decoded == text or (is_equivalent and not breaks_words):
            continue
        if decoded == _unspaced(text) and _loses_spaces(inspected, text):
            continue  # `dropped-text` reports that.
        level, message = Level.ERROR, f"{quoted(text)} decodes to {quoted(decoded)}"
        if model.decoders is None:
            message = f"there is no decoder, so {message}"
        if is_like_clip:
            level = Level.WARNING
            message += "; the caller must turn the suffix into a space, as transformers does for CLIP"
        elif _unspaced(decoded) == _unspaced(text) and _loses_spaces(inspected, "a a"):
            level = Level.WARNING
            message += "; the ids do not say where words end, so no decoder can restore the spaces"
        elif model.decodes_bytes:
            message += " in tokenizers 0.x; 1.0 ignores the decoder of a byte-level model"
        defects.append(Defect(level, message, example=text))
    yield from sorted(defects, key=lambda defect: defect.level is Level.WARNING)[:1]


def _texts(inspected: Inspected, markers: set[str]) -> Iterator[str]:
    """The texts to decode, if the model can spell them: common words, its own entries, and single characters."""
    first, *others = _own_words(inspected) or ["a"]
    own = [text for word in (first, *others) for text in (word, first + word, f"{first} {word}")]
    # A marker that is typed in the text cannot be told from one that the encoding added.
    characters = [each for each in search.CHARACTERS if not (each.isspace() or each in markers)]
    return (text for text in dict.fromkeys([*_TEXTS, *own, *characters]) if _is_spelled(inspected, text))


def _own_words(inspected: Inspected) -> list[str]:
    tokens = map(inspected.reference.token_bytes, inspected.model.vocabulary.values())
    words = (token.decode(errors="replace") for token in tokens if token)
    return list(islice(filter(str.isalpha, words), _OWN_WORDS))


def _is_spelled(inspected: Inspected, text: str) -> bool:
    """Whether the tokens hold all of the pieces. Other rules report what is lost or unknown."""
    reference = inspected.reference
    pieces = [
        piece if isinstance(piece, bytes) else piece.content.encode() for piece in reference.pieces(text)
    ]
    tokens = [reference.token_bytes(token_id) or b"" for token_id in reference.encode(text)]
    return b"".join(tokens) == b"".join(pieces)


def _markers(inspected: Inspected) -> set[str]:
    """The characters that the encoding adds to words, or puts in the place of spaces."""
    model = inspected.model
    affixes = (model.continuing_prefix + model.end_of_word_suffix).decode(errors="ignore")
    return {
        each for each in affixes + _joined_pieces(inspected, "a a") if not (each.isalpha() or each == " ")
    }


def _loses_spaces(inspected: Inspected, text: str) -> bool:
    """Whether the model drops the whitespace of `text`, and has no affix to show where it was."""
    if inspected.model.continuing_prefix or inspected.model.end_of_word_suffix:
        return False
    return _joined_pieces(inspected, text) == _joined_pieces(inspected, _unspaced(text))


def _joined_pieces(inspected: Inspected, text: str) -> str:
    return "".join(inspected.reference.split(text))


def _unspaced(text: str) -> str:
    return "".join(text.split())
