import pytest

from equivalence.core.answer import Failure, FailureKind
from equivalence.errors import SubjectError
from equivalence.subjects import GaveUp, Unsupported, digest, resolve, timeouts
from tests.fakes import BYTES, fake

TEXTS = ["a", "b", "x!y", "c"]


@pytest.mark.parametrize(
    ("behaviour", "kind", "evidence"),
    [
        ("crash", FailureKind.CRASH, "exited with status 3\nIts standard error ends:\nthe last words"),
        ("killed", FailureKind.CRASH, "SIGKILL"),
        ("hang", FailureKind.TIMEOUT, "no reply"),
        ("hoard", FailureKind.CRASH, "memory cap of 100 MiB"),
        ("error", FailureKind.ERROR, "cannot encode this"),
        ("refuse", FailureKind.REFUSED, "not this text"),
        ("stray", FailureKind.MALFORMED, "debug: got here"),
        ("repeat", FailureKind.MALFORMED, "more than one line"),
        ("miscount", FailureKind.MALFORMED, '{"results": []}'),
        ("endless", FailureKind.MALFORMED, "does not end: 'xxxx"),
    ],
)
def test_a_failure_is_narrowed_to_its_text_and_the_others_get_results(loaded, behaviour, kind, evidence):
    session = loaded(fake(behaviour, "!"), timeout=0.5 if behaviour == "hang" else None, memory=100 << 20)
    a, b, failure, c = session.encode(TEXTS)
    assert (a, b, c) == ([97], [98], [99])
    assert failure.kind is kind
    assert evidence in failure.message


@pytest.mark.parametrize(
    ("value", "spelled"),
    [
        ([1.0], "[1.0]"),
        ([True], "[true]"),
        ([-1], "[-1]"),
        (["7"], '["7"]'),
        (None, "null"),
        ([2**32], "4294967296"),
    ],
)
def test_what_is_not_a_list_of_ids_is_shown_with_its_line(loaded, value, spelled):
    a, failure = loaded(fake("result", "!", value=value)).encode(["a", "!"])
    assert a == [97]
    assert failure.kind is FailureKind.MALFORMED
    assert spelled in failure.message.partition('{"results": [[97], ')[2]


def test_ids_outside_the_vocabulary_are_passed_on(loaded):
    assert loaded(fake("result", value=[999_999])).encode(["a"]) == [[999_999]]


@pytest.mark.parametrize(
    ("behaviour", "kind"),
    [("crash", FailureKind.CRASH), ("hang", FailureKind.TIMEOUT), ("refuse", FailureKind.REFUSED)],
)
def test_a_failure_that_needs_a_whole_batch_is_still_reported(loaded, behaviour, kind):
    first, *others = loaded(fake(f"{behaviour} in bulk"), timeout=0.5).encode(["a", "b", "c"])
    assert (first.kind, first.only_in_bulk) == (kind, True)
    assert "on none alone" in first.message
    assert others == [[98], [99]]


def test_a_leak_over_many_quick_requests_meets_the_memory_cap(loaded):
    session = loaded(fake("leak"), memory=40 << 20)
    results = (session.encode(["a"])[0] for _ in range(1000))
    assert "memory cap" in next(result for result in results if isinstance(result, Failure)).message


def test_heavy_standard_error_and_a_huge_request_do_not_block(loaded):
    text = "!" + "\u4e2d" * 300_000
    assert loaded(fake("flood", "!")).encode([text, "a"]) == [list(text.encode()), [97]]


def test_many_texts_come_back_in_order(loaded):
    texts = [str(number) for number in range(10_000)]
    assert loaded(fake()).encode(texts) == [list(text.encode()) for text in texts]


def test_a_deadline_grows_with_the_text_unless_one_is_given(loaded):
    session = loaded(fake("slow", value=200_000), timeout=0.3)
    assert session.encode(["a" * 150_000]) == [[97] * 150_000]
    assert session.encode(["a" * 150_000], timeout=0.2)[0].kind is FailureKind.TIMEOUT


