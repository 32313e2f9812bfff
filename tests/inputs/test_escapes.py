import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from equivalence.errors import EquivalenceError
from equivalence.inputs.spelling.escapes import read_spelling, spell
from equivalence.render.text import visible, visible_bytes
from equivalence.report.replay import replay_command

characters = st.sampled_from("a \"'\\\n\0×+*\u0301\ud800\udc80\u202e") | st.characters()
texts = st.lists(st.tuples(st.text(characters, max_size=4), st.sampled_from([1, 1, 9, 700])), max_size=4).map(
    lambda runs: "".join(unit * count for unit, count in runs)
)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(texts, st.booleans())
def test_any_spelling_is_printable_and_reads_back(text, ascii_only):
    spelling, whole = spell(text, 10**6, ascii_only=ascii_only)
    assert whole and spelling.isprintable() and (spelling.isascii() or not ascii_only)
    assert read_spelling(spelling) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("", '""'),
        ("a" * 1_000_000, '"a" × 1000000'),
        ("x" + "ab" * 5000 + "\n", r'"x" + "ab" × 5000 + "\n"'),
        ("é e\u0301\u00a0\ufe0f\x1b", r'"é e\u0301\u00a0\ufe0f\x1b"'),
        ("हिन्दी \u093f", r'"हिन्दी \u093f"'),
    ],
    ids=["empty", "run", "inner run", "invisible", "marks"],
)
def test_what_cannot_be_seen_is_spelled_out(text, shown):
    assert visible(text) == shown


def test_a_long_text_without_runs_is_cut_short_and_says_so():
    shown = visible("".join(map(str, range(100_000))))
    assert len(shown) < 250 and shown.endswith('"... (488,890 characters)')
    with pytest.raises(EquivalenceError):
        read_spelling(shown)


def test_a_stray_byte_is_told_from_the_character_of_that_number():
    assert (visible_bytes(b"\x85"), visible_bytes("\x85".encode())) == (r'"\x85"', r'"\u0085"')


@pytest.mark.parametrize(
    "spelling",
    [r"\q", "a\\", r"\u12", r"\x85", r"\U00110000", '"a', '"a" "b"', '"a" +', '"a" * 999999999999'],
)
def test_a_bad_spelling_is_refused(spelling):
    with pytest.raises(EquivalenceError, match="escaped text"):
        read_spelling(spelling)


@pytest.mark.parametrize("text", ["", "a b", "-x", "I'll", "'$(x)' `y` \\ !", '"', "\0\ud800é'\n", " " * 999])
def test_a_replay_command_is_one_ascii_line_that_holds_the_text(text):
    command = replay_command(["my model.json"], "cmd:node 'a b.mjs'", text, oracle="tiktoken", special=True)
    _, _, model, *words = shlex.split(command)
    assert command.isascii() and command.isprintable() and model == "my model.json"
    assert (read_spelling(words[1]) if words[0] == "--escaped" else words[0]) == text
    assert words[-5:] == ["--against", "cmd:node 'a b.mjs'", "--oracle", "tiktoken", "--special"]
