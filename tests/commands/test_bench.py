import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from equivalence.cli import main
from equivalence.commands.bench import MIB, Benchmark, File, Timing, bench
from equivalence.errors import EquivalenceError
from equivalence.fast import FastEncoder
from equivalence.formats import save
from equivalence.render.bench import print_benchmark, write_benchmark
from equivalence.subjects import resolve
from equivalence.subjects.engines import ENGINES
from tests.fakes import BYTES, fake


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "a.txt").write_text("some words " * 50)
    (tmp_path / "b.jsonl").write_text('{"text": "one"}\n{"text": "two X"}\n')
    return [tmp_path / "a.txt", tmp_path / "b.jsonl"]


def test_only_subjects_with_the_right_ids_are_timed(corpus):
    specs = [fake(), fake("lie", on="X"), fake("error", on="X"), fake("refuse models")]
    result = bench(BYTES, [*map(resolve, specs)], corpus, rounds=2, threads=[2])
    honest, liar, failing, refusing = result.subjects
    assert [(file.bytes, file.tokens) for file in result.files] == [(550, 550), (8, 8)]
    assert [len(run) for run in honest.seconds] == [2, 2]
    assert len(honest.load_seconds) == 2 and honest.peak_bytes > MIB
    assert not honest.timed_inside and not honest.batch_seconds
    assert liar.wrong_ids and "b.jsonl, line 2" in liar.reason
    assert not failing.wrong_ids and "cannot encode this" in failing.reason
    assert "not this model" in refusing.reason
    assert not (liar.seconds or failing.seconds or refusing.seconds)


def test_the_order_turns_from_round_to_round(corpus):
    first, second = fake(value=1), fake(value=2)
    labels = []
    subjects = [resolve(first), resolve(second)]
    bench(BYTES, subjects, corpus, rounds=2, progress=lambda label, *_: labels.append(label))
    assert [label.partition(": ")[2] for label in labels[1:]] == [first, second, second, first]


def test_a_subject_that_goes_wrong_after_verification_loses_its_times(corpus):
    seen = []

    def tiring(text):
        seen.append(text)
        return list(text.encode()) if seen.count(text) < 3 or text == "a" else []

    (timing,) = bench(BYTES, [resolve(tiring)], corpus, rounds=3).subjects
    assert timing.wrong_ids and "right at first" in timing.reason and not timing.seconds


def test_a_corpus_that_changes_between_runs_is_an_error(corpus):
    def progress(label, *_):
        if label.startswith("Round"):
            corpus[0].write_text("")

    with pytest.raises(EquivalenceError, match=r"a\.txt changed"):
        bench(BYTES, [resolve(fake())], corpus, rounds=1, progress=progress)


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs a path for a pipe")
def test_a_pipe_is_refused_as_a_corpus():
    reading, writing = os.pipe()
    os.write(writing, b"some words")
    os.close(writing)
    with os.fdopen(reading), pytest.raises(EquivalenceError, match="Save it to a file"):
        bench(BYTES, [resolve(fake())], [Path(f"/dev/fd/{reading}")], rounds=1)


def test_the_reference_overrules_a_wrong_fast_encoder(corpus, monkeypatch):
    encode_batch = FastEncoder.encode_batch
    monkeypatch.setattr(FastEncoder, "encode_batch", lambda *given: [i[::-1] for i in encode_batch(*given)])
    honest = resolve(lambda text: list(text.encode()))
    ours = replace(resolve(lambda text: list(text.encode())[::-1]), built_in=ENGINES["fast"])
    assert bench(BYTES, [honest], corpus, rounds=1).subjects[0].reason is None
    assert bench(BYTES, [ours], corpus, rounds=1).subjects[0].wrong_ids


def test_a_corpus_without_text_is_refused(tmp_path):
    (tmp_path / "empty.txt").touch()
    with pytest.raises(EquivalenceError, match="no text"):
        bench(BYTES, [resolve(fake())], [tmp_path / "empty.txt"])


def test_the_aggregate_is_weighted_by_size_and_names_stay_text(tmp_path, capsys):
    files = [File(path="<b>[/x]", bytes=3 * MIB, tokens=1), File(path="b", bytes=MIB, tokens=1)]
    timing = Timing(
        spec="s", load_seconds=[1.0], seconds=[[1, 1], [1, 3], [0.5, 0.5]], batch_seconds={2: [1]}
    )
    result = Benchmark(model="m", machine="", files=files, subjects=[timing, Timing(spec="t", reason="<i>")])
    write_benchmark(result, tmp_path)
    print_benchmark(result)
    speeds = json.loads((tmp_path / "bench.json").read_text())["speeds"]["s"]
    assert speeds["all_files"] == {"median": 2, "low": 1, "high": 4}
    assert speeds["threads"]["2"]["median"] == 4
    page, printed = (tmp_path / "bench.html").read_text(encoding="utf-8"), capsys.readouterr().out
    assert "&lt;b&gt;[/x]" in page and "<i>" not in page and "width: 50.0%" in page
    assert "<b>[/x]" in printed and "2.0 (150%)" in printed and "t was not timed" in printed


@pytest.mark.parametrize(
    ("other", "status"),
    [("tiktoken", 0), (fake("lie"), 1), (fake("refuse models"), 2)],
    ids=["right", "wrong", "absent"],
)
def test_the_exit_status_says_whether_every_subject_was_timed(tmp_path, corpus, other, status):
    save(BYTES, tmp_path / "m.tiktoken")
    words = ["bench", tmp_path / "m.tiktoken", "--pattern", "gpt2", "--corpus", corpus[0], "--rounds", 1]
    words += ["--against", fake(), "--against", other, "--threads", 2, "--report", tmp_path]
    result = CliRunner().invoke(main, [*map(str, words)])
    assert result.exit_code == status, result.output
    assert ("batch, 2 threads" in result.output) == (other == "tiktoken")
