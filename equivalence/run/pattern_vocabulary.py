"""Gives a `regex:` model, which is only a split pattern, a vocabulary with which engines can run it."""

from dataclasses import replace
from itertools import product

from equivalence.model import Bpe, Model, Origin
from equivalence.model.alphabet import UTF8_BYTES


def with_vocabulary(model: Model) -> Model:
    """Makes every byte and every pair of bytes a token, so that any cut can show in the ids."""
    if not model.split_only:
        return model
    tokens = [*(bytes([byte]) for byte in range(256)), *map(bytes, product(UTF8_BYTES, repeat=2))]
    bpe = Bpe({token: rank for rank, token in enumerate(tokens)}, whole_piece_lookup=True)
    origin = Origin(notes=("Checked with a vocabulary of all bytes and byte pairs.",))
    return replace(model, algorithm=bpe, origin=origin)
