from dataclasses import replace

from equivalence import load
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases.stored_plans import Stored
from equivalence.inputs.plan import Batch, Plan
from equivalence.run.pattern_vocabulary import with_vocabulary


def test_a_large_models_plan_is_derived_once_and_never_serves_another_model(tmp_path, monkeypatch):
    monkeypatch.setenv("EQUIVALENCE_CACHE_DIR", str(tmp_path))
    derived = []

    @Stored
    def plan(facts):
        derived.append(facts.model.name)
        return Plan([Batch([facts.model.name, "\ud800"])])

    one = with_vocabulary(load("regex:a+"))
    other = replace(one, name="other", pre_tokenizers=load("regex:b+").pre_tokenizers)
    first, again, different = (plan(ModelFacts(model)) for model in (one, one, other))
    assert first == again != different
    assert derived == [one.name, "other"]


def test_a_plan_with_a_changed_text_is_derived_again(tmp_path, monkeypatch):
    monkeypatch.setenv("EQUIVALENCE_CACHE_DIR", str(tmp_path))
    plan = Stored(lambda facts: Plan([Batch(["zebra"])]))
    facts = ModelFacts(with_vocabulary(load("regex:a+")))
    plan(facts)
    (path,) = tmp_path.glob("models/*.plan")
    path.write_bytes(path.read_bytes().replace(b"zebra", b"zebrb"))
    assert plan(facts).items == [Batch(["zebra"])]
