from random import Random

import pytest

from equivalence import load
from equivalence.triggers.instances import fixed_instances, near_misses, random_instance
from equivalence.triggers.spelling import from_values, to_values
from equivalence.triggers.wording import phrase

# Each trigger with its words, a text that holds it, and one that nearly does.
TRIGGERS = [
    (
        [{"kinds": ["added token with rstrip"]}, {"text": "\x85"}],
        "an added token with rstrip, then U+0085",
        "a<right>\x85",
        "<right> \x85",
    ),
    (
        [{"kinds": ["digit"], "least": 256, "step": 1}],
        "a run of 256 or more digits",
        "x" + "7" * 300,
        "7" * 255 + " 7",
    ),
    (
        ["start", {"kinds": ["character"], "least": 15, "step": 16, "unit": "bytes"}, {"text": "\xe9"}],
        'from the start of the text, 15, 31, 47, ... bytes of any text, then "\xe9"',
        "\u4e2d" * 10 + "a\xe9",
        "\u4e2d" * 14 + "a\xe9",
    ),
    (
        [{"kinds": ["ASCII letter"], "least": 3, "same": True}],
        "3 copies of an ASCII letter",
        "abbb",
        "abba",
    ),
    (
        [{"not_after": {"kinds": ["letter"]}}, {"text": "'s"}, "end"],
        '"\'s", at the end of the text (but not after a letter)',
        "1's",
        "a's",
    ),
]


@pytest.mark.parametrize(
    ("values", "words", "holding", "lacking"), TRIGGERS, ids=[row[1] for row in TRIGGERS]
)
def test_a_trigger_is_matched_worded_and_stored(values, words, holding, lacking):
    trigger = from_values(values).under(load("tiny-added"))
    assert (to_values(trigger), phrase(trigger)) == (values, words)
    assert trigger.is_in(holding)
    assert not trigger.is_in(lacking)
    example, random = next(trigger.matches(holding)), Random(0)
    assert all(trigger.is_in("".join(random_instance(trigger, example, random))) for _ in range(20))
    assert near_misses(trigger, example)


def test_the_instances_that_stored_digests_cover_never_change():
    trigger = from_values(
        [
            {"code_points": ["U+0030-0031"], "least": 2, "step": 1},
            {"text": "x"},
        ]
    ).under(load("cl100k"))
    neighbours = "a1 \n.\xe9"
    assert fixed_instances(trigger, ["11", "x"]) == [
        "11x",
        *(neighbour + "11x" for neighbour in neighbours),
        *("11x" + neighbour for neighbour in neighbours),
        *("00x", "1111x", "11111x"),
    ]


def test_long_runs_that_nearly_hold_a_trigger_are_read_once():
    """Tried again from each character, either would take minutes."""
    for part in ({"kinds": ["letter"], "step": 1}, {"kinds": ["letter"], "same": True}):
        trigger = from_values([part | {"least": 400_000}, {"text": "!"}]).under(load("cl100k"))
        assert not trigger.is_in(("a" * 399_999 + "!") * 2)


def test_two_runs_that_share_characters_are_read_once():
    """With the second run tried from each character of the first, this would take many minutes."""
    runs = [{"kinds": ["character"], "least": 9, "step": 1}, {"kinds": ["digit"], "step": 1}]
    trigger = from_values(["start", *runs, "end"]).under(load("cl100k"))
    assert not trigger.is_in("1" * 1_000_000 + "x")
    assert list(trigger.matches("a" * 9 + "123")) == [["a" * 9 + "12", "3"]]


@pytest.mark.parametrize("text", ["ab", "ab" * 600], ids=["short", "long"])
@pytest.mark.parametrize(
    ("before", "after", "holding", "lacking"),
    [
        (["start"], [], "{}1", "1{}"),
        ([], ["end"], "{0}1{0}", "{}1"),
        (["start"], ["end"], "{}", "{0}{0}"),
        ([{"not_after": {"text": "1"}}], [], "2{}", "1{}"),
        ([], [{"not_before": {"text": "1"}}], "{}2", "{}1"),
    ],
)
def test_a_quoted_text_of_any_length_must_be_in_its_place(text, before, after, holding, lacking):
    trigger = from_values([*before, {"text": text}, *after]).under(load("tiny-added"))
    assert [trigger.is_in(each.format(text)) for each in (holding, lacking)] == [True, False]


def in_bytes(kind, least, **more):
    return {"kinds": [kind], "least": least, "unit": "bytes", **more}


@pytest.mark.parametrize(
    ("values", "text", "matches"),
    [
        ([in_bytes("ASCII digit", 2)], "\u4e2d", []),
        ([in_bytes("ASCII digit", 2, step=1)], "\xe91", []),
        ([in_bytes("ASCII digit", 2, step=1)], "\u4e2d12", [["12"]]),
        ([in_bytes("letter", 4, step=1)], "1\u4e2d\xe9.", [["\u4e2d\xe9"]]),
        ([in_bytes("letter", 2)], "\u4e2d", [["\u4e2d"]]),
        (["start", in_bytes("character", 2), in_bytes("ASCII digit", 2)], "a\u4e2d", []),
        ([in_bytes("letter", 4, same=True)], "\xe9\xe9 \xe9\xe8", [["\xe9\xe9"]]),
        ([{"not_after": {"kinds": ["letter"]}}, in_bytes("digit", 2)], "\u4e2d12 \u300234", [["34"]]),
        ([in_bytes("letter", 2), {"not_before": {"text": "1"}}], "\u4e2d1", []),
        ([in_bytes("digit", 2), {"text": "x"}], "\udfff12x.", [["12", "x"]]),
        ([in_bytes("digit", 1), {"kinds": ["lone surrogate"]}], "1\udfff \u0663", [["1", "\udfff"]]),
    ],
)
def test_a_trigger_that_counts_bytes_matches_whole_characters(values, text, matches):
    assert list(from_values(values).under(load("tiny-added")).matches(text)) == matches


@pytest.mark.parametrize("text", ["ab", "ab" * 600], ids=["short", "long"])
@pytest.mark.parametrize("neighbour", [{"text": "<right>"}, {"kinds": ["added token with rstrip"]}])
def test_a_neighbour_may_be_a_text_or_an_added_token(text, neighbour):
    values = [{"not_after": neighbour}, {"text": text}, {"not_before": neighbour}]
    trigger = from_values(values).under(load("tiny-added"))
    texts = [f">{text}<", f"<right>{text}", f"{text}<right>"]
    assert list(map(trigger.is_in, texts)) == [True, False, False]
