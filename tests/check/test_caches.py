"""A cache that confuses pieces is a fault of state, and is never taken for a normalizer."""

import pytest

from tests.fakes.ports import cached_by, port

FIVE_BYTES = "py:tests.fakes.ports:cached_by_five_bytes"


@pytest.mark.parametrize(
    ("key", "texts"),
    [
        (str.lower, ["the house", "The house"]),
        (lambda piece: (piece[:6], len(piece)), ["reading", "readins", "an readingly, an readingss"]),
    ],
)
def test_the_cache_of_a_callable_is_found_without_a_fresh_process(findings, key, texts):
    (finding,) = findings(cached_by(key), texts)
    (earlier,) = finding.after
    assert finding.stage == "state"
    assert key(earlier) == key(finding.text)
    assert finding.actual == port()(earlier) != finding.expected


def test_a_callable_that_always_changes_the_same_word_has_no_fault_of_state(findings):
    (finding,) = findings(lambda text: port()(text.replace("ing", "ingly")), ["reading", "a singer"])
    assert finding.stage == "normalize"


def test_one_piece_taken_for_another_is_no_proof_of_a_normalizer(findings):
    """These two words collide under 32-bit FNV-1a."""
    subject = cached_by(lambda piece: "liquid" if piece == "costarring" else piece)
    (finding,) = findings(subject, ["liquid", "costarring"])
    assert (finding.text, finding.stage) == ("costarring", "unknown")


def test_the_size_of_a_key_is_exact_where_the_example_has_wide_characters(findings):
    (finding,) = findings(FIVE_BYTES, ["\uff76\uff9e", "\uff76\uff9e\uff77"])
    assert (finding.cause, finding.parameters) == ("cache-key-truncated", {"size": 5})


def test_two_pieces_of_one_text_that_share_a_key_are_not_a_normalizer(findings):
    found = findings(FIVE_BYTES, ["reading", "readings", " \u10eb\u10d5\u10d4\u10da\u10d8 \u10eb\u10d0"])
    assert "state" in {finding.stage for finding in found} <= {"state", "unknown"}
