from dataclasses import replace

import pytest

from equivalence import Reference, load
from equivalence.faults.catalogue.streams import through_a_window
from equivalence.model import Dialect, Pattern, decoders
from equivalence.reference.stream import late_steps, stream
from tests.fakes import BYTES


@pytest.mark.parametrize(
    ("steps", "texts"),
    [
        ([b"a", b"\xe4", b"\xb8", b"\xad"], ["a", "", "", "\u4e2d", ""]),
        ([b"a\xe4", b"b"], ["", "a\ufffdb", ""]),
        ([b"\xef\xbf\xbd", b"\xe4"], ["\ufffd", "", "\ufffd"]),
        ([], [""]),
    ],
)
def test_only_a_step_that_ends_inside_a_character_waits(steps, texts):
    assert stream(Reference(BYTES), steps) == texts


def test_a_run_of_byte_tokens_waits_only_where_a_bad_byte_would_spoil_it():
    def streamed(name):
        reference = Reference(load(name))
        ids = [reference.model.vocabulary[token] for token in (b"<0x0A>", b"<0xFF>", b"a")]
        return stream(reference, [[token_id] for token_id in ids])

    assert streamed("llama2") == ["", "", "\ufffd\ufffda", ""]
    assert streamed("mistral-style") == ["\n", "", "\ufffda", ""]


def test_a_replacement_across_tokens_may_hold_everything():
    llama2 = load("llama2")
    steps = (decoders.Fuse(), decoders.Replace(Pattern("ab", Dialect.LITERAL), "c"))
    reference = Reference(replace(llama2, decoders=steps))
    assert stream(reference, [[llama2.vocabulary[b"a"]], [llama2.vocabulary[b"b"]]]) == ["", "", "c"]


@pytest.mark.parametrize(
    ("texts", "late"), [(["a", "\ufffdb", ""], ()), (["", "a\ufffdb", ""], ()), (["a", "", "\ufffdb"], (1,))]
)
def test_a_stream_may_be_early_and_not_late(texts, late):
    assert late_steps(Reference(BYTES), [b"a\xe4", b"b"], texts) == late


def test_the_window_of_tokenizers_moves_past_ids_that_decode_to_nothing():
    """The texts are what DecodeStream sends in tokenizers 0.23.3 and 1.0.1, under a `Strip` of two spaces."""
    tokens = ["  ", " ", "A"]

    def decode(ids):
        return "".join(tokens[i] for i in ids).removeprefix(" ").removeprefix(" ")

    assert through_a_window([[0], [1], [0], [2]], decode) == ["", " ", " ", "A", ""]
