"""A fork is loaded as its users load it, and is excused only what its release is known to refuse."""

import importlib
import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from equivalence.errors import SubjectError
from equivalence.formats import load
from equivalence.formats.encodings import ENCODINGS, rank_model
from equivalence.model import Origin, Pattern
from equivalence.subjects import Unsupported, resolve
from equivalence.subjects.process_session import load_request
from tests.fakes import BYTES

RANKS = {bytes([byte]): byte for byte in range(256)} | {b"11": 256, b"111": 257}
# The fork's own cl100k_base, which is a small model here.
CONSTRUCTORS = f"""
from tiktoken.load import load_tiktoken_bpe

def cl100k_base():
    ranks = load_tiktoken_bpe({ENCODINGS["cl100k_base"].file.url!r})
    return dict(name="cl100k_base", pat_str="1{{1,3}}|.", mergeable_ranks=ranks, special_tokens={{"<s>": 300}})

ENCODING_CONSTRUCTORS = {{"cl100k_base": cl100k_base}}
"""
DROPS_A_RANK = """
_load = load_tiktoken_bpe
load_tiktoken_bpe = lambda path: {token: rank for token, rank in _load(path).items() if rank != 257}
"""
FAILS_TO_LOAD = """
class Tokenizer:
    compile = None
    from_str = Tokenizer.from_str
    def from_file(path): raise IndexError("out of range")
"""


def encoding(name="cl100k_base", file_format="encoding"):
    return rank_model(
        name, RANKS, Pattern("1{1,3}|."), {"<s>": 300}, Origin(format=file_format, encoding=name)
    )


@pytest.fixture
def fork(tmp_path, monkeypatch):
    """Puts a copy of an installed engine in front of it, with code added to the end of one file."""
    monkeypatch.setenv("EQUIVALENCE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "users-cache"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    def make(file="tiktoken/__init__.py", added="", constructors=CONSTRUCTORS):
        package = Path(file).parts[0]
        shutil.copytree(importlib.import_module(package).__path__[0], tmp_path / package)
        (tmp_path / file).write_bytes((tmp_path / file).read_bytes() + f"\n{added}\n".encode())
        (tmp_path / "tiktoken_ext").mkdir()
        (tmp_path / "tiktoken_ext/openai_public.py").write_text(constructors)

    return make


@pytest.mark.parametrize(
    ("old", "new", "ids", "pieces"),
    [
        ("", "", [257, 300], ["111"]),
        ("{1,3}", "{1,2}", [256, 49, 300], ["11", "1"]),
        ("300", "301", [257, 301], ["111"]),
        ("=ranks", "=ranks | {b'111': 258}", [258, 300], ["111"]),
    ],
    ids=["unchanged", "pattern", "special tokens", "ranks"],
)
def test_an_encoding_is_the_builds_own(fork, loaded, old, new, ids, pieces):
    fork(constructors=CONSTRUCTORS.replace(old, new))
    session = loaded("tiktoken", encoding())
    assert session.encode(["111<s>"], special=True) == [ids]
    assert "split" in session.features and session.split(["111"]) == [pieces]


@pytest.mark.parametrize("model", [encoding(), replace(encoding(), name="m", origin=Origin())])
def test_ranks_go_through_the_builds_loader_and_a_probe_does_not(fork, loaded, model):
    fork("tiktoken/load.py", DROPS_A_RANK)
    session = loaded("tiktoken", model)
    assert (session.encode(["111"]), session.split(["111"])) == ([[256, 49]], [["111"]])


def test_a_build_that_wants_another_file_does_not_download_it(fork, loaded):
    address = "http://localhost:0/ranks"
    fork(constructors=CONSTRUCTORS.replace(ENCODINGS["cl100k_base"].file.url, address))
    with pytest.raises(SubjectError, match="tried to download"):
        loaded("tiktoken", encoding())


def test_a_build_that_has_lost_an_encoding_fails_but_may_load_its_file(fork, loaded):
    fork()
    with pytest.raises(SubjectError, match="Unknown encoding o200k_base"):
        loaded("tiktoken", encoding("o200k_base"))
    assert loaded("tiktoken", encoding("o200k_base", "tiktoken")).encode(["111"]) == [[257]]


def test_a_release_from_before_an_encoding_refuses_it(fork):
    fork(added="__version__ = '0.5.2'")
    with resolve("tiktoken").open() as session:
        assert session.load(encoding("o200k_base")) == Unsupported(
            "tiktoken 0.5.2 has no encoding o200k_base, which came in 0.7"
        )
        assert "pickle" not in session.load(BYTES).features


@pytest.mark.parametrize(
    ("file", "added"),
    [
        ("tiktoken/core.py", "Encoding.__init__ = lambda *_, **__: [][0]"),
        ("tokenizers/__init__.py", FAILS_TO_LOAD),
    ],
)
def test_an_exception_on_loading_is_an_error(fork, loaded, file, added):
    fork(file, added)
    with pytest.raises(SubjectError, match="IndexError"):
        loaded(Path(file).parts[0])


@pytest.mark.parametrize(
    ("added", "refuses"),
    [
        ("", True),
        (FAILS_TO_LOAD + "__version__ = '0.23.3'", False),
        (FAILS_TO_LOAD.replace('raise IndexError("out of range")', "__import__('os')._exit(3)"), False),
    ],
    ids=["its release", "another release", "a crash"],
)
def test_a_fork_gets_the_refusals_of_its_own_release_only(fork, added, refuses):
    fork("tokenizers/__init__.py", added)
    model = load(Path(__file__).parents[2] / "fixtures/engines/witnesses/no-unknown.json")
    with resolve("tokenizers").open() as session:
        if refuses:
            assert "refuses the unk_token" in session.load(model).reason
        else:
            with pytest.raises(SubjectError):
                session.load(model)


def test_a_failed_pickle_is_an_error_and_no_refusal(fork):
    fork("tiktoken/core.py", "Encoding.__getstate__ = lambda self: [][0]")
    subject = resolve("tiktoken")
    requests = "".join(
        f"{json.dumps(r)}\n" for r in (load_request(BYTES, subject.built_in), {"op": "pickle"})
    )
    replies = subprocess.check_output(subject.command, input=requests, text=True).splitlines()
    assert json.loads(replies[1]) == {"error": "IndexError: list index out of range"}


def test_the_call_for_one_text_is_the_one_that_users_make(fork, loaded):
    classic = """
__version__ = "0.23.3"
class Tokenizer:
    from_file = staticmethod(lambda path: Tokenizer())
    no_truncation = no_padding = lambda self: None
    encode = lambda self, text, **options: type("Encoding", (), {"ids": [7]})
"""
    fork("tokenizers/__init__.py", classic)
    assert loaded("tokenizers").encode(["a"]) == [[7]]
