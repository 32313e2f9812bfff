import json
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from equivalence import load
from equivalence.cli import main
from equivalence.commands.export import export_vectors
from equivalence.files import SHIPPED
from equivalence.run.options import Options

GPT2_IN_JAVASCRIPT = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def export(model, file, *options):
    return CliRunner().invoke(main, ["export", model, str(file), *options])


def read(file):
    return [json.loads(line) for line in file.read_text(encoding="ascii").splitlines()]


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not on PATH.")
def test_in_node_the_vectors_pass_a_right_port_and_fail_one_with_javascripts_whitespace(tmp_path):
    assert export("r50k", tmp_path / "v.jsonl.gz", "--phase", "fixtures").exit_code == 0

    def consume(pattern):
        script, ranks = (
            Path(__file__).parent / "consume_vectors.mjs",
            SHIPPED / "fixtures/models/r50k.tiktoken",
        )
        command = ["node", script, tmp_path / "v.jsonl.gz", ranks, pattern]
        return json.loads(subprocess.run(command, capture_output=True, check=True, timeout=60).stdout)

    right = consume(GPT2_IN_JAVASCRIPT.replace(r"\s", r"\p{White_Space}").replace(r"\S", r"\P{White_Space}"))
    # Node's Unicode tables may be of another version than the model's. No version changes Latin-1.
    assert right["whole"] and right["ran"] > 80 and len(right["failed"]) < right["ran"] / 20
    assert all(max(text) > "\xff" for text in right["failed"])
    assert any(
        "\x85" in text or "\ufeff" in text
        for text in set(consume(GPT2_IN_JAVASCRIPT)["failed"]) - set(right["failed"])
    )


def test_a_sample_is_repeatable_and_says_how_much_it_left_out(tmp_path):
    for name in ("a.jsonl", "b.JSONL"):
        assert export("tiny-ranks", tmp_path / name, "--phase", "vocabulary", "--limit", "5").exit_code == 0
    header, *vectors = read(tmp_path / "a.jsonl")
    assert read(tmp_path / "b.JSONL") == [header, *vectors]
    assert header["cases"] == len(vectors) == 5 < header["phases"]["vocabulary"]["of"]


@pytest.mark.parametrize("options", [(), ("--surrogates",)])
def test_lone_surrogates_are_exported_only_on_request(tmp_path, options):
    export("r50k", tmp_path / "v.jsonl", "--phase", "fixtures", *options)
    texts = "".join(vector["text"] for vector in read(tmp_path / "v.jsonl")[1:])
    assert any("\ud800" <= character <= "\udfff" for character in texts) == bool(options)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("v.csv", (), ".jsonl"),
        ("v.jsonl", ("--phase", "state"), "no vectors"),
        ("v.jsonl", ("--phase", "fixture"), "Did you mean"),
    ],
)
def test_what_cannot_be_exported_is_refused(tmp_path, name, options, message):
    result = export("tiny-ranks", tmp_path / name, *options)
    assert result.exit_code == 2 and message in result.stderr and not (tmp_path / name).exists()


def test_a_sample_says_how_many_cases_the_whole_phase_has(tmp_path):
    options = Options(phases=["decoding"])
    sample, whole = (
        export_vectors(load("tiny-scores"), tmp_path / "v.jsonl", options, limit=limit, surrogates=True)
        for limit in (5, 0)
    )
    assert sample.phases["decoding"] == (5, whole.phases["decoding"][1])
