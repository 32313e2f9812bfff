from dataclasses import replace
from itertools import permutations

import pytest
from tiktoken_ext import openai_public

from equivalence import formats
from equivalence.formats import embedded
from equivalence.inputs.fixtures import load_fixtures
from equivalence.proof.lint import lint
from equivalence.reference import Reference
from tools.embedded_models import build, read_recipes

TABLE = read_recipes()
# Training every model takes too long here, so these stand for a rank file and for each kind of merge list.
TRAINED = ("cl100k", "clip", "llama2", "t5-style", "bert-style")
# The models that have an error of `lint` on purpose, by its kind.
DEFECTIVE = {
    "missing-byte": "smollm2",  # as the real one
    "no-unknown": "tiny-dropped",
    "unreachable": "tiny-lookup tiny-merges tiny-scores",
    "dropped-text": "tiny-ranks-gaps tiny-split-inverted",
    # These test one step of encoding, and have no decoder that undoes it.
    "decoder": "tiny-affixes tiny-dropped tiny-fixed-length tiny-metaspace tiny-metaspace-first tiny-metaspace-never "
    "tiny-punctuation-next tiny-punctuation-previous tiny-split-empty tiny-unknown-fused",
}


def test_no_model_has_a_lint_error_that_it_is_not_meant_to_have():
    defects = ((name, defect) for name in embedded.names() for defect in lint(f"embedded:{name}").defects)
    found = {(name, defect.kind) for name, defect in defects if defect.level == "error"}
    assert found == {(name, kind) for kind, names in DEFECTIVE.items() for name in names.split()}


def test_each_model_has_a_recipe():
    assert sorted(TABLE.models) == embedded.names()


def test_the_recipes_give_the_shipped_files(tmp_path):
    names = [name for name, recipe in TABLE.models.items() if not (recipe.size or recipe.ranks_of)]
    for name in [*names, *TRAINED, "cl100k-2024-02"]:
        for path in build(name, TABLE, tmp_path):
            assert path.read_bytes() == (embedded.FOLDER / path.name).read_bytes(), "run nox -s models"


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("r50k", "r50k_base"), ("r50k", "p50k_base"), ("cl100k", "cl100k_base"), ("o200k", "o200k_base")],
)
def test_patterns_and_special_tokens_are_tiktokens_own(name, encoding, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: {})
    theirs, ours = getattr(openai_public, encoding)(), formats.load(name)
    assert ours.pre_tokenizers[0].pattern.source == theirs["pat_str"]
    assert [token.content for token in ours.added_tokens] == list(theirs["special_tokens"])


def test_the_models_are_small_and_none_needs_an_old_engine():
    assert sum(path.stat().st_size for path in embedded.FOLDER.iterdir()) < 2_000_000
    models = [formats.load(name) for name in embedded.names()]
    assert [model.name for model in models if model.quirks or not model.origin.embedded] == []


@pytest.mark.parametrize(
    "name", [name for name, recipe in TABLE.models.items() if recipe.size and not recipe.vocabulary]
)
def test_every_seam_merges_into_one_token(name):
    model, recipe = formats.load(name), TABLE.models[name]
    merge = Reference(model).stages.merge
    seams = [
        seam.replace(" ", " " if model.as_bpe().byte_level else "\u2581").encode()
        for seam in TABLE.spanning.all()
    ]
    seams = [seam for seam in seams if set(seam).isdisjoint(recipe.unmerged_bytes + recipe.missing_bytes)]
    assert [seam for seam in seams if len(merge(seam)) != 1] == []


@pytest.mark.parametrize(("name", "other"), list(permutations(["r50k", "cl100k", "o200k", "llama3"], 2)))
def test_another_familys_pattern_changes_the_ids_of_a_fixture(name, other):
    model = formats.load(name)
    right, wrong = (
        Reference(model),
        Reference(replace(model, pre_tokenizers=formats.load(other).pre_tokenizers)),
    )
    assert any(right.encode(case.text) != wrong.encode(case.text) for case in load_fixtures())
