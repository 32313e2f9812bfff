import pytest

from equivalence.subjects.adapters.serve import LoadedTokenizer
from equivalence.subjects.replies import DIGEST, IDS, PIECES, TEXT, read_identity, read_results


@pytest.mark.parametrize(
    ("shape", "good", "bad"),
    [
        (IDS, [[], [0, 2**32 - 1]], [[True], [1.0], [-1], [2**32], [2**70], {1}, "1", b"a", None, [[1]]]),
        (IDS, [], ["\ud800", ["\ud800"]]),
        (DIGEST, ["aF" * 32], ["a" * 63, "a" * 65, "a" * 64 + "\n", "g" * 64, "\ud800" * 64, 7]),
        (PIECES, [[], ["", "\ud800"]], ["a", "\ud800", [1], [None], {}]),
        (TEXT, ["", "a\udc00"], [["a"], None, 1]),
    ],
    ids=["ids", "surrogates for ids", "digest", "pieces", "text"],
)
def test_a_result_must_have_exactly_its_shape(shape, good, bad):
    assert [value for value in good + bad if shape.fits(value)] == good


def test_a_built_in_adapter_does_not_hide_an_error_that_needs_several_texts():
    class Engine(LoadedTokenizer):
        def encoder(self, special, wrap):
            return lambda text: [1 // len(text)]

    error = RuntimeError("only in bulk")
    right, failed = Engine().find_failing_texts(["a", ""], False, False, error)
    assert right == [1] and "ZeroDivisionError" in failed["error"]
    with pytest.raises(RuntimeError, match="only in bulk"):
        Engine().find_failing_texts(["a", "b"], False, False, error)


@pytest.mark.parametrize(("written", "seconds"), [(b"0", 0), (b"0.5", 0.5), (b"-4", None), (b"NaN", None)])
def test_a_time_that_is_no_duration_is_ignored(written, seconds):
    assert read_results(b'{"results": [[1]], "seconds": %b}' % written, 1, IDS) == ([[1]], seconds)


def test_the_versions_of_a_backend_are_read_as_text():
    assert read_identity(b'{"name": "port", "backend": {"core": [1, 2]}}').backend == (("core", "[1, 2]"),)
