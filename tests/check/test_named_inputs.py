"""What the user named is checked, or the status is 2."""

import pytest

from equivalence import check, load
from equivalence.errors import EquivalenceError
from equivalence.formats import save
from equivalence.render import summary
from equivalence.report.regression import compare
from equivalence.report.shards import merge_reports
from equivalence.run import growth
from tests.fakes import BYTES, fake
from tests.fakes.ports import MODEL, port


def without_zebras(text):
    return port()(text.replace("zebra", "zebr"))


def as_bytes(text):
    return list(text.encode())


@pytest.fixture
def cases(tmp_path):
    def write(*bodies):
        path = tmp_path / "cases.toml"
        path.write_text(
            "".join(f'[[case]]\nname = "{n}"\nreason = "r"\n{body}\n' for n, body in enumerate(bodies))
        )
        return [path]

    return write


@pytest.mark.parametrize("options", [{"phases": "specials"}, {"phases": "fixtures", "budget": 1e-6}])
@pytest.mark.parametrize("text", ['"a zebra"', '[{ repeat = "a ", times = 2000 }, "zebra"]'])
def test_own_fixtures_run_under_any_phase_and_budget(cases, options, text):
    fixtures = cases(*(f'text = "{number}"' for number in range(50)), f"text = {text}")
    assert [f.text for f in check(MODEL, without_zebras, fixtures=fixtures, **options).findings] == ["zebra"]


def test_a_phase_that_was_not_chosen_runs_no_shipped_fixture(cases):
    (cell,) = check(MODEL, port(), phases="specials", fixtures=cases('text = "a"')).cells
    assert (cell.phases[0].phase, cell.phases[0].cases) == ("fixtures", 1)


@pytest.mark.parametrize("spelling", ["./m.json", "sub/../m.json", "{folder}/m.json"])
def test_a_fixture_finds_its_model_under_any_spelling_of_the_path(cases, tmp_path, monkeypatch, spelling):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sub").mkdir()
    save(load(MODEL), tmp_path / "m.json")
    fixtures = cases('text = "a zebra"\nonly = ["m.json"]')
    report = check(spelling.format(folder=tmp_path), without_zebras, phases="specials", fixtures=fixtures)
    assert [finding.text for finding in report.findings] == ["zebra"]


@pytest.mark.parametrize(
    ("body", "hint"), [('only = ["cl10k"]', "cl100k"), ("ids.o200k_bse = [1]", "o200k_base")]
)
def test_a_misspelt_model_in_a_fixture_gets_a_suggestion(cases, body, hint):
    report = check(MODEL, port(), phases="specials", fixtures=cases('text = "b"', f'text = "a"\n{body}'))
    assert report.exit_status == 2
    assert f"Did you mean {hint!r}?" in report.problems[0]


def test_a_fixture_for_another_model_passes_and_is_mentioned_unless_none_ran(cases):
    other = 'text = "a"\nonly = ["o200k_base"]'
    report = check(MODEL, port(), phases="specials", fixtures=cases('text = "b"', other))
    assert report.passed
    assert "fixtures for other models" in summary.last_line(report)[1]
    assert check(MODEL, port(), phases="specials", fixtures=cases(other)).exit_status == 2


def test_two_names_of_one_model_cannot_expect_different_ids(cases):
    fixtures = cases('text = "a"\nids.cl100k = [1, 2]\nids."embedded:cl100k" = [97]')
    with pytest.raises(EquivalenceError, match="two different results of cl100k"):
        check("cl100k", "reference", phases="specials", fixtures=fixtures)


@pytest.mark.parametrize("body", ['text = "a"\nspecial = true', 'decode = [97]\nonly = ["bytes"]'])
def test_a_run_does_not_pass_if_the_subject_lacks_a_feature_for_every_fixture(cases, body):
    report = check(BYTES, as_bytes, phases="specials", fixtures=cases(body))
    assert report.exit_status == 2
    assert "None of your fixtures ran" in report.problems[0]
    assert check(BYTES, as_bytes, phases="specials", fixtures=cases(body, 'text = "b"')).passed


