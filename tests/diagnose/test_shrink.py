import pytest

from equivalence.diagnose.shrink import shrink, trim


def first(fails):
    return lambda texts: next(filter(fails, texts), None)


@pytest.mark.parametrize(
    ("text", "fails", "smallest"),
    [
        ("lorem " * 500 + "\ufeff" + " ipsum" * 500, lambda text: "\ufeff" in text, "\ufeff"),
        ("x(hello, world)y", lambda text: "(" in text and ")" in text.partition("(")[2], "()"),
        ("qwertyuiop" * 300, lambda text: len(text) >= 500, "a" * 500),
        ("k" * 4001, lambda text: len(text) >= 513 and len(text) % 2, "a" * 513),
        ("pay 98765 now", lambda text: sum(map(str.isdigit, text)) > 3, "1111"),
        ("anything", lambda text: True, ""),
    ],
    ids=["one character", "two apart", "a threshold", "odd lengths", "digits", "everything"],
)
def test_shrinking_ends_on_the_exact_minimum(text, fails, smallest):
    assert shrink(text, first(fails)) == smallest


def test_trimming_keeps_a_stretch_of_the_text():
    assert trim("x(hello)y", first(lambda text: "(" in text and ")" in text)) == "(hello)"


def test_a_costly_threshold_is_found_with_few_failures():
    failures = []

    def hangs(text):
        failures.extend([text] * (len(text) >= 5000))
        return len(text) >= 5000

    assert len(trim("a" * 8192, first(hangs), costly=True)) == 5000
    assert len(failures) <= 5


def test_a_million_characters_take_few_questions():
    asked = []

    def fails(text):
        asked.append(text)
        return len(text) >= 999_999

    assert len(shrink(" " * 1_000_001, first(fails))) == 999_999
    assert len(asked) < 80
