"""The tests of a project that has transformers, and no tiktoken. `nox -s beside_transformers` runs them."""

import subprocess
import sys
from importlib.util import find_spec

import transformers

import equivalence
from equivalence.formats import load
from equivalence.formats.offer import offer
from equivalence.pytest_plugin import parity_tests

MODEL = "gpt2-style"
TOKENIZER = transformers.PreTrainedTokenizerFast(
    tokenizer_file=offer(load(MODEL))["tokenizer_json"], split_special_tokens=True
)


def encode(text):
    return TOKENIZER.encode(text, add_special_tokens=False)


test_engines = parity_tests("cl100k", ["tokenizers", "tiktoken"], phases=["fixtures", "specials"])
test_transformers = parity_tests(MODEL, encode, phases=["specials"])


def test_a_wrong_tokenizer_fails():
    assert equivalence.check(MODEL, lambda text: encode(text.lower()), phases=["specials"]).exit_status == 1


def test_the_projects_own_release_is_the_one_checked():
    import tokenizers

    with equivalence.subjects.resolve("tokenizers").open() as session:
        assert session.load(load(MODEL)).version == tokenizers.__version__
    assert find_spec("tiktoken") is None


def test_importing_the_plugin_imports_nothing_heavy():
    code = "import sys, equivalence.pytest_plugin; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "numpy", "tokenizers", "equivalence.gate"} & set(modules)
