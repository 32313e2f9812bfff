"""A pass never rests on the fast path alone."""

import pytest

from equivalence import EquivalenceError, FastEncoder, check
from tests.fakes import BYTES


@pytest.mark.parametrize("source", ["characters", "corpus"])
def test_a_subject_that_shares_a_fault_with_the_fast_path_does_not_pass(monkeypatch, tmp_path, source):
    encode_group = FastEncoder._encode_group

    def off_by_one(*given, **named):
        ids, offsets = encode_group(*given, **named)
        return ids + 1, offsets

    monkeypatch.setattr(FastEncoder, "_encode_group", off_by_one)
    (tmp_path / "words.txt").write_text("some words\n" * 500)
    corpus = [tmp_path / "words.txt"] * (source == "corpus")
    with pytest.raises(EquivalenceError, match="The fast path and the reference disagree"):
        check(BYTES, lambda text: [byte + 1 for byte in text.encode()], phases=source, corpus=corpus)