def test_a_deadline_grows_with_the_slowness_seen_on_ordinary_text():
    limits = timeouts.RequestLimits(10)
    before = limits.deadline(1_000_000, 1)
    limits.record(
        10_000, 1, 9
    )  # One slow text, as from a quadratic subject, buys only the next a little time.
    assert limits.deadline(1_000_000, 1) == before + 40
    limits.record(10_000, 2, 9)
    assert limits.deadline(1_000_000, 1) == before
    limits.calibrate(len(timeouts.CALIBRATION_TEXT) / 10_000)
    assert before < 100 < limits.deadline(1_000_000, 1)


def test_a_subject_that_hangs_on_everything_is_given_up(loaded, monkeypatch):
    monkeypatch.setattr(timeouts, "_LOST_SECONDS", 0.5)
    session = loaded(fake("hang"), timeout=0.1)
    with pytest.raises(GaveUp):
        session.encode(list("abcdefghij"))
    failures = [(failed.input, failed.failure.kind) for failed in session.take_failures()]
    assert failures[:2] == [("a", "timeout"), ("b", "timeout")]


def test_a_long_text_buys_no_time_for_a_subject_that_hangs_on_everything(loaded):
    (failure,) = loaded(fake("hang"), timeout=0.1).encode(["a" * 5_000_000])
    assert failure.message == "gave no reply in 0.1 s"


def test_giving_up_keeps_the_failures_so_far_and_the_session(loaded, monkeypatch):
    monkeypatch.setattr(timeouts, "_FAILURES_PER_CALL", 2)
    session = loaded(fake("crash", "!"))
    with pytest.raises(GaveUp):
        session.encode(["a", "\ud800", "1!", "2!", "3!", "\ud800"])
    assert [failed.input for failed in session.take_failures()] == ["1!", "2!"]
    assert session.encode(["b"]) == [[98]]


def test_undeclared_features_are_refused_and_never_sent(loaded):
    session = loaded(fake())
    for results in (
        session.encode(["a"], special=True),
        session.encode(["a"], wrap=True),
        session.encode(["a"], threads=2),
        session.decode([[97]]),
    ):
        assert [result.kind for result in results] == [FailureKind.REFUSED]
    mixed = session.encode(["\ud800", "a", "b", "\udc00", "\ud800", "c"])
    assert [None if isinstance(ids, Failure) else ids for ids in mixed] == [
        None,
        [97],
        [98],
        None,
        None,
        [99],
    ]
    assert isinstance(session.split(["a"]), Unsupported)
    assert session.pickle().kind is FailureKind.REFUSED


def test_a_digest_is_computed_for_a_subject_without_the_feature(loaded):
    # printf 'a\0\0\0' | sha256sum
    assert (
        loaded(fake()).digests(["a"])
        == [digest([97])]
        == ["a2d398922901344d08180dc41d3e9d73d8c148c7f6e092835bbb28e02dbcf184"]
    )


def test_a_restart_is_a_new_process_with_the_same_model(loaded):
    session = loaded(fake())
    before = session.pid
    session.restart()
    assert session.pid != before
    assert session.encode(["a"]) == [[97]]


def test_a_refused_model_cannot_be_encoded_with():
    with resolve(fake("refuse models")).open() as session:
        assert session.load(BYTES) == Unsupported("not this model")
        with pytest.raises(SubjectError, match="no model"):
            session.encode(["a"])


@pytest.mark.parametrize(
    ("spec", "evidence"),
    [
        (fake("banner"), "Welcome to the tokenizer!"),
        ("cmd:cat", 'neither "name" nor "unsupported"'),
        ("cmd:no-such-program-here", "not found"),
        ("cmd:true", "exited with status 0"),
        ("py:no_such_module:load", "No module named 'no_such_module'"),
    ],
)
def test_a_subject_that_does_not_speak_the_protocol_is_an_error(spec, evidence):
    with resolve(spec).open() as session, pytest.raises(SubjectError, match=evidence):
        session.load(BYTES)


def test_a_restart_that_gives_another_build_is_an_error(loaded, tmp_path):
    adapter = tmp_path / "port.py"
    adapter.write_text("__version__ = '1'\ndef load(request): return lambda text: [1]")
    session = loaded(f"py:{adapter}:load")
    adapter.write_text(adapter.read_text().replace("'1'", "'2.0'"))
    for use in (session.restart, lambda: session.encode(["a"])):
        with pytest.raises(SubjectError, match="gave another reply to `load`"):
            use()
