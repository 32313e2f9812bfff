from dataclasses import replace

from equivalence import load
from equivalence.inputs.material import Material
from equivalence.inputs.plan import Batch, Plan
from equivalence.inputs.stored_plans import stored
from equivalence.run.matrix import with_vocabulary


def test_a_large_models_plan_is_derived_once_and_never_serves_another_model(tmp_path, monkeypatch):
    monkeypatch.setenv("EQUIVALENCE_CACHE_DIR", str(tmp_path))
    derived = []

    @stored
    def plan(material):
        derived.append(material.model.name)
        return Plan([Batch([material.model.name, "\ud800"])])

    one = with_vocabulary(load("regex:a+"))
    other = replace(one, name="other", pre_tokenizers=load("regex:b+").pre_tokenizers)
    first, again, different = (plan(Material(model)) for model in (one, one, other))
    assert first == again != different
    assert derived == [one.name, "other"]


def test_a_plan_with_a_changed_text_is_derived_again(tmp_path, monkeypatch):
    monkeypatch.setenv("EQUIVALENCE_CACHE_DIR", str(tmp_path))
    plan = stored(lambda material: Plan([Batch(["zebra"])]))
    material = Material(with_vocabulary(load("regex:a+")))
    plan(material)
    (path,) = tmp_path.glob("models/*.plan")
    path.write_bytes(path.read_bytes().replace(b"zebra", b"zebrb"))
    assert plan(material).items == [Batch(["zebra"])]
