"""What the two public encoders do with arguments of the wrong type, and in another process."""

import pickle

import numpy as np
import pytest

from equivalence import FastEncoder, Reference
from equivalence.model import Bpe, Model, Pattern
from equivalence.model.alphabet import BYTES
from equivalence.model.pattern import GPT2
from equivalence.model.pre_tokenizers import matches_of


def model_of(pattern=GPT2):
    return Model("bytes", Bpe({token: token[0] for token in BYTES}), matches_of(pattern))


@pytest.mark.parametrize("encoder", [Reference, FastEncoder])
def test_the_name_of_a_model_is_not_taken_for_a_model(encoder):
    with pytest.raises(TypeError, match=r"Expected a Model but got str.*equivalence\.load"):
        encoder("cl100k")


@pytest.mark.parametrize("text", [b"ab", b"", None, ["a"]])
@pytest.mark.parametrize("pattern", [GPT2, Pattern("(?<=a)b|.")], ids=["compiled", "not compiled"])
def test_a_text_must_be_a_str(text, pattern):
    reference, fast = Reference(model_of(pattern)), FastEncoder(model_of(pattern))
    for call in (
        reference.encode,
        reference.split,
        reference.spans,
        reference.offsets,
        fast.encode,
        lambda text: fast.encode_batch(["a", text]),
        lambda text: fast.encode_flat(iter(["a", text])),
    ):
        with pytest.raises(TypeError, match=f"Expected a text as a str but got {type(text).__name__}"):
            call(text)


@pytest.mark.parametrize("ids", ["ab", ["97"], [97, None], [[97]]])
def test_what_is_no_id_is_not_skipped_as_an_unknown_id(ids):
    with pytest.raises(TypeError, match="integer"):
        Reference(model_of()).decode(ids)


def test_any_kind_of_integer_is_an_id():
    class Element:
        """Like an element of a PyTorch tensor, which does not have the hash of its value."""

        def __index__(self):
            return 98

    assert Reference(model_of()).decode([np.uint32(97), Element(), -1]) == "ab"


def test_a_reference_that_has_run_can_be_pickled():
    reference = Reference(model_of())
    assert reference.encode("ab") == pickle.loads(pickle.dumps(reference.encode))("ab") == [97, 98]