@pytest.mark.parametrize(("more", "status"), [([], 2), (['text = "b"'], 0)])
def test_shards_together_must_run_some_fixture(cases, more, status):
    fixtures = cases('text = "a"\nspecial = true', *more)
    shards = [
        check(BYTES, as_bytes, phases="sizes", fixtures=fixtures, shard=(i, 2), budget=1) for i in (1, 2)
    ]
    assert merge_reports(shards).exit_status == status


def test_a_misspelt_feature_gets_a_suggestion():
    report = check(BYTES, fake(features=["specials"]), phases="specials")
    assert report.exit_status == 2
    assert "Did you mean 'special'?" in report.problems[0]


def test_the_last_line_names_the_phases_and_features_that_were_left_out():
    line = summary.last_line(check(MODEL, port(), phases="specials"))[1]
    assert "phases (fixtures, properties, characters" in line
    assert "features (special)" in line


@pytest.mark.parametrize("content", ["", '{"text": ""}\n'])
def test_a_corpus_without_tokens_does_not_pass_whole_or_in_shards(tmp_path, content):
    (tmp_path / "empty.jsonl").write_text(content)
    options = {"phases": "specials", "corpus": tmp_path / "empty.jsonl"}
    assert check(BYTES, as_bytes, **options).exit_status == 2
    assert merge_reports([check(BYTES, as_bytes, shard=(i, 2), **options) for i in (1, 2)]).exit_status == 2


def test_a_slow_subject_still_gets_long_texts_of_short_pieces(monkeypatch):
    """With no time allowed for the other long texts, ordinary words must show the truncation."""
    monkeypatch.setattr(growth, "_LINEAR_STEP_SECONDS", 0)
    report = check(BYTES, lambda text: as_bytes(text[:100_000]), phases="sizes")
    assert [len(finding.text) for finding in report.findings] == [100_001]


@pytest.mark.parametrize("change", ["corpus", "fixtures", "known", "adapter"])
def test_shards_of_different_inputs_or_builds_do_not_merge(tmp_path, monkeypatch, cases, change):
    monkeypatch.chdir(tmp_path)

    def shard(index, changed):
        word = {name: "b" if name == changed else "a" for name in ("corpus", "fixtures", "known", "adapter")}
        (tmp_path / "text.txt").write_text(word["corpus"])
        (tmp_path / "known.toml").write_text(
            f'[[difference]]\nsubject = "x"\ntext = "{word["known"]}"\nactual = []'
        )
        (tmp_path / "port.py").write_text(
            f"load = lambda {word['adapter']}: lambda text: list(text.encode())"
        )
        fixtures = cases(f'text = "{word["fixtures"]}"')
        options = {"corpus": "text.txt", "known": "known.toml", "fixtures": fixtures, "shard": (index, 2)}
        return check(BYTES, "py:port:load", phases="corpus", **options)

    assert merge_reports([shard(1, None), shard(2, None)]).passed
    with pytest.raises(EquivalenceError, match="not of one run"):
        merge_reports([shard(1, None), shard(2, change)])


@pytest.mark.parametrize("source", ["corpus", "fixtures"])
def test_a_finding_is_fixed_only_if_its_text_was_asked_again(tmp_path, cases, source):
    def run(subject, text):
        (tmp_path / "text.txt").write_text(text)
        inputs = cases(f'text = "{text}"') if source == "fixtures" else [tmp_path / "text.txt"]
        return check(MODEL, subject, phases=source, **{source: inputs})

    def right(text):
        return port()(text)

    def wrong(text):
        return without_zebras(text)

    right.__qualname__ = wrong.__qualname__ = "port"
    old = run(wrong, "a zebra")
    replaced, repaired = compare(old, run(wrong, "a horse and a cart")), compare(old, run(right, "a zebra"))
    assert (replaced.fixed, replaced.unchecked, replaced.exit_status) == ([], old.findings, 1)
    assert (repaired.fixed, repaired.exit_status) == (old.findings, 0)
