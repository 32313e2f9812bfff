import pytest

from equivalence.core.stage import Stage
from equivalence.diagnose import prediction, unexplained
from tools.power.explanation import explain
from tools.power.explanation_judge import shortfalls


def test_a_fault_that_is_left_out_is_explained_without_its_name():
    result = explain("shortest-added-token-wins")
    assert "shortest-added-token-wins" not in result.causes
    assert shortfalls([result]) == []


def test_a_false_stage_is_counted(monkeypatch):
    monkeypatch.setattr(unexplained, "proved_stage", lambda *_: Stage.NORMALIZE)
    result = explain("duplicate-merge-keeps-first")
    assert result.false_stages == ["normalize"]
    assert "false cause or stage" in shortfalls([result])[0]


def test_a_cause_that_is_only_fitted_is_counted(monkeypatch):
    monkeypatch.setattr(prediction.Predictions, "hold", lambda *_: True)
    result = explain("whole-piece-lookup-missing")
    assert result.false_causes or result.false_stages


def test_a_cut_that_an_unknown_token_hides_is_not_blamed_on_merging():
    assert explain("all-of-extension-e-padded").false_stages == []


@pytest.mark.parametrize(
    ("fault", "model", "stage"),
    [
        ("merges-not-loaded", "deepseek-v3", "merge"),
        ("rank-overflow", "tekken", "merge"),
        ("encoded-line-by-line", "tekken", "unknown"),
        ("unknown-token-dropped", "bert-style", "unknown"),
        ("decoded-text-trimmed", "xlm-r-style", "decode"),
    ],
)
def test_a_fault_that_fits_a_few_of_the_answers_is_not_named(fault, model, stage):
    explained = explain(fault, model)
    assert (explained.causes, explained.stages) == ([None], [stage])


def test_chunks_of_bytes_are_not_named_as_chunks_of_characters_where_unknown_tokens_hide_the_cut():
    assert set(explain("cut-at-block-edge", "xlm-r-style").causes) == {None}


def test_a_failure_on_a_lone_surrogate_is_diagnosed_under_a_character_map():
    assert explain("surrogates-fail", "xlm-r-style").stages == ["error"]
