"""A path as a subject, and `ENGINE on PATH`."""

import pickle
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from equivalence import check
from equivalence.cli import main
from equivalence.errors import EquivalenceError, SubjectError
from equivalence.formats import save
from equivalence.inputs.plan import Plan
from equivalence.model import AddedToken, Bpe, Pattern
from equivalence.model.normalizers import Lowercase, NormalForm, Normalize
from equivalence.model.pre_tokenizers import matches_of
from equivalence.run.other_files import with_other_files
from equivalence.subjects import resolve
from tests.fakes import BYTES


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(BYTES, "bytes.json")
    save(BYTES, "bytes.tiktoken")
    save(BYTES, "bytes.ttkb")
    save(replace(BYTES, normalizers=(Lowercase(),)), "lower on disk.json")
    Path("text.txt").write_text("Some text.")


def run(*words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


@pytest.mark.parametrize(
    ("spec", "engine", "file"),
    [
        ("bytes.json", "tokenizers", "bytes.json"),
        ("bytes.tiktoken", "tiktoken", "bytes.tiktoken"),
        ("bytes.ttkb", "reference", "bytes.ttkb"),
        ("lower on disk.json", "tokenizers", "lower on disk.json"),
        ("fast on lower on disk.json", "fast", "lower on disk.json"),
        ("tokenizers==0.23.3 on bytes.json", "tokenizers", "bytes.json"),
        (Path("bytes.json"), "tokenizers", "./bytes.json"),
    ],
)
def test_a_file_runs_in_its_own_engine_unless_another_is_named(spec, engine, file):
    subject = resolve(spec, load_options={"pattern": "gpt2"})
    assert (subject.engine, subject.file.name) == (engine, file)


def test_a_fork_may_have_the_word_on_in_its_path():
    Path("work on it").mkdir()
    Path("work on it/setup.py").touch()
    assert resolve("tiktoken@work on it").file is None
    assert resolve("tiktoken@work on it on bytes.json").file.name == "bytes.json"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("byts.json", "Did you mean 'bytes.json'"),
        ("text.txt", "write cmd:COMMAND"),
        ("refrence on bytes.json", "Did you mean 'reference'"),
        ("reference on absent.json", "no model or file named"),
    ],
)
def test_a_wrong_name_is_explained(spec, message):
    with pytest.raises(EquivalenceError, match=message):
        resolve(spec)


def test_a_file_needs_a_model_to_be_compared_with():
    with pytest.raises(EquivalenceError, match="Name the MODEL"):
        check(None, "bytes.json")


def test_a_difference_between_files_is_found_replayed_and_can_be_accepted():
    subject = "reference on lower on disk.json"
    finding = check("bytes.json", subject, phases="vocabulary").findings[0]
    assert finding.text.lower() != finding.text and not finding.known
    assert run(*shlex.split(finding.replay)[1:]).exit_code == 1
    check("bytes.json", subject, phases="vocabulary", known="known.toml", update_known=True)
    assert check("bytes.json", subject, phases="vocabulary", known="known.toml").passed


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("diff bytes.json A --against bytes.tiktoken --pattern gpt2", 0),
        ("diff bytes.json a --against 'lower on disk.json'", 0),
        ("diff bytes.json A --against bytes.json --oracle 'reference on lower on disk.json'", 1),
        ("bench bytes.json --against 'reference on lower on disk.json' --corpus text.txt --rounds 1", 1),
        # tiktoken has no normalizer. The other subject does not make up for that.
        (
            "check bytes.json --against reference --against 'tiktoken on lower on disk.json' --phase specials",
            2,
        ),
    ],
)
def test_each_command_runs_the_file(words, status):
    result = run(*shlex.split(words))
    assert result.exit_code == status, result.output


def test_a_shipped_difference_does_not_excuse_another_file():
    """tokenizers 0.23 leaves U+32FF unnormalized, which is accepted. A file that has lost NFKC does the same."""
    save(replace(BYTES, normalizers=(Normalize(NormalForm.NFKC),)), "nfkc.json")
    Path("era.txt").write_text("\u32ff", encoding="utf-8")
    options = {"corpus": "era.txt", "phases": "corpus"}
    assert check("nfkc.json", "tokenizers==0.23.3 on nfkc.json", **options).passed
    assert check("nfkc.json", "tokenizers==0.23.3 on bytes.json", **options).exit_status == 1


def test_the_build_covers_the_file_and_a_worker_needs_the_same_file():
    before = resolve("reference on bytes.json")
    sent = pickle.dumps(before.file)
    assert pickle.loads(sent).model.vocabulary == BYTES.vocabulary
    save(replace(BYTES, pre_tokenizers=matches_of(Pattern("[^a]|a"))), "bytes.json")
    assert resolve("reference on bytes.json").build != before.build
    with pytest.raises(SubjectError, match="not the same file"):
        _ = pickle.loads(sent).model


@pytest.mark.parametrize("phase", ["specials", "vocabulary"])
def test_what_only_the_other_file_has_is_asked(phase):
    if phase == "specials":
        extended = replace(BYTES, added_tokens=(*BYTES.added_tokens, AddedToken("<qzx>", 257)))
    else:
        extended = replace(
            BYTES, algorithm=Bpe({**BYTES.vocabulary, b"qzxqzx": 257}, whole_piece_lookup=True)
        )
    save(extended, "extended.json")
    findings = check("bytes.json", "reference on extended.json", phases=phase).findings
    assert ["qzx" in finding.text for finding in findings] == [True]


def test_each_new_entry_of_the_other_file_is_asked_even_if_it_is_part_of_a_character():
    entries = [b"qz", "\u2581".encode(), b"\xe4\xb8"]
    vocabulary = {**BYTES.vocabulary, **{entry: 257 + place for place, entry in enumerate(entries)}}
    save(replace(BYTES, algorithm=Bpe(vocabulary, whole_piece_lookup=True)), "extended.json")
    plan = with_other_files(Plan([]), "vocabulary", BYTES, [resolve("reference on extended.json")])
    sent = [text.encode() for batch in plan.items for text in batch.texts]
    assert all(any(entry in text for text in sent) for entry in entries)


@pytest.mark.parametrize("command", [("check", "--phase=specials"), ("diff", "<new>")])
def test_a_token_that_only_the_other_file_has_is_shown_by_its_text(command):
    save(replace(BYTES, added_tokens=(AddedToken("<new>", 256, special=False),)), "extended.json")
    output = run(command[0], "bytes.json", command[1], "--against=extended.json").output
    assert "no such id" not in output and re.search(r'"<new>".*\n +256\b', output)
    assert command[0] == "diff" or "extended.json (tokenizers " in output


@pytest.mark.parametrize("spec", ["~/bytes.json", "reference on ~/bytes.json"])
def test_a_quoted_path_may_start_at_the_home_folder(spec, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert resolve(spec).file.name == str(tmp_path / "bytes.json")
