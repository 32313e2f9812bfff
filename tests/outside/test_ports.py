"""Each port's adapter reaches the port: it encodes prose correctly, and shows the port's own faults."""

import pytest

from equivalence.core.answer import FailureKind
from equivalence.formats import load
from equivalence.reference import Reference
from equivalence.subjects import resolve
from tools.ports import ports

# The model, and texts on which the port differs from tiktoken.
FAULTS = {
    "riptoken": ("cl100k_base", ["a" * 500]),
    "splintr-rs": ("o200k_base", [" I'\u017f"]),
    "fastokens": ("o200k_base", [" I'\u017f"]),
    "gigatoken": ("cl100k_base", ["\u088f's"]),
    "tokie": ("r50k_base", ["\t's", "\n\n\f"]),
    "js-tiktoken": ("cl100k_base", [" \x85a", "\ufeff's"]),
    "ai-tokenizer": ("cl100k_base", ["\ufeffa"]),
    "tiktoken-old": ("cl100k_base", ["\u1c89's"]),
}
PLAIN = ["Hello, world! It's 2024.\n", "caf\u00e9 \u4e2d\u6587", ""]


@pytest.mark.parametrize("port", ports().values(), ids=lambda port: port.name)
def test_a_port_is_right_on_prose_and_wrong_where_it_is_known_to_be(port, data, pytestconfig, monkeypatch):
    monkeypatch.chdir(pytestconfig.rootpath)
    name, faulty = FAULTS.get(port.name, (port.models[0], []))
    model = load(port.models[-1] if port.reads_json else data / "openai" / f"{name}.tiktoken")
    reference = Reference(model)
    port.install()
    with resolve(port.subject).open() as session:
        assert session.load(model).version == port.version
        assert session.encode(PLAIN) == list(map(reference.encode, PLAIN))
        for text, ids in zip(faulty, session.encode(faulty), strict=True):
            assert isinstance(ids, list)
            assert ids != reference.encode(text), ascii(text)
        if port.name == "kitoken":
            assert session.encode([" " * 10**6 + "x"])[0].kind is FailureKind.CRASH
