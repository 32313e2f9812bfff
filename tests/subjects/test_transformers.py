"""transformers as a subject, in its own environments. docs/howto-upgrade.md runs it, and so does tests/outside."""

import json
from pathlib import Path

import pytest

from equivalence import check
from equivalence.formats import load, save
from equivalence.formats.offer import offer
from tests.diagnose.test_definition import BASE


@pytest.fixture
def folder(tmp_path):
    save(BASE, tmp_path / "tokenizer.json")
    return tmp_path


def configure(folder, **settings):
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def test_a_repositorys_own_code_is_never_run(folder):
    configure(folder, tokenizer_class="Own", auto_map={"AutoTokenizer": ["own.Own", None]})
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    report = check(folder, "transformers==5.27.1", phases=["fixtures"])
    assert (report.exit_status, (folder / "ran").exists()) == (2, False)
    assert "the repository's own code" in report.problems[0]


def test_a_fast_tokenizer_does_not_pass_for_the_slow_one(folder):
    configure(folder, tokenizer_class="PreTrainedTokenizerFast")
    report = check(folder, "transformers-slow==4.57.6", phases=["fixtures"])
    assert report.exit_status == 2 and "There is no slow tokenizer" in report.problems[0]


def test_a_file_stands_for_its_folder_only_beside_a_config(folder):
    assert offer(load(folder / "tokenizer.json"), ["folder"])["folder"] is None
    assert Path(offer(load(folder), ["folder"])["folder"]) == folder
    configure(folder)
    assert Path(offer(load(folder / "tokenizer.json"), ["folder"])["folder"]) == folder
