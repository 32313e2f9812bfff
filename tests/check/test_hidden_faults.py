"""A second fault fails the gate even if it needs an accepted trigger, and does no worse damage than the first."""

import re

import pytest

from equivalence import EquivalenceError, Reference, check, load
from equivalence.core.case import Decode, Offsets, Stream
from equivalence.diagnose import accepting
from equivalence.inputs.phases import PHASES, Phase
from equivalence.inputs.plan import Plan, Questions
from equivalence.known.entries import read_known
from tests.fakes.ports import DIGITS_IN_TWOS, MODEL, port, ranks


@pytest.fixture(autouse=True)
def few_mixtures(monkeypatch):
    monkeypatch.setattr(accepting, "_MIXTURES", 40)


def edited(*rules, encode=None):
    """A port that first applies each pair of a regex and its replacement."""

    def subject(text):
        for pattern, replacement in rules:
            text = re.sub(pattern, replacement, text)
        return (encode or port())(text)

    return subject


def cut(pattern, encode=None):
    """A port that encodes the text in parts, cut where the regex matches."""
    return lambda text: [i for part in re.split(pattern, text) for i in (encode or port())(part)]


SOFT, DOTS, QU = (r"(?<=[0-9])\xad", ""), ("\u2026", "..."), "(?<=~t)(?=h)"
# The accepted fault, the same with a second one, the text that is accepted, and a text that shows the second.
PAIRS = {
    "other tokens after lost text": (edited(SOFT), cut("(?<=1\xad t)", edited(SOFT)), "1\xad", "1\xad the"),
    "the trigger's other part is lost": (
        edited(SOFT),
        edited((r"7(?=\xadzebra)", ""), SOFT),
        "1\xad",
        "7\xadzebra",
    ),
    "another replacement": (edited(DOTS), edited(("\u2026(?=zebra)", ",,,"), DOTS), "\u2026", "\u2026zebra"),
    "other text nearby": (edited(DOTS), edited(("(?<=\u2026 z)e", "a"), DOTS), "\u2026", "\u2026 zebra"),
    "a further cut nearby": (cut(QU), cut(QU + "|(?<=~the a)"), "~the", "~the and"),
    "behind a named fault": (
        port(DIGITS_IN_TWOS),
        cut("(?<=123 t)", port(DIGITS_IN_TWOS)),
        "1000 123 999",
        "123 the",
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_second_fault_behind_an_accepted_one_fails(gate, known, name):
    first, both, example, text = PAIRS[name]
    assert gate(first, example, update_known=True).passed
    assert not any(entry.exact for entry in read_known(known))
    assert first(text) != both(text)
    assert gate(first, text, f"a {text}, {example * 3}\n").passed
    report = gate(both, text)
    assert (report.exit_status, report.stale) == (1, [])


def test_the_trigger_of_a_second_fault_is_its_own(gate):
    first, both, example, text = PAIRS["another replacement"]
    gate(first, example, update_known=True)
    assert [f.trigger for f in gate(both, text).findings if not f.known] == ['A text with "\u2026zebra".']


def test_a_model_that_rewrites_its_text_is_judged_alike(gate):
    encode = Reference(load("llama2")).encode
    first, both = edited(DOTS, encode=encode), edited(("(?<=\u2026 z)e", "a"), DOTS, encode=encode)
    assert gate(first, "\u2026", model="llama2", update_known=True).passed
    assert gate(first, "so\u2026 zebra \u2026\u2026 \u4e2d", model="llama2").passed
    assert gate(both, "so\u2026 zebra", model="llama2").exit_status == 1


def test_an_unknown_token_elsewhere_does_not_spoil_the_match(gate):
    subject = edited(("bc", "b"), encode=Reference(load("tiny-scores")).encode)
    assert gate(subject, "bc", model="tiny-scores", update_known=True).passed
    assert gate(subject, "nunk11 bc u<n bcbc", model="tiny-scores").passed


def test_a_long_run_may_not_be_cut_more_often_than_was_accepted(gate):
    def in_blocks(size_in_long_texts):
        def encode(text):
            size = size_in_long_texts if len(text) > 200 else 39
            return (
                cut("\ue000")(re.sub(f"a{{{size}}}(?=a)", "\\g<0>\ue000", text))
                if "a" * 40 in text
                else port()(text)
            )

        return encode

    assert gate(in_blocks(39), "a" * 40, update_known=True).passed
    assert gate(in_blocks(39), "a" * 300).passed
    assert gate(in_blocks(3), "a" * 300).exit_status == 1


def ids(data):
    return tuple(ranks()[bytes([byte])] for byte in data)


@pytest.fixture
def outputs_gate(known, monkeypatch):
    """Checks the port of `tests.fakes.outputs` on these inputs only."""

    def run(op, *inputs, second=False, **options):
        monkeypatch.setenv("SECOND_FAULT", "1" * second)
        monkeypatch.setitem(PHASES, "decoding", Phase(lambda _: Plan([Questions(op, inputs)])))
        return check(MODEL, "py:tests.fakes.outputs:load", phases="decoding", known=known, **options)

    return run


# The operation, the input that is accepted, its trigger, unseen inputs, and one that shows the second fault.
OUTPUTS = {
    "decoding": (
        Decode(),
        ids(b"a\r\n"),
        '[{ bytes = ["0D"] }, { bytes = ["0A"] }]',
        [tuple(port()("one.\r\n\r\ntwo \r\n")), ids(b"\xff\r\n\xe4")],
        ids(b"zebra\r\n"),
    ),
    "stream": (
        Stream(),
        (ids(b"x~"), ids(b"-")),
        '[{ bytes = ["7E"] }, "step", { bytes = ["2D"] }]',
        [(tuple(port()("the ~")), ids(b"-"), ids(b"~-~"), tuple(port()("--\n")))],
        (ids(b"~"), ids(b"-"), ids(b"zebra")),
    ),
    "offsets": (
        Offsets(),
        "a\r\n",
        '[{ text = "\\r" }, { text = "\\n" }]',
        ["1\r\n\r\n 2\r\nb"],
        "\r\nzebra b",
    ),
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_other_outputs_are_accepted_by_a_trigger_that_hides_nothing(outputs_gate, known, name):
    op, example, trigger, unseen, telling = OUTPUTS[name]
    assert outputs_gate(op, example, update_known=True).passed
    assert f"trigger = {trigger}\n" in known.read_text("utf-8")
    assert "exact" not in known.read_text("utf-8")
    accepted = outputs_gate(op, *unseen, telling)
    assert accepted.passed and [finding.count for finding in accepted.findings] == [len(unseen) + 1]
    report = outputs_gate(op, telling, second=True)
    assert (report.exit_status, report.stale) == (1, [])


@pytest.mark.parametrize(
    ("trigger", "message"),
    [
        ('[{ kinds = ["special tokens"] }]', "Did you mean 'special token'"),
        ('[{ bytes = ["0D"] }, "steps"]', "Did you mean 'step'"),
        ('[{ bytes = ["D"] }]', "bytes"),
        ('[{ bytes = ["0D"], ids = [1] }]', "either `bytes`"),
        ('[{ text = "a" }]', "text"),
    ],
)
def test_a_damaged_trigger_of_ids_is_refused_with_the_cause(known, trigger, message):
    known.write_text(f'[[difference]]\nsubject = "x"\nids = [1]\ndecoded = ""\ntrigger = {trigger}\n')
    with pytest.raises(EquivalenceError, match=message):
        read_known(known)
